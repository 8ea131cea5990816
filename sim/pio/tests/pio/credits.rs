//! Credit return.

use std::sync::mpsc::channel;

use hfi1_bus::testbench::{HostAccess, seeded};
use hfi1_bus::{Departure, Release, Tracer};
use hfi1_csr::reg::*;
use hfi1_csr::{BusAddr, Instance, Source, Vector};
use hfi1_time::{Span, Time};
use hfi1_trace::{Event, EventKind, Node};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::rig::*;

#[derive(Clone, Debug)]
enum Step {
    Write { blocks: usize, asks: bool },
    Depart,
    Force,
    Threshold(u64),
    Wait(u64),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (1..160_usize, prop::bool::weighted(0.2)).prop_map(|(blocks, asks)| Step::Write { blocks, asks }),
        6 => Just(Step::Depart),
        1 => Just(Step::Force),
        1 => prop_oneof![0..3_u64, 0..300_u64].prop_map(Step::Threshold),
        4 => (0..2000_u64).prop_map(Step::Wait),
    ]
}

/// The accounts of one context in blocks, without wrapping.
#[derive(Default)]
struct Ledger {
    threshold: u64,
    written: u64,
    freed: u64,
    reported: u64,
    /// What the credit word may say from now on, in order.
    to_come: Vec<u64>,
}

impl Ledger {
    fn report(&mut self, asked: bool) {
        if asked || self.threshold != 0 && self.freed - self.reported >= self.threshold {
            self.reported = self.freed;
            self.to_come.push(self.freed % 2048);
        }
    }

