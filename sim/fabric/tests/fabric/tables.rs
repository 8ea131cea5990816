//! What the tables that a manager sets do to packets.

use hfi1_time::Span;
use hfi1_wire::{Packet, Signal, Vl};

use crate::rig::*;

// Counters in PortStatus.
const INBOUND_VIOLATIONS: usize = 15;
const RELAY_ERRORS: usize = 16;
const DISCARDS: usize = 17;
const OUTBOUND_VIOLATIONS: usize = 18;

fn received(rig: &mut Rig) -> [usize; PORTS] {
    rig.settle();
    std::array::from_fn(|port| rig.consume(port).len())
}

fn with<const N: usize>(blank: u8, entries: &[(usize, u8)]) -> [u8; N] {
    let mut table = [blank; N];
    entries.iter().for_each(|&(index, value)| table[index] = value);
    table
}

#[test]
fn packets_follow_the_forwarding_tables_up_to_their_tops() {
    let mut rig = Rig::active();
    let mut info = rig.get(0x12, 0);
    info[12..20].copy_from_slice(&[0, 0, 0, 70, 0xf0, 0, 0, 1]);
    rig.set(0x12, 0, &info);
    rig.set(0x19, ONE | 1, &with::<64>(0xff, &[(6, 4), (7, 4)]));
    rig.set(0x1b, ONE, &with::<64>(0, &[(15, 0b1_0110), (23, 0xff)]));
    for (dlid, arrivals) in
        [(70, [0, 0, 0, 1]), (69, [0; 4]), (71, [0; 4]), (0xc001, [1, 0, 0, 1]), (0xc002, [0; 4])]
    {
        rig.send(1, dlid, 0, 1, 0);
        assert_eq!(received(&mut rig), arrivals, "{dlid:#x}");
    }
    assert_eq!(rig.counter(2, RELAY_ERRORS), 2);
}

#[test]
fn a_packet_changes_its_sc_and_its_vl_and_its_sender_is_still_repaid() {
    let mut rig = Rig::active();
    rig.set(0x81, ONE | 2 << 8 | 3, &with::<32>(15, &[(1, 20)]));
    rig.set(0x84, ONE | 3, &with::<32>(15, &[(20, 5), (1, 1)]));
    for (from, vl) in [(1, 1), (1, 0), (3, 1)] {
        rig.send(from, lid(2), vl, 2, 0);
    }
    rig.settle();
    let describe = |packet: &Packet| (label(packet).0, packet.headers().unwrap().sc.0, packet.vl());
    let arrived: Vec<_> = rig.consume(2).iter().map(describe).collect();
    assert_eq!(arrived, [(1, 20, Vl::from_bits(5)), (3, 1, Vl::from_bits(1))]);
    assert_eq!((rig.cables[1].credits, rig.counter(3, DISCARDS)), (4, 1));
}

#[test]
fn p_keys_are_checked_in_the_directions_that_the_manager_has_chosen() {
    let mut rig = Rig::active();
    rig.set(0x16, ONE | 2 << 16, &with::<64>(0, &[(0, 0x80), (1, 1), (3, 2), (4, 0x80), (5, 3)]));
    rig.set(0x16, ONE | 3 << 16, &with::<64>(0, &[(1, 1), (3, 2)]));
    rig.edit_port(2, &[(24, 8)]);
    rig.edit_port(3, &[(24, 4)]);
    for (pkey, passes) in [(0x8001_u16, 1), (0x8002, 0), (0x0002, 0), (0x8003, 0), (0x8004, 0), (0, 0)] {
        let [high, low] = pkey.to_be_bytes();
        rig.send_bytes(1, 0, &with::<32>(0, &[(1, 2), (3, lid(2) as u8), (10, high), (11, low)]));
        assert_eq!(received(&mut rig)[2], passes, "{pkey:#x}");
    }
    assert_eq!([rig.counter(2, INBOUND_VIOLATIONS), rig.counter(3, OUTBOUND_VIOLATIONS)], [3, 2]);
}

