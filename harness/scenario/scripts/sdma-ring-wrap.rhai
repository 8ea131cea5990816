// A descriptor ring fills and wraps, and its generation counts the laps
//
// Software moves the tail and the engine moves the head. When they are equal the ring is empty, so one slot is
// never used. Bits 3:2 of a descriptor's second word hold the lap, modulo 4.

let hfi = fabric(2);
let engine = hfi[0].sdma(#{ descriptors: 64 });
let rx = hfi[1].receiver();

let psn = 0;
for round in 0..5 {
    let slots = 2 * psn;                        // one for a packet's header, one for its payload
    let tail = engine.tail;
    for i in 0..31 { engine.queue(rc(rx, #{ bytes: 64, psn: psn + i })); }
    assert_eq(engine.free, 1);
    assert(!engine.try_send(rc(rx, #{ bytes: 64 })), "two more would make the ring look empty");
    assert_eq(engine.ring.word(16 * tail + 8).get_bits(2, 2), slots / 64 % 4, "the generation");

    engine.submit();
    for i in 0..31 { assert_eq(rx.receive().psn, psn + i); }
    psn += 31;
    assert(wait_until(|| engine.completed == psn));
    assert_eq(hfi[0].read("SEND_DMA_HEAD", engine.number), 2 * psn % 64);
}
