// A jam on one VL holds up no other, because each has link credits of its own
//
// The first receiver holds its packets, so VL0 backs up through the switch into the sender's ring.

let hfi = fabric(3);
let blocked = hfi[1].receiver(#{ headers: 32, hold_headers: true });
let other = hfi[2].receiver();
let pio = hfi[0].pio();
let accepted = 0;
while pio.try_send(ud(blocked, #{ bytes: 2048 })) {
    accepted += 1;
    assert(accepted < 1000, "VL0 fills up");
    settle();
}

let engine = hfi[0].sdma();
for vl in 1..8 {
    engine.send(rc(other, #{ vl: vl, bytes: 8192, psn: vl }));
    assert_eq(other.receive().psn, vl, "a large packet passes the jam");
}
assert(!pio.try_send(ud(blocked, #{ bytes: 2048 })), "VL0 is still jammed");
