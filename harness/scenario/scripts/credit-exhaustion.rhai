// A send context runs out of credits, then recovers
//
// A credit is one 64-byte block of the context's ring. It comes back when its packet has left the chip.

let hfi = fabric(2);
let tx = hfi[0].pio(#{ credits: 16 });
let rx = hfi[1].receiver();
let packet = ud(rx, #{ bytes: 200 });
assert_eq(packet.blocks, 4, "8 bytes of PBC, 28 of headers and 200 of payload");

hfi[0].write("SEND_CTRL", 0);                   // nothing leaves
for i in 0..4 { tx.send(packet); }
settle();
assert_eq(tx.credits, 0, "the ring can be filled to its last block");
assert(!tx.try_send(packet), "a fifth packet must wait");

hfi[0].write("SEND_CTRL", 3);                   // sending and the VL arbiter are on again
settle();
assert_eq(tx.credits, 16);
assert_eq(rx.drain().len, 4, "none was lost");
