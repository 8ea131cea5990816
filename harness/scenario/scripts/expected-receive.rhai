// A large message lands straight in the receiver's buffer, with one header for all of it
//
// The receiver puts its buffer into the RcvArray and tells the sender the index, the TID. A flow counts the packets,
// so the chip can leave out their headers.

const MTU = 8192;

let hfi = fabric(2);
let engine = hfi[0].sdma();
let rx = hfi[1].receiver();
let buffer = hfi[1].buffer(8 * MTU);
let tid = rx.expect(0, buffer);
rx.start_flow(3, 0);

let message = random_bytes(8 * MTU);
for i in 0..8 {
    let piece = message.extract(i * MTU, MTU);
    engine.send(expected(rx, tid, #{ flow: 3, psn: i, offset: i * MTU, payload: piece, suppress: i < 7 }));
}
let last = rx.receive();
assert_eq([last.kind, last.psn], ["expected", 7], "only the last header is posted");
assert_eq(buffer.read(), message);
assert_eq(rx.flow(3).psn, 8, "the flow has counted them all");
assert_eq(hfi[1].read("RCV_EGR_OFFSET_TAIL", rx.number), 0, "the eager ring was not used");

rx.withdraw(tid);
engine.send(expected(rx, tid, #{ flow: 3, psn: 8, bytes: 64 }));
assert_eq(rx.receive().errors, ["tid"]);
assert_eq(buffer.read(), message, "a withdrawn buffer is safe from late packets");
