// Error bits interrupt, fatal ones freeze the chip, and an interrupt gets lost

let hfi = fabric(2);
let tx = hfi[0].pio();
let rx = hfi[1].receiver(#{ interrupt: true });

// The fault, its register and interrupt source, a harmless bit and a fatal one.
for bank in [
    ["receive-error", "RCV_ERR", 1, 5, 6],
    ["pio-error", "SEND_PIO_ERR", 4, 13, 12],
    ["sdma-error", "SEND_DMA_ERR", 5, 3, 2],
    ["egress-error", "SEND_EGRESS_ERR", 6, 48, 32],
] {
    let irq = hfi[0].watch(bank[2]);
    hfi[0].write(`${bank[1]}_MASK`, -1);
    fault(`${bank[0]},hfi=0,bit=${bank[3]}`);
    assert_eq([irq.count, hfi[0].read("CCE_STATUS")], [1, 0], bank[0]);
    fault(`${bank[0]},hfi=0,bit=${bank[4]}`);
    assert_eq(hfi[0].read(`${bank[1]}_STATUS`), (1 << bank[3]) | (1 << bank[4]));
    assert_eq(hfi[0].read("CCE_STATUS"), 0xf, bank[0]);
    hfi[0].write("CCE_CTRL", 1 << 9);
}

tx.restart();
fault("context-error,hfi=0,bit=1");
assert_eq([tx.halted, tx.errors], [true, ["disallowed_packet"]]);
tx.restart();

let engine = hfi[0].sdma();
fault("engine-error,hfi=0,bit=9");
assert(!engine.halted, "Linux would not restart it");
fault("engine-error,hfi=0,bit=10");
assert(engine.halted);

let irq = rx.watch("available");
fault("lose-interrupt,hfi=1");
for count in [0, 1] {
    tx.send(ud(rx));
    tx.send(ud(rx));
    settle();
    assert_eq(irq.count, count, "the source is silent until it is cleared");
    rx.drain();
    irq.clear();
}

let frost = fault("freeze,hfi=0,after-packets=3");
for sent in 1..=3 {
    assert_eq(frost.fired, 0);
    tx.send(ud(rx));
    settle();
}
assert(tx.halted);
