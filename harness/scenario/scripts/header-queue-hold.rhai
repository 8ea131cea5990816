// A neglected header queue can hold its packets instead, and with them the whole port
//
// This is the policy of kernel contexts. Nothing is lost, but packets for other contexts wait behind the held one.

let hfi = fabric(2);
let tx = hfi[0].pio();
let rx = hfi[1].receiver(#{ headers: 32, hold_headers: true });
let bystander = hfi[1].receiver();

for psn in 0..40 { tx.send(ud(rx, #{ psn: psn })); }
tx.send(ud(bystander));
settle();
assert_eq(rx.waiting, 31);
assert(hfi[1].read("RCV_CTXT_STATUS", rx.number) != 0, "the context shows that it blocks the port");
assert_eq(bystander.waiting, 0, "its queue is empty, and still its packet waits");

for psn in 0..40 { assert_eq(rx.receive().psn, psn); }
settle();
assert_eq(bystander.waiting, 1);
assert_eq(hfi[1].read("RCV_HDR_OVFL_CNT", rx.number), 0);
