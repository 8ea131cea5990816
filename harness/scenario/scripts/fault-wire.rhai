// Packets are dropped, corrupted, duplicated and marked, by filter or by chance

let hfi = fabric(2);
let tx = hfi[0].pio();
let rx = hfi[1].receiver();

let loss = fault("drop,opcode=RC_SEND_ONLY,vl=1,count=2");
tx.send(ud(rx, #{ psn: 1, vl: 1 }));
tx.send(rc(rx, #{ psn: 2 }));
for psn in 3..6 { tx.send(rc(rx, #{ psn: psn, vl: 1 })); }
settle();
assert_eq(rx.drain().map(|packet| packet.psn), [1, 2, 5], "only the first two that match are lost");
assert_eq([loss.fired, hfi[1].counter("rx_dropped")], [2, 2]);

for crc in [["bad", ["icrc"]], ["good", []]] {
    fault(`corrupt,crc=${crc[0]},count=1`);
    tx.send(rc(rx, #{ payload: blob(64) }));
    let packet = rx.receive();
    assert_eq(packet.errors, crc[1]);
    assert_eq(packet.payload.to_array().filter(|byte| byte != 0).len, 1, "one bit has flipped");
}

// The bit is never one of the padding that fills a payload's last dword.
let flips = fault("corrupt,crc=good");
for bytes in [1, 2, 3, 5, 64] {
    for round in 0..10 {
        for packet in [ud(rx, #{ bytes: bytes }), rc(rx, #{ bytes: bytes }), eager(rx, #{ bytes: bytes })] {
            tx.send(packet);
            assert(rx.receive().payload != packet.payload, `a payload of ${bytes} bytes arrived intact`);
        }
    }
}
flips.clear();

fault(`fecn,qp=${2 * rx.number},count=1`);
fault("duplicate,count=1");
tx.send(rc(rx, #{ psn: 6 }));
tx.send(rc(rx, #{ psn: 7 }));
settle();
assert_eq(rx.drain().map(|packet| [packet.psn, packet.fecn]), [[6, true], [6, true], [7, false]]);

// Far more than the link's buffers hold, so no credit may leak or be counted twice.
let loss = fault("drop,rate=25%");
let copies = fault("duplicate,rate=0.25");
let arrived = 0;
for round in 0..400 {
    tx.send(rc(rx, #{ bytes: 4096 }));
    settle();
    arrived += rx.drain().len;
}
assert(loss.fired in 70..130, `${loss.fired} of 400 were lost`);
assert_eq(arrived, 400 - loss.fired + copies.fired);
