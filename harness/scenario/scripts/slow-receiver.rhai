// Two senders into one slow receiver: the fabric loses nothing and pushes back on both
//
// The receiver holds its packets. Its buffer fills, then the switch's, and then the senders get no link credits,
// so their own rings stop draining.

const EACH = 200;

let hfi = fabric(3);
let rx = hfi[2].receiver(#{ headers: 32, hold_headers: true, hold_eager: true });
let engines = [hfi[0].sdma(#{ descriptors: 512 }), hfi[1].sdma(#{ descriptors: 512 })];
for engine in engines {
    for psn in 0..EACH { engine.queue(rc(rx, #{ bytes: 4096, psn: psn })); }
}
for engine in engines { engine.submit(); }
settle();
assert_eq(rx.waiting, 31);
let stalled = engines.map(|engine| engine.completed);
assert(stalled.all(|sent| sent < EACH - 50), "a link's buffer holds some 30 of these packets");

let taken = [0, 0];
for i in 0..2 * EACH {
    let packet = rx.receive();
    let from = packet.slid - hfi[0].lid;
    assert_eq([packet.psn, packet.errors], [taken[from], []], "in order and whole");
    taken[from] += 1;
    wait(us(5));
    if i + 1 == 50 {
        settle();
        let sent = engines.map(|engine| engine.completed);
        assert_eq(sent[0] + sent[1], stalled[0] + stalled[1] + 50, "one more is sent for each that is read");
        assert(sent[0] > stalled[0] && sent[1] > stalled[1], "neither sender starves");
    }
}
assert_eq(hfi[2].read("RCV_HDR_OVFL_CNT", rx.number), 0);
