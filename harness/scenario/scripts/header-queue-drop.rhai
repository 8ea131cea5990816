// A neglected header queue drops what does not fit
//
// This is the policy of user contexts: a process that stops reading harms only itself.

let hfi = fabric(2);
let tx = hfi[0].pio();
let rx = hfi[1].receiver(#{ headers: 32 });

for psn in 0..40 { tx.send(ud(rx, #{ psn: psn })); }
settle();
assert_eq(rx.waiting, 31, "one entry stays empty, or a full queue would look empty");
assert_eq(hfi[1].read("RCV_HDR_OVFL_CNT", rx.number), 9);
assert_eq(tx.credits, 256, "the sender notices nothing");

assert_eq(rx.drain()[-1].psn, 30, "the newest are the ones that are lost");
tx.send(ud(rx, #{ psn: 40 }));
let next = rx.receive();
assert_eq(next.psn, 40);
assert_eq(next.sequence, 31 % 13 + 1, "the RHF's sequence number shows no gap");
