// An engine's three ways to report progress: when idle, after a count, and for each packet
//
// Linux relies on the first. The second keeps a long burst from filling the ring before anything completes.

let hfi = fabric(2);
let rx = hfi[1].receiver();
let engine = hfi[0].sdma();
let idle = engine.watch("idle");
let progress = engine.watch("progress");
let descriptor = engine.watch("descriptor");

hfi[0].write("SEND_DMA_DESC_CNT", engine.number, 30);
for i in 0..20 { engine.queue(rc(rx)); }
engine.submit();
assert(wait_until(|| idle.count == 1));
assert_eq(engine.completed, 20, "one interrupt completes the whole burst");
assert_eq(hfi[0].read("SEND_DMA_DESC_CNT", engine.number), 10);
assert_eq(progress.count, 0);

for i in 0..10 { engine.send(rc(rx)); }
assert(wait_until(|| progress.count == 1), "the count has run out");
assert_eq(descriptor.count, 0, "no descriptor has asked");

let talkative = hfi[0].sdma(#{ interrupt: true, idle_clocks: 0 });
let each = talkative.watch("descriptor");
for sent in 1..=3 {
    talkative.send(rc(rx));
    assert(wait_until(|| each.count == sent));
    each.clear();
}
