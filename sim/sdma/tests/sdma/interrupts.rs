//! How the driver learns of completions.

use hfi1_bus::testbench::{HostAccess, seeded};
use hfi1_csr::reg::*;
use hfi1_csr::{BusAddr, Instance, Vector};
use hfi1_time::Span;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::rig::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_burst_ends_with_an_interrupt_that_finds_the_head_at_the_tail(
        idle_clocks in 1..2000_u64,
        bursts in vec(vec(0..1500_u64, 1..20), 1..5),
    ) {
        let mut rig = Rig::running(64);
        rig.set(SEND_DMA_RELOAD_CNT, idle_clocks);
        for gaps in bursts {
            for nanos in gaps {
                rig.bench.wait(Span::nanos(nanos));
                rig.raised(IDLE_SOURCE);
                rig.post(HEAD_TO_HOST);
            }
            let interrupted = (0..500).any(|_| {
                rig.depart_after(Span::nanos(20));
                rig.raised(IDLE_SOURCE)
            });
            prop_assert!(interrupted);
            prop_assert_eq!([rig.head(), rig.bench.host.word(HEAD_WORD) as usize], [rig.filled % 64; 2]);
        }
    }
}

#[test]
fn the_idle_interrupt_waits_for_the_reload_count_and_comes_once() {
    let mut rig = Rig::running(64);
    rig.set(SEND_DMA_RELOAD_CNT, 805_000);
    rig.post(0);
    for (micros, raised) in [(1000, false), (2, true), (5000, false)] {
        rig.bench.wait(Span::micros(micros));
        assert_eq!(rig.raised(IDLE_SOURCE), raised);
    }
}

#[test]
fn a_halt_cancels_the_idle_interrupt() {
    let mut rig = Rig::running(64);
    rig.set(SEND_DMA_RELOAD_CNT, 805_000);
    rig.post(0);
    assert_eq!(rig.queued_after(Span::micros(10)), 1);
    rig.set(SEND_DMA_CTRL, HALT | INTERRUPTS);
    rig.bench.settle();
    assert!(!rig.raised(IDLE_SOURCE));
}

#[test]
fn without_an_idle_count_only_a_descriptor_that_asks_interrupts_and_the_head_is_written_first() {
    let mut rig = Rig::running(64);
    rig.set(SEND_DMA_RELOAD_CNT, 0);
    rig.send(1);
    assert_eq!(rig.bench.host.log, []);

    rig.post(INTERRUPT | HEAD_TO_HOST);
    rig.drain();
    let interrupt = HostAccess::Interrupt(Vector::wrapping(DESCRIPTOR_SOURCE + ENGINE));
    assert_eq!(rig.bench.host.log, [HostAccess::Write(BusAddr(HEAD_WORD as u64), 8), interrupt]);
    assert_eq!(rig.bench.host.word(HEAD_WORD), 2);
}

#[test]
fn the_progress_interrupt_comes_once_when_the_count_of_descriptors_runs_out() {
    let mut rig = Rig::running(64);
    for count in [4, 5, 6] {
        rig.set(SEND_DMA_DESC_CNT, count);
        for (left, raised) in [(count - 3, false), (0, true), (0, false)] {
            let descriptors = rig.scatter(&image(16, 0), &[20, 40]);
            rig.submit(&descriptors);
            rig.drain();
            assert_eq!((rig.get(SEND_DMA_DESC_CNT), rig.raised(PROGRESS_SOURCE)), (left, raised));
        }
    }
}

#[test]
fn any_descriptor_of_a_packet_can_ask_for_an_interrupt_and_each_is_counted() {
    let mut rig = Rig::running(64);
    for asking in 0..3 {
        let mut descriptors = rig.scatter(&image(16, 0), &[20, 40]);
        descriptors[asking] |= INTERRUPT;
        rig.submit(&descriptors);
        rig.drain();
        assert!(rig.raised(DESCRIPTOR_SOURCE));
    }
    assert_eq!(rig.bench.backplane.counters.sdma_descriptors, 9);
}

#[test]
fn one_control_bit_gates_all_three() {
    for (control, raised) in [(ENABLE, false), (ENABLE | INTERRUPTS, true)] {
        let mut rig = Rig::running(64);
        rig.set(SEND_DMA_CTRL, control);
        rig.set(SEND_DMA_DESC_CNT, 1);
        rig.post(INTERRUPT);
        rig.drain();
        assert_eq!(
            [DESCRIPTOR_SOURCE, PROGRESS_SOURCE, IDLE_SOURCE].map(|kind| rig.raised(kind)),
            [raised; 3]
        );
    }
}
