//! Errors, and the ways in which a context stops and starts again.

use hfi1_bus::Departure;
use hfi1_bus::testbench::seeded;
use hfi1_csr::reg::*;
use hfi1_csr::{Instance, SendContext, Source};
use hfi1_time::Span;
use proptest::prelude::*;

use crate::rig::*;

/// Fills `bytes` at `offset`. As a PBC, they announce two blocks.
fn scribble(rig: &mut Rig, offset: usize, sop: bool, bytes: usize) {
    rig.store(&Store { offset, sop, data: image(32, 0, 0)[..bytes].to_vec() });
}

/// The context has halted with just this error bit, has said so, and works again after a restart.
#[track_caller]
fn assert_halted(mut rig: Rig, bit: u32) {
    assert_eq!((rig.get(SEND_CTXT_STATUS), rig.get(SEND_CTXT_ERR_STATUS)), (1, 1 << bit));
    assert_eq!(rig.settled_word(), HALTED | BY_ERROR);
    assert!(rig.bench.take_interrupt(Source::wrapping(32 + 157)));
    assert_eq!(rig.bench.backplane.counters.driver_mistakes, 1);
    assert!(rig.queued().is_empty());

    rig.restart();
    assert_eq!((rig.get(SEND_CTXT_STATUS), rig.get(SEND_CTXT_ERR_STATUS)), (0, 0));
    rig.send(2, 0);
}

#[test]
fn each_wrong_store_halts_with_its_own_bit() {
    let cases: [(&[_], _); _] = [
        (&[(0, false, 64)], 0),
        (&[(0, true, 64), (64, true, 64)], 0),
        (&[(0, true, 8), (8, false, 8)], 0),
        (&[(60, true, 8)], 2),
        (&[(0, true, 64), (64, false, 64), (0, true, 8)], 3),
        (&[(3 * 64, false, 8)], 4),
    ];
    for (stores, bit) in cases {
        let mut rig = Rig::new(3, 1);
        stores.iter().for_each(|&(offset, sop, bytes)| scribble(&mut rig, offset, sop, bytes));
        assert_halted(rig, bit);
    }
}

#[test]
fn a_refused_packet_halts_and_takes_those_behind_it_along() {
    let mut rig = Rig::new(3, 1);
    (0..3).for_each(|tag| rig.write(&image(16, 0, tag)));
    rig.bench.settle();
    rig.depart(Departure::Refused);
    assert_halted(rig, 1);
}

#[test]
fn without_init_a_ring_goes_on_where_it_was() {
    let mut rig = Rig::new(3, 1);
    rig.send(2, 0);
    rig.enable(false);
    rig.enable(true);
    rig.send(3, 0);
    assert_eq!(rig.settled_word(), 5 | BY_THRESHOLD);
}

#[test]
fn only_init_clears_a_halt() {
    let mut rig = Rig::new(3, 1);
    scribble(&mut rig, 60, true, 8);
    rig.set(SEND_CTXT_ERR_CLEAR, u64::MAX);
    rig.enable(false);
    rig.enable(true);
    rig.write(&image(16, 0, 0));
    rig.force();
    assert_eq!((rig.settled_word(), rig.queued().len()), (HALTED | BY_FORCE, 0));
}

#[test]
fn a_store_to_a_context_that_is_off_or_absent_is_a_pio_error() {
    for number in [5_u64, 160, 255] {
        let mut rig = Rig::new(3, 1);
        rig.bench.write(SEND_PIO_ERR_MASK, (), 1);
        rig.bench.call(|unit, bus| unit.pio.store(bus, number << 16, &[0; 8]));
        assert_eq!(rig.bench.read(SEND_PIO_ERR_STATUS, ()), 1);
        assert!(rig.bench.take_interrupt(Source::wrapping(4)));
    }
}

#[test]
fn a_ring_that_the_memory_cannot_hold_is_reported_and_takes_no_store() {
    for (base, depth) in [(0, 0), (0, 1025), (16_383, 2)] {
        let mut rig = Rig::new(3, 1);
        rig.open(0, base, depth);
        assert!(rig.bench.take_reports().concat().contains("SEND_CTXT_CTRL[0]"));
        scribble(&mut rig, 0, true, 8);
        assert_eq!(rig.get(SEND_CTXT_ERR_STATUS), 1 << 4);
    }
}

#[test]
fn a_freeze_halts_without_an_error_until_all_contexts_are_initialised() {
    let mut rig = Rig::new(3, 1);
    rig.write(&image(16, 0, 0));
    rig.bench.call(|unit, bus| unit.pio.freeze(bus));
    assert_eq!((rig.get(SEND_CTXT_STATUS), rig.get(SEND_CTXT_ERR_STATUS), rig.queued().len()), (1, 0, 0));
    assert_eq!(rig.bench.backplane.counters.tx_dropped, 1);

    rig.bench.write(SEND_PIO_INIT_CTXT, (), 1.into());
    assert_eq!(rig.get(SEND_CTXT_STATUS), 0);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_stopped_context_is_silent_then_as_new_and_leaves_its_neighbour_alone(
        depth in 6..20_usize,
        sent_before in 0..25,
        stores_made in 0..=16_usize,
        nanos in 0..600_u64,
        by_error: bool,
    ) {
        let mut rig = Rig::new(depth, 1);
        let stopped = rig.context;
        let neighbour = SendContext::wrapping(156);
        (0..sent_before).for_each(|_| rig.send(1, 0));
        rig.write(&image(20, 0, 1));
        let stores = rig.reserve(&image(32, 0, 2), 8, 0);
        stores[..stores_made].iter().for_each(|store| rig.store(store));
        rig.open(neighbour.index(), 3000 + depth, 2);
        rig.write(&image(30, 0, 3));
        rig.force();
        rig.bench.wait(Span::nanos(nanos));

        rig.context = stopped;
        if by_error { scribble(&mut rig, depth * 64, false, 8) } else { rig.enable(false) }
        stores[stores_made..].iter().for_each(|store| rig.store(store));
        rig.write(&image(16, 0, 4));
        prop_assert!(rig.queued().is_empty());

        rig.restart();
        rig.force();
        prop_assert_eq!(rig.settled_word(), BY_FORCE);
        rig.send(depth, 0);
        prop_assert_eq!(rig.settled_word(), depth as u64 | BY_THRESHOLD);

        rig.context = neighbour;
        prop_assert_eq!((rig.word(), rig.drain()), (BY_FORCE, vec![image(30, 0, 3)]));
    }
}

#[test]
fn a_packet_that_is_whole_together_with_a_refused_one_is_not_launched() {
    let mut rig = Rig::new(18, 1);
    let stores = [0, 1].map(|tag| rig.reserve(&image(16, 0, tag), 64, 0)).into_iter().flatten();
    stores.rev().for_each(|store| rig.store(&store));
    let scheduler = &rig.bench.world.scheduler;
    let first_launch = scheduler.next_due().expect("a launch") - scheduler.now();
    assert_eq!(rig.queued_after(first_launch).len(), 1);
    rig.depart(Departure::Refused);
    assert!(rig.queued().is_empty());
}

#[test]
fn writing_the_control_register_again_does_not_disturb_a_running_context() {
    let mut rig = Rig::new(18, 1);
    rig.write(&image(16, 0, 0));
    rig.enable(true);
    assert_eq!(rig.drain(), [image(16, 0, 0)]);
}
