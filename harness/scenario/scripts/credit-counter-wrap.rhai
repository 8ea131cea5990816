// The 11-bit counter in hw_free wraps, and no credit is lost
//
// The counter never goes back: it counts all blocks ever freed, modulo 2048. Software counts those that it has
// filled, and takes the difference modulo 2048. The ring, here of 100 blocks, wraps on its own.

let hfi = fabric(2);
let tx = hfi[0].pio(#{ credits: 100 });
let rx = hfi[1].receiver();

let filled = 0;
let wraps = 0;
while filled < 2 * 2048 {
    let before = tx.hw_free % 2048;
    let packet = ud(rx, #{ bytes: 2000 + random(4000) });
    tx.send(packet);
    filled += packet.blocks;
    assert_eq(rx.receive().payload, packet.payload, "a packet may straddle the end of the ring");
    assert(wait_until(|| tx.credits == 100), "all credits come back");
    assert_eq(tx.hw_free % 2048, filled % 2048);
    if tx.hw_free % 2048 < before { wraps += 1; }
}
assert_eq(wraps, 2);
