// A descriptor from another lap halts its engine
//
// The generation lets an engine notice a tail that has run ahead of what software has written.

let hfi = fabric(2);
let engine = hfi[0].sdma();
let rx = hfi[1].receiver();
let irq = engine.watch("error");

for psn in 0..3 { engine.queue(rc(rx, #{ psn: psn })); }    // without a payload, one slot each
let flags = 16 * 1 + 8;                                     // the second word of slot 1
engine.ring.set_word(flags, engine.ring.word(flags) | (3 << 2));
engine.submit();

assert(wait_until(|| irq.count == 1), "the halt interrupts");
settle();
assert(engine.halted);
assert_eq(engine.errors, ["gen_mismatch"]);
assert_eq(engine.completed, 1, "the head stops at the bad descriptor");
assert_eq(rx.drain().map(|packet| packet.psn), [0]);

engine.restart();
assert_eq(hfi[0].read("SEND_DMA_HEAD", engine.number), 0, "the clean-up rewinds the ring");
engine.send(rc(rx, #{ psn: 3 }));
assert_eq(rx.receive().psn, 3);
