// A link is cut for a while, again and again, and a cable is pulled

let hfi = cable();
let tx = hfi[0].pio();
let rx = hfi[1].receiver();

let outages = fault("link-down,hfi=1,after=10s,for=6s,count=2");
for outage in 1..=2 {
    assert(wait_until(|| outages.fired == outage, ms(11000)));
    let start = now();
    wait(us(1));
    assert(!hfi[0].active && !hfi[1].active, "both ends lose the signal");
    link_up();
    assert(now() - start > ms(6000), "they find each other only when the fault is over");
    for queue in [tx, rx] { queue.restart(); }
    tx.send(ud(rx, #{ psn: outage }));
    assert_eq(rx.receive().psn, outage);
}

const ABSENT = 1 << 4;
hfi[0].write("ASIC_QSFP1_MASK", ABSENT);
let irq = hfi[0].watch(242);
let pulled = fault("cable-pull,hfi=0");
assert_eq([hfi[0].read("ASIC_QSFP1_IN") & ABSENT, irq.count, hfi[0].active], [ABSENT, 1, false]);
wait(ms(1));
pulled.clear();
assert_eq(hfi[0].read("ASIC_QSFP1_IN") & ABSENT, 0);
link_up();
assert(hfi[0].active);
