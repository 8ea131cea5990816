// Credits come back in batches: at a threshold, when a packet asks, or by force
//
// Each return is a DMA write of one word, hw_free. Bits 10:0 count the freed blocks, and the bits above say why.

const DUE_TO_PBC = 1 << 12;
const DUE_TO_THRESHOLD = 1 << 13;
const DUE_TO_FORCE = 1 << 15;

let hfi = fabric(2);
let tx = hfi[0].pio(#{ credits: 32, threshold: 8 });
let rx = hfi[1].receiver();

for i in 0..7 { tx.send(ud(rx)); }              // one block each
settle();
assert_eq(rx.waiting, 7, "they have all arrived");
assert_eq(tx.credits, 32 - 7, "but the sender has not been told");
assert_eq(hfi[0].read("SEND_CTXT_CREDIT_STATUS", tx.number) >> 32, 7, "although the chip has freed them");

tx.send(ud(rx));
settle();
assert_eq(tx.hw_free, 8 | DUE_TO_THRESHOLD);

tx.send(ud(rx, #{ return_credits: true }));
settle();
assert_eq(tx.hw_free, 9 | DUE_TO_PBC);

tx.send(ud(rx));
settle();
tx.force_return();
settle();
assert_eq(tx.hw_free, 10 | DUE_TO_FORCE);
assert_eq(tx.credits, 32);
