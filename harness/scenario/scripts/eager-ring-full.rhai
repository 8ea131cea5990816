// When the eager ring is full, headers arrive without their payloads
//
// Payloads are packed into buffers and never span two. With hold_eager the port would wait instead.

const TID_FULL_ERRORS = 18;                     // in RCV_COUNTER_ARRAY32

let hfi = fabric(2);
let engine = hfi[0].sdma();
let rx = hfi[1].receiver(#{ eager_buffers: 8, eager_bytes: 4096 });
let packet = eager(rx, #{ bytes: 1500 });       // 1536 with its alignment, so two fit into a buffer

for i in 0..20 { engine.send(packet); }
assert(wait_until(|| rx.waiting == 20), "every header is posted");
for (arrived, i) in rx.drain() {
    if i < 2 * 8 {
        assert_eq([arrived.eager_index, arrived.eager_offset], [i / 2, i % 2 * 1536]);
        assert_eq(arrived.payload, packet.payload);
    } else {
        assert_eq([arrived.errors, arrived.payload.len], [["tid"], 0]);
    }
}
assert_eq(hfi[1].read("RCV_COUNTER_ARRAY32", TID_FULL_ERRORS), 4);

engine.send(packet);
let next = rx.receive();
assert_eq([next.errors, next.eager_index], [[], 0], "released buffers are used again");
