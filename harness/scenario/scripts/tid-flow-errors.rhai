// A flow notices a lost packet, and a new generation shuts out the stragglers
//
// A PSN is a generation times 2048 plus a sequence number. After a loss, PSM2 moves the flow to the next generation
// and asks for the rest again.

let hfi = fabric(2);
let tx = hfi[0].pio();
let rx = hfi[1].receiver();
let buffer = hfi[1].buffer(4096);
let tid = rx.expect(0, buffer);
rx.start_flow(0, 0);

for psn in [0, 1, 3, 4] { tx.send(expected(rx, tid, #{ psn: psn, suppress: true })); }
settle();
let posted = rx.drain().map(|packet| [packet.psn, packet.errors]);
assert_eq(posted, [[3, ["sequence"]], [4, ["sequence"]]], "after a gap no header is suppressed");
assert_eq(rx.flow(0), #{ psn: 2, sequence_error: true, generation_error: false });

rx.start_flow(0, 2048);
tx.send(expected(rx, tid, #{ psn: 2, payload: "too late" }));
settle();
assert_eq([rx.waiting, buffer.word(0)], [0, 0], "neither header nor payload gets in");
assert(rx.flow(0).generation_error);

tx.send(expected(rx, tid, #{ psn: 2048, payload: "repeated" }));
assert_eq(rx.receive().errors, []);
assert_eq(buffer.read().extract(0, 8).as_string(), "repeated");
