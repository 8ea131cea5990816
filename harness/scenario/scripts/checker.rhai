// The checker reports mistakes that a card bears in silence, with the rule and the register

let hfi = fabric(2);
record("driver_mistake");
let tx = hfi[0].pio(#{ number: 5, credits: 4, threshold: 0 });
let engine = hfi[0].sdma(#{ number: 3 });
let rx = hfi[1].receiver(#{ number: 2 });
let told = 0;
let news = || {
    settle();
    let all = events("driver_mistake").extract(told);
    told += all.len;
    all.map(|event| event.text.split("(rule ")[1].split(")")[0])
};

for packet in 0..4 { tx.send(ud(rx)); }
engine.send(ud(rx));
settle();
rx.drain();
assert_eq(news.call(), [], "correct use is not reported");

tx.send_unchecked(ud(rx));
assert_eq(news.call(), ["pio-beyond-credits, SEND_CTXT_CREDIT_STATUS[5]"], "the block is free, but who has said so?");

let slot = engine.tail;
engine.send(ud(rx));
engine.ring.set_word(16 * slot + 8, engine.ring.word(16 * slot + 8) | 2);
assert_eq(news.call(), ["descriptor-changed, SEND_DMA_TAIL[3]"]);

engine.send(ud(rx));
hfi[0].write("SEND_DMA_TAIL", 3, slot + 1);
engine.submit();
assert_eq(news.call(), ["tail-past-head, SEND_DMA_TAIL[3]"]);

hfi[1].write("RCV_HDR_HEAD", 2, hfi[1].read("RCV_HDR_TAIL", 2) + 32);
hfi[1].write("RCV_EGR_INDEX_HEAD", 2, 1);
assert_eq(news.call(), ["head-past-tail, RCV_HDR_HEAD[2]", "head-past-tail, RCV_EGR_INDEX_HEAD[2]"]);

hfi[0].write("SEND_CTXT_CREDIT_RETURN_ADDR", 5, 0x1000);
tx.force_return();
assert_eq(news.call(), ["live-queue, SEND_CTXT_CREDIT_RETURN_ADDR[5]", "dma-unmapped, SEND_CTXT_CREDIT_RETURN_ADDR[5]"]);

hfi[0].bus_master(false);
engine.send(ud(rx));
assert_eq(news.call(), ["dma-without-bus-master, SEND_DMA_BASE_ADDR[3]"]);

hfi[0].write("SEND_CTXT_CTRL", 5, 0);
tx.send_unchecked(ud(rx));
assert_eq(news.call(), ["pio-disabled-context, SEND_CTXT_CTRL[5]"]);

// After an FLR, the port is enabled with none of the memories written.
hfi[0].write_config(0x78, 2, 1 << 15);
hfi[0].write_config(4, 2, 6);
hfi[0].write("RCV_ARRAY", 0, 1 << 63);
hfi[0].write("RCV_CTRL", 1);
let skipped = news.call();
assert(skipped.contains("uninitialised, RCV_ARRAY[1]") && skipped.contains("uninitialised, CCE_INT_MAP[0]"), `${skipped}`);
