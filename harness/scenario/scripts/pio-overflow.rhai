// Storing a packet without the credits for it halts the context
//
// Nothing holds a CPU's stores back. One that hits a block that has not been freed is an error.

let hfi = fabric(2);
let tx = hfi[0].pio(#{ credits: 4 });
let rx = hfi[1].receiver();

hfi[0].write("SEND_CTRL", 0);                   // nothing leaves
for i in 0..4 { tx.send(ud(rx)); }
assert(!tx.halted, "a full ring is no error");

tx.send_unchecked(ud(rx));
assert(wait_until(|| tx.halted));
assert_eq(tx.errors, ["write_overflow"]);

tx.restart();
hfi[0].write("SEND_CTRL", 3);
tx.send(ud(rx, #{ psn: 1 }));
settle();
assert_eq(rx.drain().map(|packet| packet.psn), [1], "what was in the ring is gone");
