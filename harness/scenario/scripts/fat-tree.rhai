// Packets cross three switches of a fat tree, and a fault cuts a link between them

// The two HFIs are on different edge switches.
let hfi = fabric(2, "fat-tree:48");
let tx = hfi[0].pio();
let rx = hfi[1].receiver();

tx.send(ud(rx));
settle();
assert_eq([rx.waiting, switch_counter("between_switches")], [1, 2]);

// With no manager, nothing routes round the cut.
let cut = fault("link-down,switch=edge0,port=25");
tx.send(ud(rx));
settle();
assert_eq([cut.fired, rx.waiting, switch_counter("dropped")], [1, 1, 1]);

// The link trains again by itself.
cut.clear();
wait(ms(300));
tx.send(ud(rx));
settle();
assert_eq(rx.waiting, 2);