    fn play(&mut self, rig: &mut Rig, step: &Step) {
        match *step {
            Step::Write { blocks, asks } => {
                let blocks = blocks.min(rig.credits());
                if blocks != 0 {
                    rig.write(&image(blocks * 16 - blocks % 15, if asks { RETURN_CREDITS } else { 0 }, 0));
                    self.written += blocks as u64;
                }
            }
            Step::Depart => {
                if let Some(image) = rig.depart(Departure::Gone) {
                    self.freed += image.len().div_ceil(64) as u64;
                    self.report(image[3] & 2 != 0);
                }
            }
            Step::Force => {
                rig.force();
                self.report(true);
            }
            Step::Threshold(threshold) => {
                rig.set(SEND_CTXT_CREDIT_CTRL, threshold);
                self.threshold = threshold;
                self.report(false);
            }
            Step::Wait(nanos) => rig.bench.wait(Span::nanos(nanos)),
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn credits_follow_departures_and_the_word_never_steps_back(
        depth in prop_oneof![1..40_usize, 1..=1024_usize],
        steps in vec(step(), 0..300),
    ) {
        let mut rig = Rig::new(depth, 1);
        let mut ledger = Ledger { threshold: 1, to_come: vec![0], ..Ledger::default() };
        for step in &steps {
            ledger.play(&mut rig, step);
            prop_assert!((ledger.freed..=ledger.freed + depth as u64).contains(&ledger.written));
            prop_assert_eq!(rig.get(SEND_CTXT_CREDIT_STATUS), ((ledger.freed % 2048) << 32) | (ledger.reported % 2048));
            let passed = ledger.to_come.iter().position(|&count| count == rig.word() & COUNTER);
            ledger.to_come.drain(..passed.expect("a count that was reported and not yet overtaken"));
        }
        prop_assert_eq!(rig.settled_word() & COUNTER, ledger.reported % 2048);

        rig.drain();
        rig.force();
        prop_assert_eq!(rig.settled_word(), (ledger.written % 2048) | BY_FORCE);
        prop_assert_eq!(rig.bench.take_reports(), [""; 0]);
    }
}

#[test]
fn the_word_says_why_it_was_written() {
    let mut rig = Rig::new(18, 4);
    rig.send(3, 0);
    assert_eq!(rig.settled_word(), 0);
    rig.send(1, 0);
    assert_eq!(rig.settled_word(), 4 | BY_THRESHOLD);
    rig.send(1, RETURN_CREDITS);
    assert_eq!(rig.settled_word(), 5 | BY_PBC);
    rig.send(1, 0);
    rig.force();
    assert_eq!(rig.settled_word(), 6 | BY_FORCE);
}

#[test]
fn the_counter_wraps_at_11_bits() {
    let mut rig = Rig::new(1024, 1);
    (0..9).for_each(|_| rig.send(250, 0));
    assert_eq!(rig.settled_word(), 202 | BY_THRESHOLD);
    rig.send(1, 0);
    assert_eq!(rig.bench.backplane.counters.credit_counter_wraps, 1);
}

#[test]
fn eight_contexts_share_a_cache_line() {
    let mut rig = Rig::new(1, 0);
    for (context, address) in [(0, 0x1c0), (7, 0x1f8), (8, 0x1c0), (143, 0x1f8), (156, 0x1e0)] {
        rig.open(context, context, 1);
        rig.set(SEND_CTXT_CREDIT_RETURN_ADDR, 0x1ff);
        rig.force();
        rig.bench.settle();
        assert_eq!(std::mem::take(&mut rig.bench.host.log), [HostAccess::Write(BusAddr(address), 8)]);
    }
}

#[test]
fn every_force_writes_and_then_interrupts_although_nothing_has_changed() {
    let mut rig = Rig::new(18, CREDIT_INTERRUPT);
    let word = BusAddr(CREDIT_LINE as u64 + 40);
    let vector = Vector::wrapping(576 + 157);
    for _ in 0..3 {
        rig.force();
        assert_eq!(rig.bench.host.log, [], "the write takes time");
        rig.bench.settle();
        assert_eq!(
            std::mem::take(&mut rig.bench.host.log),
            [HostAccess::Write(word, 8), HostAccess::Interrupt(vector)]
        );
        assert!(rig.bench.take_interrupt(Source::wrapping(576 + 157)));
    }
}

#[test]
fn only_a_rising_edge_forces() {
    let mut rig = Rig::new(18, 0);
    for value in [1, 1, 0, 0] {
        rig.set(SEND_CTXT_CREDIT_FORCE, value);
        rig.bench.settle();
    }
    assert_eq!(rig.bench.backplane.counters.credit_returns, 1);
}

#[test]
fn a_return_interrupts_only_while_that_is_asked_for() {
    let mut rig = Rig::new(18, 1);
    for wanted in [false, true, false] {
        rig.set(SEND_CTXT_CREDIT_CTRL, if wanted { 1 | CREDIT_INTERRUPT } else { 1 });
        rig.send(1, 0);
        rig.bench.settle();
        assert_eq!(rig.bench.take_interrupt(Source::send_credit(rig.context)), wanted);
    }
}

#[test]
fn early_return_asks_the_port_for_an_early_release() {
    for (control, release) in [(0, Release::Late), (EARLY_RETURN, Release::Early)] {
        let mut rig = Rig::new(18, control);
        rig.write(&image(16, 0, 0));
        assert_eq!(rig.queued()[0].1, release);
    }
}

#[test]
fn no_word_is_written_after_a_disable() {
    let mut rig = Rig::new(18, 1);
    rig.send(1, 0);
    rig.enable(false);
    rig.force();
    rig.bench.settle();
    assert_eq!(rig.bench.host.log, []);
}

#[test]
fn a_force_is_not_taken_for_one_that_a_disable_has_cancelled() {
    let mut rig = Rig::new(18, 1);
    rig.force();
    rig.enable(false);
    rig.enable(true);
    rig.force();
    assert_eq!(rig.settled_word(), BY_FORCE);
}

#[test]
fn a_force_at_the_moment_when_the_same_word_has_arrived_writes_it_again() {
    let mut rig = Rig::new(18, 0);
    for returns in 1..=2 {
        rig.force();
        let scheduler = &rig.bench.world.scheduler;
        rig.bench.wait(scheduler.next_due().expect("a write on its way") - scheduler.now());
        assert_eq!(rig.bench.backplane.counters.credit_returns, returns);
    }
}

#[test]
fn the_trace_has_the_blocks_of_each_return_and_each_switch_of_the_interrupt() {
    let mut rig = Rig::new(18, 1);
    let (sink, events) = channel();
    let kinds = [EventKind::Hfi1Piofree, EventKind::Hfi1Wantpiointr].into_iter().collect();
    rig.bench.world.tracer = Tracer::new(kinds, move |_: Time, _: Node, event: &Event| match *event {
        Event::PioFree(_, blocks) => sink.send(("freed", blocks)).unwrap(),
        Event::WantPioInterrupt(_, control) => sink.send(("wanted", control.interrupt().into())).unwrap(),
        _ => unreachable!(),
    });
    [CREDIT_INTERRUPT | 1, CREDIT_INTERRUPT | 2, 2, 1]
        .into_iter()
        .for_each(|control| rig.set(SEND_CTXT_CREDIT_CTRL, control));
    [3, 2].into_iter().for_each(|blocks| rig.send(blocks, 0));
    rig.bench.settle();
    assert_eq!(Vec::from_iter(events.try_iter()), [("wanted", 1), ("wanted", 0), ("freed", 3), ("freed", 2)]);
}

#[test]
fn a_word_in_unmapped_memory_is_a_counted_fault() {
    let mut rig = Rig::new(18, 1);
    rig.set(SEND_CTXT_CREDIT_RETURN_ADDR, 1 << 40);
    rig.send(1, 0);
    rig.bench.settle();
    assert_eq!(rig.bench.backplane.counters.dma_faults, 1);
}
