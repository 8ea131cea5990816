// Bring-up fails at each stage of the firmware's loading, and works once the fault is over

let hfi = fabric(1)[0];
fn refusal(hfi) {
    try { hfi.reset(); link_up(); } catch (error) { return error.to_string(); }
    "none"
}

for stage in [
    ["probe,stage=serdes-firmware", "signature"],
    ["probe,stage=8051-memory", "8051's memory"],
    ["probe,stage=8051-firmware", "signature"],
    ["probe,stage=8051-start", "8051 to start"],
    ["probe,stage=8051-command", "carry out a command"],
    ["silent-8051", "carry out a command"],
    ["all-ones,register=DC_DC8051_STS_CUR_STATE,on-write=MISC_CFG_RSA_CMD", "8051 to start"],
] {
    let trouble = fault(stage[0]);
    let found = refusal(hfi);
    assert(found.contains(stage[1]), `${stage[0]}: ${found}`);
    assert_eq(trouble.fired, 1);
    trouble.clear();
}

fault("all-ones,for=1ms");
assert_eq([hfi.read("CCE_REVISION"), hfi.read("SEND_CONTEXTS")], [-1, -1]);
wait(ms(1));
assert_eq([hfi.read("SEND_CONTEXTS"), refusal(hfi)], [160, "none"]);
