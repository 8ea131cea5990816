// Two virtual lanes share the link by their weights
//
// The arbiter walks a list of 16 entries, each a VL and the 64-byte blocks that it may send in its turn.

let hfi = fabric(2);
let rx = hfi[1].receiver();
let senders = [hfi[0].pio(), hfi[0].pio()];
hfi[0].write("SEND_LOW_PRIORITY_LIST", 0, (0 << 16) | 3);
hfi[0].write("SEND_LOW_PRIORITY_LIST", 1, (1 << 16) | 1);

hfi[0].write("SEND_CTRL", 0);                   // let both queues build up
for (tx, vl) in senders {
    for i in 0..30 { tx.send(ud(rx, #{ vl: vl })); }
}
settle();
hfi[0].write("SEND_CTRL", 3);
assert(wait_until(|| rx.waiting == 60));

let lanes = rx.drain().map(|packet| packet.vl);
assert_eq(lanes.extract(0, 8), [0, 0, 0, 1, 0, 0, 0, 1], "three to one");
assert(lanes.extract(40).all(|vl| vl == 1), "an idle lane's turn goes to the other");
