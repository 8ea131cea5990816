// A packet can ask for silence after it, which paces a sender for a slower path
//
// The PBC's static rate is a number of core clocks that the port adds to the packet's time on the wire.

if !in_process() { skip("it measures microseconds"); }

let hfi = cable();
let tx = hfi[0].pio();
let rx = hfi[1].receiver();

// The time from the first packet of a burst to the last.
fn burst(tx, rx, packet) {
    for i in 0..11 { tx.send(packet); }
    rx.receive();
    let first = now();
    for i in 0..10 { rx.receive(); }
    let time = now() - first;
    settle();
    time
}

let unpaced = burst(tx, rx, rc(rx));
let slow = burst(tx, rx, rc(rx, #{ static_rate: 4000 }));
let slower = burst(tx, rx, rc(rx, #{ static_rate: 5000 }));
assert(unpaced < slow);
assert(slow >= 10 * (clocks(4000) + wire_time(24)), "ten gaps, and ten packets of LRH, BTH and ICRC");
assert_eq(slower - slow, 10 * clocks(1000));
