//! A guest and a neighbour that do anything at all.

use hfi1_bus::testbench::seeded;
use hfi1_csr::reg::*;
use hfi1_csr::{Block, Location, RegisterInfo};
use hfi1_time::Span;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::frames::*;
use crate::rig::*;

/// The first few instances of any receive register, which for the RcvArray means those of contexts 0 and 1.
fn location() -> impl Strategy<Value = Location> {
    let rows: Vec<_> = RegisterInfo::all().iter().filter(|info| info.block == Block::Rxe).collect();
    let any_row = (select(rows), any::<Index>()).prop_map(|(info, index)| {
        let instance = index.index(info.count.min(if info.stride == 8 { 40 } else { 2 }));
        Location::decode(info.offset + instance as u64 * info.stride).expect("a register")
    });
    prop_oneof![4 => any_row, 1 => (0..2_usize).prop_map(|context| RCV_CTXT_CTRL.at(id(context)))]
}

/// Mostly sound packets with a few bits flipped, or nothing would get past the first check.
fn frame() -> impl Strategy<Value = Frame> {
    let bytes = prop_oneof![4 => 0..40_usize, 1 => 0..4079_usize].prop_map(|dwords| dwords * 4);
    let sound = prop_oneof![
        (0..2_usize, bytes.clone()).prop_map(|(context, bytes)| Ib::send(context, bytes).frame()),
        (0..2_usize, any::<u32>(), bytes).prop_map(|(to, flags, bytes)| Ib::kdeth(
            to,
            flags & 0x3c03_80ff,
            bytes
        )
        .frame()),
        any::<u8>().prop_map(|l4| bypass(0, l4, 0, 0)),
    ];
    let flipped = (sound, vec(any::<Index>(), 0..3)).prop_map(|(mut frame, flips)| {
        let bits = frame.header.len() * 8;
        flips.iter().map(|flip| flip.index(bits)).for_each(|bit| frame.header[bit / 8] ^= 1 << (bit % 8));
        frame
    });
    let noise = (any::<u64>(), vec(any::<[u8; 4]>(), 0..30)).prop_map(|(pbc, dwords)| Frame {
        pbc,
        header: dwords.concat(),
        payload: vec![],
    });
    prop_oneof![8 => flipped, 1 => noise]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_abuse_panics_hangs_or_keeps_a_packet_from_being_counted_and_given_back(
        control: u64,
        rounds in vec((location(), prop_oneof![0..0x800_u64, any::<u64>()], vec(frame(), 0..6), 0..500_u64), 0..50),
    ) {
        let mut rig = Rig::new(control);
        (0..2).for_each(|context| (8..16).for_each(|at| rig.give_buffer(first_entry(context) + at, TID_MEMORY, 3)));
        let mut arrived = 0;
        for (location, raw, frames, nanos) in rounds {
            rig.bench.call(|unit, bus| {
                let write = bus.regs.host_write(location, raw, u64::MAX);
                unit.receiver.written(bus, &write);
            });
            frames.iter().for_each(|frame| rig.arrive(frame));
            arrived += frames.len();
            rig.bench.wait(Span::nanos(nanos));
        }
        rig.set(RCV_CTRL, (), 0);
        prop_assert_eq!((rig.fates().len(), rig.bench.world.scheduler.next_due()), (arrived, None));
        prop_assert_eq!(rig.counted(), arrived);
    }
}

#[test]
fn a_storm_of_enables_and_head_writes_queues_no_extra_timers() {
    let mut rig = Rig::new(INTERRUPT);
    for _ in 0..10_000 {
        rig.set(RCV_CTXT_CTRL, id(1), 0);
        rig.set(RCV_CTXT_CTRL, id(1), ENABLE | INTERRUPT);
        rig.set(RCV_HDR_HEAD, id(1), 32);
    }
    rig.bench.settle();
    assert_eq!(rig.bench.unit.wakes, 1);
}

#[test]
fn a_queue_in_unmapped_memory_is_a_counted_fault() {
    let mut rig = Rig::new(0);
    rig.set(RCV_CTXT_CTRL, id(1), 0);
    rig.set(RCV_HDR_ADDR, id(1), u64::MAX - 200);
    rig.set(RCV_CTXT_CTRL, id(1), ENABLE);
    rig.arrive(&Ib::send(1, 0).frame());
    assert_eq!((rig.fates().len(), rig.bench.backplane.counters.dma_faults), (1, 2));
}
