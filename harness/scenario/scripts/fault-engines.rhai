// An SDMA engine is paused, slowed, halted, and refused its memory

let hfi = fabric(2);
let engine = hfi[0].sdma(#{ descriptors: 64 });
let other = hfi[0].sdma();
let rx = hfi[1].receiver();
let irq = engine.watch("error");

let pause = fault(`pause-engine,engine=${engine.number}`);
while engine.try_send(ud(rx)) {}
other.send(ud(rx));
settle();
assert_eq([engine.completed, other.completed, pause.fired], [0, 1, 1]);
pause.clear();
settle();
assert_eq(rx.drain().len, 64);

let slow = fault("slow-engine,by=100us");
for packet in 0..5 { engine.send(ud(rx)); }
wait(us(350));
assert_eq(rx.drain().len, 3);
slow.clear();
settle();

fault(`engine-error,hfi=0,engine=${engine.number},bit=2`);
assert_eq([engine.halted, engine.errors, irq.count, other.halted], [true, ["too_long"], 1, false]);
engine.restart();

fault("dma-fail,hfi=0");
engine.send(ud(rx));
settle();
assert_eq([engine.halted, engine.errors], [true, ["mem_read"]]);
engine.restart();
rx.drain();

fault("dma-fail,hfi=1,direction=write");
engine.send(ud(rx, #{ payload: "lost" }));
assert_eq(rx.receive().payload, blob(4), "the header announces a payload that never came");
assert_eq(hfi.map(|one| one.counter("driver_mistakes")), [0, 0], "none of this is the driver's doing");
