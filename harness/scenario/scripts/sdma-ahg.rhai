// Automatic header generation: an engine saves a header once, and edits it for later packets
//
// An edit replaces up to 16 bits. One fits into a packet's first descriptor, and four more into each extra slot.

let hfi = fabric(2);
let engine = hfi[0].sdma();
let rx = hfi[1].receiver();

// Sends a packet, checks what arrives, and gives its AHG mode and the slots that it took.
fn exchange(engine, rx, options) {
    let first = engine.tail;
    let packet = rc(rx, options);
    engine.send(packet);
    let arrived = rx.receive();
    assert_eq([arrived.psn, arrived.payload], [options.psn, packet.payload]);
    [engine.ring.word(16 * first + 8).get_bits(13, 3), engine.tail - first]
}

assert_eq(exchange(engine, rx, #{ ahg_save: 5, bytes: 4096, psn: 100 }), [1, 2], "saved as it is sent");
assert_eq(exchange(engine, rx, #{ ahg_reuse: 5, bytes: 4096, psn: 101 }), [2, 2], "one edit: the PSN");
assert_eq(engine.ring.word(16 * 2).get_bits(48, 14), 0, "that header was not read from memory");
assert_eq(exchange(engine, rx, #{ ahg_reuse: 5, bytes: 512, psn: 102 }), [3, 3], "and the PBC's and LRH's lengths");
assert_eq(exchange(engine, rx, #{ ahg_reuse: 5, bytes: 4096, psn: 100 }), [2, 2], "edits leave the original alone");
