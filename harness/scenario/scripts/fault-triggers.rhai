// Faults wait for a state of the device

let hfi = fabric(2);
let engine = hfi[0].sdma(#{ descriptors: 64 });
let rx = hfi[1].receiver(#{ headers: 32, hold_headers: true, eager_buffers: 64 });

// A harmless error bit marks the moment.
let marks = ["engine-busy", "receiver-full", "link-credit-wait", "ring-full", "frozen", "training"]
    .map(|state| fault(`sdma-error,bit=3,when=${state}`));
let fired = || marks.map(|mark| mark.fired);
assert_eq(fired.call(), [0, 0, 0, 0, 0, 0]);

// The receiver does not read, so the jam spreads back to the sender.
for mark in 0..4 {
    while marks[mark].fired == 0 {
        engine.send(ud(rx, #{ bytes: 8192 }));
        settle();
    }
    assert_eq(fired.call().reduce(|sum, count| sum + count, 0), mark + 1, "each fires in its turn");
}

hfi[0].link_down();
assert_eq(fired.call(), [1, 1, 1, 1, 1, 0]);
link_up();
assert_eq(marks[5].fired, 1);
