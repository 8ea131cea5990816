// Credits are withheld, and the link drops at the moment when a sender waits for them

let hfi = fabric(2);
let tx = hfi[0].pio(#{ credits: 8 });
let other = hfi[0].pio();
let rx = hfi[1].receiver();

let drought = fault(`withhold-credits,hfi=0,context=${tx.number},for=1ms`);
while tx.try_send(ud(rx)) { other.send(ud(rx)); }
tx.force_return();
wait(us(900));
assert_eq([rx.drain().len, tx.credits, other.credits], [16, 0, 256], "the packets left all the same");
wait(us(200));
assert_eq([tx.credits, drought.fired], [8, 1]);

fault("withhold-credits,hfi=0");
let outage = fault("link-down,hfi=0,when=credit-wait,for=1s");
for packet in 0..7 { tx.send(ud(rx)); }
wait(ms(1));
assert(hfi[0].active, "there is room for one more");
tx.send(ud(rx));
assert(!hfi[0].active);
assert_eq(outage.fired, 1);
