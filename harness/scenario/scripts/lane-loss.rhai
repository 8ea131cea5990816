// A link that loses lanes is slower, and its sender's waits are counted

let hfi = cable();
let tx = hfi[0].sdma();
let rx = hfi[1].receiver();
let stream_time = || {
    let start = now();
    for packet in 0..16 { tx.send(ud(rx, #{ bytes: 8192 })); }
    for packet in 0..16 { rx.receive(); }
    now() - start
};

let full = stream_time.call();
fault("lane-loss,hfi=1,lanes=3");
wait(ms(1));
assert(hfi[0].active && hfi[1].active, "the link stays up");
let slow = stream_time.call();
assert(slow > full && slow > 4 * wire_time(16 * 8192), "one lane has a quarter of the rate");

// TxWait counts core clocks in which a packet waits and the port sends nothing.
const TX_WAIT = 2;
let before = hfi[0].read("SEND_COUNTER_ARRAY64", TX_WAIT);
hfi[0].write("SEND_CM_CREDIT_VL", 0, 0);
tx.send(ud(rx));
wait(ms(1));
let waited = clocks(hfi[0].read("SEND_COUNTER_ARRAY64", TX_WAIT) - before);
assert(waited > us(990) && waited <= ms(1), `the packet has waited for ${waited}`);
