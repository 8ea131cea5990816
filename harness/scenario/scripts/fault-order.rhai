// Packets are delayed, swapped, or held until a buffer has been taken back

let hfi = fabric(2);
let tx = hfi[0].pio();
let rx = hfi[1].receiver();
let psns = |packets| packets.map(|packet| packet.psn);

fault("delay,by=50us,count=1");
for psn in 1..4 { tx.send(rc(rx, #{ psn: psn })); }
wait(us(49));
assert_eq(psns.call(rx.drain()), [2, 3], "the others pass it");
wait(us(3));
assert_eq(psns.call(rx.drain()), [1]);

let swaps = fault("reorder,by=1ms");
for psn in 1..6 { tx.send(rc(rx, #{ psn: psn })); }
wait(us(10));
assert_eq(psns.call(rx.drain()), [2, 1, 4, 3]);
wait(ms(1));
assert_eq(psns.call(rx.drain()), [5], "with no packet to follow, it waits only so long");
swaps.clear();

// Software unmaps a page while a packet for it is on its way.
let page = hfi[1].buffer(4096);
let tid = rx.expect(0, page);
let hold = fault("delay,by=1h,count=1");
tx.send(expected(rx, tid, #{ payload: "too late" }));
wait(ms(1));
rx.withdraw(tid);
hold.clear();
assert_eq(rx.receive().errors, ["tid"]);
assert_eq(page.word(0), 0, "the page is untouched");
