// A forged source LID fails a send check; the context halts and is restarted
//
// User processes write to their contexts directly, so the chip checks each packet as it leaves. One bad packet
// stops its context, and no other.

let hfi = fabric(2);
let tx = hfi[0].pio();
let bystander = hfi[0].pio();
let rx = hfi[1].receiver();
let irq = tx.watch("error");

tx.send(ud(rx, #{ psn: 1 }));
tx.send(ud(rx, #{ psn: 2, slid: 99 }));
tx.send(ud(rx, #{ psn: 3 }));
assert(wait_until(|| irq.count == 1), "the halt interrupts");
settle();
assert(tx.halted);
assert_eq(tx.errors, ["disallowed_packet"]);
assert_eq(hfi[0].read("SEND_EGRESS_ERR_INFO"), 1 << 4, "the check that failed is the SLID's");
assert(tx.hw_free.get_bit(11), "a process learns of the halt from its credit word");
assert_eq(rx.drain().map(|packet| packet.psn), [1], "the packet after the bad one is lost too");

bystander.send(ud(rx, #{ psn: 4 }));
assert_eq(rx.receive().psn, 4);

tx.restart();
assert_eq([tx.halted, tx.credits], [false, 256]);
tx.send(ud(rx, #{ psn: 5 }));
assert_eq(rx.receive().psn, 5);
