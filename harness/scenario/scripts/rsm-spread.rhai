// An RSM rule spreads flows over four contexts, as accelerated IPoIB does
//
// All flows go to one QP, so the QP map would give them to one CPU. The sender puts a hash of the flow into the
// DETH. The rule knows such packets by the QP's prefix, and folds six bits of the hash into an index.

let hfi = fabric(2);
let tx = hfi[0].pio();
let ordinary = hfi[1].receiver();
let queues = [];
for i in 0..4 { queues.push(hfi[1].receiver()); }
hfi[1].rsm(2, #{ matches: [[48, 2, 2], [80, 8, 0x81]], index: [[251, 3], [248, 3]] }, queues);
if in_process() { record("ctxt_rsm_hist"); }

for hash in 0..64 { tx.send(ud(ordinary, #{ qp: 0x810002, entropy: hash, psn: hash })); }
tx.send(ud(ordinary, #{ entropy: 1 }));
settle();

for (queue, i) in queues {
    let flows = queue.drain();
    assert_eq(flows.len, 16, "an even share");
    assert(flows.all(|packet| ((packet.psn >> 3) ^ packet.psn) % 4 == i), "a flow has one context");
}
assert_eq(ordinary.waiting, 1, "without the prefix, the QP map decides");

if in_process() {
    // Like the kernel's, each histogram counts the packets before its own. The last flow went to the first queue.
    assert_eq(events("ctxt_rsm_hist")[-1].text, "packet[63](2:15)(3:16)(4:16)(5:16)");
    assert_eq(hfi[1].counter("rx_rsm_steered"), 64);
}
