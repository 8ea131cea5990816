//! Where headers end, and packets that are malformed, damaged or not admitted.

use hfi1_csr::Slot;
use hfi1_csr::reg::*;

use crate::frames::*;
use crate::rig::*;

#[test]
fn a_verbs_header_is_as_long_as_the_driver_takes_it_to_be() {
    // From `hdr_len_by_opcode`: the bytes after the BTH.
    let extensions: [(usize, &[u8]); 7] = [
        (0, &[0x00, 0x01, 0x02, 0x04, 0x07, 0x08, 0x0e, 0x20, 0x21, 0x22, 0x24, 0x27, 0x28, 0x80]),
        (4, &[0x03, 0x05, 0x09, 0x0d, 0x0f, 0x10, 0x11, 0x16, 0x17, 0x23, 0x25, 0x29]),
        (8, &[0x64]),
        (12, &[0x12, 0x65]),
        (16, &[0x06, 0x0a, 0x0c, 0x26, 0x2a]),
        (20, &[0x0b, 0x2b]),
        (28, &[0x13, 0x14]),
    ];
    let mut rig = Rig::new(0);
    for (bytes, opcodes) in extensions {
        for (&opcode, grh) in opcodes.iter().flat_map(|opcode| [(opcode, false), (opcode, true)]) {
            let frame = Ib { opcode, grh, extension: vec![0xe7; bytes], ..Ib::send(1, 12) }.frame();
            let entry = rig.deliver(1, &frame).unwrap();
            assert_eq!(
                (entry.kind, entry.header, entry.payload),
                (IB, frame.header, frame.payload),
                "{opcode:#x}"
            );
        }
    }
}

#[test]
fn a_kdeth_header_is_as_long_as_its_context_says() {
    let mut rig = Rig::new(0);
    rig.set(RCV_HDR_SIZE, id(1), 2);
    let entry = rig.deliver(1, &Ib::kdeth(1, 0, 4).frame()).unwrap();
    assert_eq!((entry.kind, entry.header.len(), entry.payload.len()), (EAGER, 28, 32));
}

#[test]
fn bit_4_of_the_sc_comes_out_in_the_rhf() {
    let mut rig = Rig::new(0);
    assert_eq!(
        [3, 19].map(|sc| rig.deliver(1, &Ib { sc, ..Ib::send(1, 0) }.frame()).unwrap().sc4),
        [false, true]
    );
}

#[test]
fn a_malformed_packet_goes_to_context_0_with_the_reason_and_no_payload() {
    let kdeth = Ib::kdeth(1, 0, 64);
    let cut =
        |bytes| Ib { extension: kdeth.extension[..bytes].to_vec(), payload: 0, ..kdeth.clone() }.frame();
    let mut rig = Rig::new(0);
    for (frame, errors) in [
        (Ib { opcode: 0x15, ..Ib::send(1, 64) }.frame(), 1 << 56),
        (cut(4), 2 << 56),
        (cut(32), 2 << 56),
        (Frame { pbc: 2 << 26, ..kdeth.frame() }, 3 << 56),
        (Ib::kdeth(1, 2 << 30, 64).frame(), 4 << 56),
        (Ib::kdeth(160, 0, 64).frame(), 5 << 56),
        (Frame { payload: vec![0; 60], ..kdeth.frame() }, 1 << 60),
    ] {
        let entry = rig.deliver(0, &frame).unwrap();
        assert_eq!((entry.kind, entry.errors, entry.eager), (ERROR, errors, None));
        assert!(entry.header.starts_with(&frame.header));
    }
    assert_eq!((rig.bench.backplane.counters.rx_errors, rig.error_count(0)), (7, 1));
}

#[test]
fn a_damaged_packet_is_posted_with_its_flag() {
    for (pbc, errors, counter) in [(1 << 23, 1 << 63, 6), (1 << 29, 1 << 55, 9)] {
        let mut rig = Rig::new(0);
        let entry = rig.deliver(1, &Frame { pbc, ..Ib::send(1, 4).frame() }).unwrap();
        assert_eq!((entry.kind, entry.errors, rig.error_count(counter)), (IB, errors, 1));
    }
}

#[test]
fn a_packet_that_ends_inside_its_headers_is_dropped() {
    let mut rig = Rig::new(0);
    let without_reth = Ib { opcode: 0x0a, ..Ib::send(1, 12) }.frame();
    let without_bth = Frame { pbc: 0, header: vec![0, 2, 0, 2, 0, 3, 0, 1], payload: vec![] };
    for frame in [Frame { header: vec![0; 4], ..without_bth.clone() }, without_bth, without_reth] {
        rig.assert_drops(&frame, "incomplete");
    }
    assert_eq!(rig.error_count(2), 3);
}

#[test]
fn the_port_and_16b_packets_each_have_an_enable() {
    let mut rig = Rig::new(0);
    rig.set(RCV_CTRL, (), EVERYTHING & !BYPASS);
    rig.assert_drops(&bypass(0, 9, 0, 0), "is off");
    rig.set(RCV_CTRL, (), EVERYTHING & !PORT);
    rig.assert_drops(&Ib::send(1, 4).frame(), "is off");
}

#[test]
fn a_pkey_must_be_in_the_table_and_one_side_a_full_member() {
    let mut rig = Rig::new(0);
    rig.set(RCV_PARTITION_KEY, Slot::at(3), 0x0002_8003_8000_0000);
    for packet in [Ib::send(1, 4), Ib::kdeth(1, 0, 4)] {
        for pkey in [0x8002, 0x0003, 0x8003] {
            assert!(rig.deliver(1, &Ib { pkey, ..packet.clone() }.frame()).is_some());
        }
        for pkey in [0x0002, 0x8004, 0x8000, 0] {
            rig.assert_drops(&Ib { pkey, ..packet.clone() }.frame(), "P_Key");
        }
    }
}

#[test]
fn the_pkey_check_spares_vl15_and_16b_and_can_be_switched_off() {
    let mut rig = Rig::new(0);
    let stranger = Ib { pkey: 0x8004, ..Ib::send(1, 4) };
    assert!(rig.deliver(0, &Ib { sc: 15, ..stranger.clone() }.frame()).is_some());
    assert!(rig.deliver(0, &bypass(0, 9, 0, 0)).is_some());
    rig.set(RCV_CTRL, (), EVERYTHING & !CHECK_PKEY);
    assert!(rig.deliver(1, &stranger.frame()).is_some());
}

#[test]
fn the_job_key_is_checked_on_kdeth_only() {
    let mut rig = Rig::new(0);
    let kdeth = Ib::kdeth(1, 0, 4).frame();
    rig.set(RCV_KEY_CTRL, id(1), 1 << 33 | 32);
    rig.assert_drops(&kdeth, "job key 0x1234");
    assert!(rig.deliver(1, &Ib::send(1, 64).frame()).is_some());
    rig.set(RCV_KEY_CTRL, id(1), 32);
    assert!(rig.deliver(1, &kdeth).is_some());
}
