// A sender sleeps until credits return, and an interrupt source stays silent until it is cleared
//
// This is how Linux waits in hfi1_sc_wantpiobuf_intr: it enables the interrupt, then forces a return in case the
// credits came just before.

let hfi = fabric(2);
let tx = hfi[0].pio();
let rx = hfi[1].receiver();
let irq = tx.watch("credit");

tx.send(ud(rx));
settle();
assert_eq(irq.count, 0, "credits return without an interrupt");

let control = hfi[0].read("SEND_CTXT_CREDIT_CTRL", tx.number);
hfi[0].write("SEND_CTXT_CREDIT_CTRL", tx.number, control | (1 << 17));
tx.force_return();
assert(wait_until(|| irq.count == 1), "a force interrupts even with nothing new to report");

tx.send(ud(rx));
settle();
assert_eq(irq.count, 1, "the source is still pending, so it sends no second message");

irq.clear();
tx.send(ud(rx));
assert(wait_until(|| irq.count == 2), "clearing re-arms it");
assert_eq(tx.credits, 256, "the credit word is written before the interrupt");
