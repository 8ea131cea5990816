// The receive interrupt waits for a number of packets, or for a timeout after the first
//
// The count keeps the cost of a stream down, and the timeout bounds the delay of a lone packet.

if !in_process() { skip("it measures microseconds"); }

let hfi = fabric(2);
let tx = hfi[0].pio();
let rx = hfi[1].receiver(#{ interrupt: true, interrupt_count: 16, interrupt_timeout: 200 });
let irq = rx.watch("available");
let timeout = clocks(200 * 64);

tx.send(ud(rx));
wait_until(|| rx.waiting == 1);
let posted = now();
wait_until(|| irq.count == 1);
assert_eq(now() - posted, timeout, "a lone packet waits it out");
rx.drain();
irq.clear();

let start = now();
for i in 0..16 { tx.send(ud(rx)); }
wait_until(|| irq.count == 2);
assert_eq(rx.drain().len, 16, "the sixteenth raises it");
assert(now() - start < timeout, "and does not wait");
irq.clear();

settle();
assert_eq(irq.count, 2, "two interrupts for 17 packets");
