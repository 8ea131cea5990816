// One packet by PIO and one by SDMA, and what the receiver finds
//
// The chip splits a packet in two. The headers go to the header queue, followed by a word of flags, the RHF. The
// payload goes to an eager buffer, and the RHF says where.

let hfi = fabric(2);
let rx = hfi[1].receiver();

hfi[0].pio().send(ud(rx, #{ payload: "by PIO", psn: 7 }));
let first = rx.receive();
assert_eq(first.payload.as_string(), "by PIO");
assert_eq([first.slid, first.psn], [hfi[0].lid, 7]);
assert_eq(first.header.len, 8 + 12 + 8, "LRH, BTH and DETH");

let packet = rc(rx, #{ bytes: 4000 });
hfi[0].sdma().send(packet);
let second = rx.receive();
assert_eq(second.payload, packet.payload);
assert_eq([first.eager_offset, second.eager_offset], [0, 64], "payloads start on 64-byte boundaries");
assert_eq([first.sequence, second.sequence], [1, 2], "software polls for the RHF's sequence number");
