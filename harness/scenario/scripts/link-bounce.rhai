// A link goes down and comes back; what was queued is lost, and contexts need a restart
//
// On a link-down Linux freezes the chip to flush it. The link then trains again, and the port climbs from Init
// through Armed to Active.

let hfi = cable();
let tx = hfi[0].pio();
let engine = hfi[0].sdma();
let rx = hfi[1].receiver();
if in_process() { record("link_state"); }

hfi[0].write("SEND_CTRL", 0);                   // keep a packet inside the chip
tx.send(ud(rx, #{ psn: 1 }));
hfi[0].link_down();
assert(!hfi[0].active);
assert(tx.halted, "the freeze halts every send context");
assert_eq(tx.errors, [], "without an error");

settle();
link_up();
assert(hfi.all(|port| port.active));
for queue in [tx, engine, rx] { queue.restart(); }
tx.send(ud(rx, #{ psn: 2 }));
assert_eq(rx.receive().psn, 2, "the first packet is gone");
engine.send(ud(rx, #{ psn: 3 }));
assert_eq(rx.receive().psn, 3);

if in_process() {
    // The far end was told nothing but by the cable.
    let states = events("link_state").filter(|event| event.node == "hfi1_1").map(|event| event.text.split()[-1]);
    assert_eq(states.map(|state| state.to_lower()), ["down", "down", "down", "init", "armed", "active"]);
    assert_eq(hfi[0].counter("tx_dropped"), 1);
}