#[test]
fn the_mtu_and_the_buffer_limits_bound_what_leaves() {
    let mut rig = Rig::active();
    rig.edit_port(3, &[(128, 0x47)]);
    rig.set(0x8a, ONE | 3, &with::<136>(0, &[(5, 70)]));
    [35, 34, 34, 34].into_iter().for_each(|blocks| rig.send(1, lid(2), 0, blocks, 0));
    assert_eq!([received(&mut rig)[2], received(&mut rig)[2], rig.counter(3, DISCARDS) as usize], [2, 1, 1]);
}

#[test]
fn vls_share_a_port_by_their_weights() {
    let mut rig = Rig::active();
    let limits = rig.get(0x8a, ONE | 3);
    rig.set(0x8a, ONE | 3, &[0; 136]);
    rig.set(0x18, ONE | 3, &with::<256>(0, &[(0, 1), (1, 6), (2, 2), (3, 2)]));
    for (serial, vl) in (0..30).flat_map(|serial| [(serial, 1), (serial, 2), (serial, 3)]) {
        rig.send(1, lid(2), vl, 2, serial);
    }
    rig.settle();
    rig.set(0x8a, ONE | 3, &limits);
    let order: Vec<u8> = rig.consume(2).iter().map(|packet| packet.vl().into_bits()).collect();
    assert_eq!((&order[..12], order.len()), (&[1, 1, 1, 2].repeat(3)[..], 60), "VL3 has no weight");
}

#[test]
fn a_packet_that_waits_beyond_its_lifetime_is_discarded_and_frees_its_sender() {
    let mut rig = Rig::active();
    rig.set(0x8a, ONE | 3, &[0; 136]);
    // 4.096 µs times two to the tenth.
    rig.edit_port(3, &[(144, 10)]);
    (0..3).for_each(|serial| rig.send(1, lid(2), 0, 4, serial));
    let credits_after = |rig: &mut Rig, millis| {
        rig.wait(Span::millis(millis));
        rig.cables[1].credits
    };
    assert_eq!([4, 1, 4, 4].map(|millis| credits_after(&mut rig, millis)), [0, 4, 8, 12]);
    assert_eq!(rig.counter(3, DISCARDS), 3);
}

#[test]
fn a_long_queue_marks_its_packets_as_the_congestion_setting_says() {
    // The threshold of 12 is a quarter of a buffer, or 34 packets. 48 have credits, and 60 wait behind them.
    for (valid, threshold, least_blocks, interval, marks) in [
        (0x15, 12, 0, 0, 26),
        (0x15, 12, 0, 1, 13),
        (0x15, 12, 17, 0, 0),
        (0x15, 0, 0, 0, 0),
        (0x14, 12, 0, 0, 0),
    ] {
        let mut rig = Rig::active();
        rig.set(
            0x8d,
            0,
            &with::<76>(
                0,
                &[(3, valid), (35, 0xfe), (68, threshold << 4), (69, least_blocks), (75, interval)],
            ),
        );
        assert_eq!(rig.get(0x8e, ONE | 3)[..4], [0x80 | threshold, least_blocks, 0, interval]);
        for _ in 0..108 {
            rig.send(1, lid(2), 0, 16, 0);
            rig.settle();
        }
        assert_eq!(rig.cables[2].packets.len(), 48);
        // One packet's credits at a time, so the port is a victim throughout.
        for _ in 0..60 {
            rig.signal(2, Signal::credits(Vl::default(), 16));
            rig.settle();
        }
        let marked =
            rig.cables[2].packets.iter().filter(|packet| packet.headers().unwrap().congestion().unwrap().0);
        assert_eq!([marked.count() as u64, rig.network.counters().marked, rig.counter(3, 14)], [marks; 3]);
    }
}
