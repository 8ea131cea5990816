//! TID buffers and flows.

use hfi1_bus::testbench::seeded;
use hfi1_csr::reg::*;
use hfi1_csr::{Flow, Instance, RcvContext, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::frames::*;
use crate::rig::*;
use crate::steering::{FECN, fill_rsm_map};

// Bits of a flow's entry.
const VALID: u64 = 1 << 32;
const MAY_SUPPRESS: u64 = 1 << 33;
const KEEP_AFTER_SEQUENCE_ERROR: u64 = 1 << 34;
const KEEP_STALE_HEADER: u64 = 1 << 35;
const KEEP_STALE_PAYLOAD: u64 = 1 << 36;
const SEQUENCE_ERROR_SEEN: u64 = 1 << 37;
const GENERATION_ERROR_SEEN: u64 = 1 << 38;

const CONTEXT: usize = 6;
const FLOW: usize = 19;
const FIRST_TID: usize = first_entry(CONTEXT) + BUFFERS;

fn flow() -> (RcvContext, Flow) {
    (id(CONTEXT), Flow::wrapping(FLOW))
}

/// A rig with the FECN rule, one buffer as TID 0, and `entry` in the flow table.
fn rig_with(control: u64, entry: u64) -> Rig {
    let mut rig = Rig::new(0);
    rig.open(CONTEXT, control, 32, 32);
    fill_rsm_map(&mut rig);
    FECN.add(&mut rig);
    rig.give_buffer(FIRST_TID, TID_MEMORY, 1);
    rig.set(RCV_TID_FLOW_TABLE, flow(), entry);
    rig
}

fn flow_entry(rig: &Rig) -> u64 {
    rig.bench.read(RCV_TID_FLOW_TABLE, flow()).raw()
}

/// An expected packet of 64 bytes for TID 0.
fn in_flow(psn: u32, flags: u32) -> Ib {
    Ib { psn, ..Ib::kdeth(FLOW << 11 | CONTEXT, tid(0, 1, 0) | flags, 64) }
}

/// What software sees of a packet: the type and errors of its entry, and whether it reached the TID's buffer.
type Outcome = (Option<(u64, u64)>, bool);

fn outcome(rig: &mut Rig, frame: &Frame) -> Outcome {
    let entry = rig.deliver(CONTEXT, frame);
    (entry.map(|entry| (entry.kind, entry.errors)), rig.take_writes().contains(&(TID_MEMORY, 64)))
}

/// Follows the flow's table of cases.
fn judge(entry: &mut u64, psn: u64, suppress: bool, fecn: bool) -> Outcome {
    if fecn && suppress {
        (Some((EAGER, 0)), false)
    } else if psn >> 11 != *entry >> 11 & 0xf_ffff {
        *entry |= GENERATION_ERROR_SEEN;
        ((*entry & KEEP_STALE_HEADER != 0).then_some((EXPECTED, 4 << 56)), *entry & KEEP_STALE_PAYLOAD != 0)
    } else if psn % 2048 != *entry % 2048 || *entry & SEQUENCE_ERROR_SEEN != 0 {
        *entry |= SEQUENCE_ERROR_SEEN;
        (Some((EXPECTED, 2 << 56)), true)
    } else {
        *entry = *entry & !0x7ff | ((psn + 1) % 2048);
        ((!suppress || *entry & MAY_SUPPRESS == 0).then_some((EXPECTED, 0)), true)
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_flow_advances_by_matching_packets_only_and_never_into_its_generation(
        generation in 0..1_u64 << 20,
        sequence in 2035..2048_u64,
        policy in any::<u64>().prop_map(|bits| bits & (MAY_SUPPRESS | KEEP_STALE_HEADER | KEEP_STALE_PAYLOAD)),
        packets in vec((prop_oneof![5 => Just(0), 1 => (0..31).prop_map(|bit| 1_u64 << bit)], any::<[bool; 3]>()), 0..60),
    ) {
        let mut entry = VALID | KEEP_AFTER_SEQUENCE_ERROR | policy | generation << 11 | sequence;
        let mut rig = rig_with(FLOWS, entry);
        let mut suppressed = 0;
        let mut dropped = 0;
        for (wrong_bit, [suppress, fecn, rewrite]) in packets {
            let psn = entry & 0x7fff_ffff ^ wrong_bit;
            let frame = Ib { fecn, ..in_flow(psn as u32, if suppress { SUPPRESS } else { 0 }) }.frame();
            let wanted = judge(&mut entry, psn, suppress, fecn);
            prop_assert_eq!((outcome(&mut rig, &frame), flow_entry(&rig)), (wanted, entry));
            suppressed += u64::from(wanted == (None, true));
            dropped += u64::from(wanted == (None, false));
            if rewrite {
                rig.set(RCV_TID_FLOW_TABLE, flow(), entry);
                entry &= !(SEQUENCE_ERROR_SEEN | GENERATION_ERROR_SEEN);
            }
        }
        let counters = &rig.bench.backplane.counters;
        prop_assert_eq!((counters.rx_suppressed, counters.rx_dropped), (suppressed, dropped));
    }

    #[test]
    fn a_payload_is_written_to_the_named_buffers_of_its_own_context_or_nowhere(
        size_codes in [select(&[0, 1, 1, 1, 2, 2][..]), select(&[0, 1, 1, 1, 2, 2][..])],
        pair in 0..5_usize,
        halves in 1..4_usize,
        (unit, offset) in prop_oneof![(Just(4), 0..2100_usize), (Just(64), 0..130_usize)],
        bytes in (1..1100_usize).prop_map(|dwords| dwords * 4),
    ) {
        let mut rig = rig_with(0, 0);
        let mut places = Vec::new();
        for (half, size_code) in size_codes.into_iter().enumerate() {
            let address = TID_MEMORY + 0x8000 - half * 0x4000;
            rig.give_buffer(FIRST_TID + 2 * pair + half, address, size_code);
            if halves >> half & 1 == 1 {
                places.push(address..address + size_code * 4096);
            }
        }
        let valid = pair < 4 && places.iter().all(|range| !range.is_empty());
        let places: Vec<_> = places.into_iter().flatten().skip(unit * offset).take(bytes).collect();
        let fits = valid && places.len() == bytes;

        let flags = tid(pair as u32, halves as u32, offset as u32) | if unit == 64 { LARGE_OFFSET } else { 0 };
        let frame = Ib::kdeth(CONTEXT, flags, bytes).frame();
        let entry = rig.deliver(CONTEXT, &frame).unwrap();
        prop_assert_eq!((entry.kind, entry.eager, entry.errors), (EXPECTED, None, if fits { 0 } else { TID_ERROR }));
        let mut writes = rig.take_writes();
        prop_assert_eq!(writes.split_off(writes.len() - 2), [(queue(CONTEXT) + 64, 56), (queue(CONTEXT) + 120, 8)]);
        let written: Vec<_> = writes.into_iter().flat_map(|(address, bytes)| address..address + bytes).collect();
        prop_assert_eq!(&written, if fits { &places[..] } else { &[] });
        prop_assert!(written.iter().zip(frame.payload).all(|(&at, byte)| rig.bench.host.memory[at] == byte));
    }
}

#[test]
fn without_the_contexts_bit_or_a_valid_entry_nothing_is_checked_or_suppressed() {
    for (control, entry) in [(0, VALID | MAY_SUPPRESS), (FLOWS, MAY_SUPPRESS)] {
        let mut rig = rig_with(control, entry);
        for psn in [0, 0x7777] {
            assert_eq!(outcome(&mut rig, &in_flow(psn, SUPPRESS).frame()), (Some((EXPECTED, 0)), true));
        }
        assert_eq!(flow_entry(&rig), entry);
    }
}

#[test]
fn a_suppressed_header_raises_no_interrupt() {
    let mut rig = rig_with(FLOWS | INTERRUPT, VALID | MAY_SUPPRESS);
    for (psn, flags) in [(0, SUPPRESS), (1, 0)] {
        rig.deliver(CONTEXT, &in_flow(psn, flags).frame());
        assert_eq!(rig.bench.backplane.counters.interrupts, psn.into());
    }
}

#[test]
fn mismatches_are_counted_and_stay_seen_until_a_1_is_written() {
    let mut rig = rig_with(FLOWS, VALID);
    assert_eq!(outcome(&mut rig, &in_flow(1, 0).frame()), (Some((EXPECTED, 2 << 56)), false));
    rig.assert_drops(&in_flow(2048, 0).frame(), "another generation");
    assert_eq!((rig.error_count(23), rig.error_count(20)), (1, 1));
    rig.set(RCV_TID_FLOW_TABLE, flow(), VALID | SEQUENCE_ERROR_SEEN | 5);
    assert_eq!(flow_entry(&rig), VALID | GENERATION_ERROR_SEEN | 5);
}

#[test]
fn without_extended_psns_only_24_bits_count() {
    let mut rig = rig_with(FLOWS, VALID);
    rig.set(RCV_CTRL, (), EVERYTHING & !EXTENDED_PSN);
    assert_eq!(outcome(&mut rig, &in_flow(1 << 24, 0).frame()), (Some((EXPECTED, 0)), true));
}

#[test]
fn a_damaged_packet_reaches_neither_its_buffer_nor_its_flow() {
    let mut rig = rig_with(FLOWS, VALID | MAY_SUPPRESS);
    let frame = Frame { pbc: 1 << 23, ..in_flow(0, SUPPRESS).frame() };
    assert_eq!((outcome(&mut rig, &frame), flow_entry(&rig) % 2048), ((Some((EXPECTED, 1 << 63)), false), 0));
}

#[test]
fn a_full_header_queue_lets_suppressed_packets_by_and_the_others_move_their_flow_only_when_posted() {
    for (hold, sequence_after) in [(0, 1), (HOLD_HEADERS, 2)] {
        let mut rig = rig_with(FLOWS | hold, VALID | MAY_SUPPRESS);
        (0..31).for_each(|_| rig.arrive(&Ib::send(CONTEXT, 0).frame()));
        rig.arrive(&in_flow(0, SUPPRESS).frame());
        rig.arrive(&in_flow(1, 0).frame());
        rig.bench.settle();
        assert_eq!(flow_entry(&rig), VALID | MAY_SUPPRESS | 1);
        rig.poll(CONTEXT);
        rig.release(CONTEXT);
        assert_eq!(flow_entry(&rig), VALID | MAY_SUPPRESS | sequence_after);
    }
}

#[test]
fn nothing_is_written_to_a_buffer_once_it_has_been_taken_back() {
    let mut rig = rig_with(0, 0);
    rig.arrive(&in_flow(0, 0).frame());
    rig.give_buffer(FIRST_TID, 0, 0);
    rig.take_writes();
    assert_eq!((rig.fates(), rig.take_writes()), (vec![Some(CONTEXT)], vec![]));
}
