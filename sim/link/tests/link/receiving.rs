//! What the port admits, and the credits that it gives back.

use hfi1_csr::Slot;
use hfi1_csr::flags::rcv_counter;
use hfi1_csr::reg::*;
use hfi1_wire::LogicalState::{Active, Armed, Down, Init};
use hfi1_wire::{Packet, RECEIVE_BUFFER_BLOCKS, Signal};

use crate::frames::Frame;
use crate::rig::*;

fn offer(rig: &mut Rig, frame: &Frame) -> Option<Packet> {
    let packet = rig.packet(frame);
    rig.receive(Signal::Packet(packet));
    rig.arrivals().pop()
}

fn credits_returned(rig: &mut Rig) -> Vec<(u8, u32)> {
    let credits = |signal| match signal {
        Signal::Credits(refund) => (refund.vl().into_bits(), refund.blocks()),
        other => panic!("{other:?} is no credit return"),
    };
    rig.signals().into_iter().map(credits).collect()
}

#[test]
fn credits_go_back_only_when_the_packet_has_been_consumed() {
    let mut rig = Rig::active();
    let frame = Frame::ib(6, 132);
    let packet = offer(&mut rig, &frame).unwrap();
    assert_eq!((packet.contents(), credits_returned(&mut rig)), (&frame.bytes[..], vec![]));
    rig.bench.call(|port, bus| port.0.consumed(bus, packet));
    assert_eq!(credits_returned(&mut rig), [(6, 3)]);
}

#[test]
fn management_is_admitted_from_init_and_data_from_armed() {
    let cases = [
        (Down, [false, false], vec![]),
        (Init, [true, false], vec![(0, 1)]),
        (Armed, [true, true], vec![]),
        (Active, [true, true], vec![]),
    ];
    for (state, admitted, credits) in cases {
        let mut rig = Rig::in_state(state);
        assert_eq!([15, 0].map(|vl| offer(&mut rig, &Frame::ib(vl, 64)).is_some()), admitted, "{state}");
        assert_eq!(credits_returned(&mut rig), credits, "{state}");
        assert_eq!(rig.get(DCC_ERR_DROPPED_PKT_CNT), admitted.iter().filter(|&&was| !was).count() as u64);
    }
}

#[test]
fn only_9b_unicast_data_must_have_one_of_the_ports_lids() {
    let mut rig = Rig::active();
    rig.set(DCC_CFG_PORT_CONFIG1, 0xfffe_0004);
    let to = |vl, lid: u16| Frame::ib(vl, 64).with(2, &lid.to_be_bytes());
    for frame in [to(0, 4), to(0, 5), to(0, 0xc001), to(15, 6), Frame::bypass(64)] {
        assert!(offer(&mut rig, &frame).is_some(), "{frame:?}");
    }
    assert!(offer(&mut rig, &to(0, 6)).is_none());
    assert_eq!((credits_returned(&mut rig), rig.bench.backplane.counters.rx_dropped), (vec![(0, 1)], 1));
}

#[test]
fn a_neighbour_that_overdraws_its_credits_loses_only_the_excess() {
    let mut rig = Rig::active();
    let mut buffered: Vec<_> = std::iter::from_fn(|| offer(&mut rig, &Frame::of_blocks(0, 32))).collect();
    assert_eq!(buffered.len() as u32 * 32, RECEIVE_BUFFER_BLOCKS);
    assert_eq!(rig.bench.read(RCV_COUNTER_ARRAY32, rcv_counter::BUF_OVFL), 1);

    rig.bench.call(|port, bus| port.0.consumed(bus, buffered.remove(0)));
    assert!(offer(&mut rig, &Frame::of_blocks(0, 33)).is_none());
    assert!(offer(&mut rig, &Frame::of_blocks(0, 32)).is_some());
}

#[test]
fn packets_flits_multicast_and_congestion_marks_are_counted() {
    let mut rig = Rig::active();
    let marked = |marks| Frame::ib(2, 64).with(12, &[marks]);
    for frame in [marked(0x80), marked(0xc0), Frame::ib(2, 68).with(2, &[0xc0]), Frame::ib(15, 64)] {
        offer(&mut rig, &frame);
    }
    let port = [
        DCC_PRF_PORT_RCV_PKTS_CNT,
        DCC_PRF_PORT_RCV_DATA_CNT,
        DCC_PRF_PORT_RCV_FECN_CNT,
        DCC_PRF_PORT_RCV_BECN_CNT,
        DCC_PRF_PORT_RCV_MULTICAST_PKT_CNT,
    ];
    assert_eq!(port.map(|counter| rig.get(counter)), [4, 33, 2, 1, 1]);
    assert_eq!([0, 2, 8].map(|lane| rig.bench.read(DCC_PRF_PORT_VL_RCV_PKTS_CNT, Slot::at(lane))), [0, 3, 1]);
}

#[test]
fn a_bad_lid_or_length_is_a_port_receive_error_whose_first_cause_stays() {
    let from = |lid: u16| Frame::ib(0, 64).with(6, &lid.to_be_bytes());
    let to_another = Frame::ib(0, 64).with(2, &[0, 6]);
    for (frame, code) in [(Frame::ib(0, 2180), 1), (from(0), 4), (from(0xc001), 4), (to_another, 5)] {
        let mut rig = Rig::active();
        rig.set(DCC_CFG_PORT_CONFIG1, 0xffff_0003);
        let config = rig.bench.read(DCC_CFG_PORT_CONFIG, ());
        rig.bench.write(DCC_CFG_PORT_CONFIG, (), config.with_mtu_cap(4));
        assert!(offer(&mut rig, &Frame::ib(0, 2176)).is_some());
        assert!(offer(&mut rig, &frame).is_none() && offer(&mut rig, &from(0)).is_none());
        assert_eq!([DCC_ERR_FLG, DCC_ERR_INFO_PORTRCV].map(|register| rig.get(register)), [1 << 55, code]);
        assert_eq!(rig.get(DCC_ERR_PORTRCV_ERR_CNT), 2);
        let first_flit = rig.bench.read(DCC_ERR_INFO_PORTRCV_HDR, Slot::at(0));
        assert_eq!(first_flit.to_le_bytes(), frame.bytes[..8]);
    }
}
