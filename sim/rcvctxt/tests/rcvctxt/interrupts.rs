//! The two receive interrupts.

use hfi1_bus::testbench::{HostAccess, seeded};
use hfi1_csr::reg::*;
use hfi1_csr::{BusAddr, Instance, Source, Vector};
use hfi1_time::Span;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::frames::*;
use crate::rig::*;

const AVAILABLE: usize = 256 + 1;
const URGENT_SOURCE: usize = 416 + 1;

fn coalescing(count: u64, timeout: u64) -> Rig {
    let mut rig = Rig::new(INTERRUPT | DMA_TAIL | HOLD_HEADERS);
    rig.set(RCV_AVAIL_TIME_OUT, id(1), timeout);
    rig.readers[id(1)].interrupt_count = count;
    rig.release(1);
    rig
}

fn post(rig: &mut Rig, packets: usize) {
    (0..packets).for_each(|_| rig.arrive(&Ib::send(1, 0).frame()));
}

/// Whether `source` is pending after so many more nanoseconds. Clears it.
fn raised_after(rig: &mut Rig, nanos: u64, source: usize) -> bool {
    rig.bench.wait(Span::nanos(nanos));
    rig.bench.take_interrupt(Source::wrapping(source))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_reader_that_wakes_only_by_interrupt_gets_every_header(
        count in 0..20_u64,
        timeout in 0..12_u64,
        budget in 1..20_usize,
        bursts in vec((0..20_usize, 0..1000_u64), 1..20),
    ) {
        let mut rig = coalescing(count, timeout);
        let sent: usize = bursts.iter().map(|burst| burst.0).sum();
        for (packets, nanos) in bursts.into_iter().chain(vec![(0, 2000); sent]) {
            post(&mut rig, packets);
            if raised_after(&mut rig, nanos, AVAILABLE) {
                let found = std::iter::from_fn(|| rig.poll(1)).take(budget).count();
                prop_assert_ne!(found, 0, "an interrupt came before its header");
                rig.release(1);
            }
        }
        prop_assert_eq!(rig.readers[id(1)].read, sent);
    }
}

#[test]
fn the_interrupt_follows_payload_header_rhf_and_tail() {
    let mut rig = coalescing(1, 255);
    rig.arrive(&Ib::send(1, 4).frame());
    rig.bench.settle();
    let writes = [(buffer(1, 0), 4), (queue(1) + 100, 20), (queue(1) + 120, 8), (tail_word(1), 8)];
    assert_eq!(
        rig.bench.host.log[..4],
        writes.map(|(address, bytes)| HostAccess::Write(BusAddr(address as u64), bytes))
    );
    assert_eq!(rig.bench.host.log[4..], [HostAccess::Interrupt(Vector::wrapping(AVAILABLE))]);
}

#[test]
fn the_count_fires_at_once_and_then_starts_again() {
    let mut rig = coalescing(4, 255);
    for (packets, raised) in [(3, false), (1, true), (3, false), (1, true)] {
        post(&mut rig, packets);
        assert_eq!(raised_after(&mut rig, 1000, AVAILABLE), raised);
    }
    assert!(!raised_after(&mut rig, 100_000, AVAILABLE));
}

#[test]
fn the_timeout_runs_from_the_first_header() {
    // 100 units are 7949 ns, and a header takes a little over 250 ns to reach the host.
    let mut rig = coalescing(16, 100);
    for (nanos, raised) in [(4000, false), (4150, false), (100, true)] {
        post(&mut rig, 1);
        assert_eq!(raised_after(&mut rig, nanos, AVAILABLE), raised);
    }
}

#[test]
fn a_head_write_restarts_the_count_and_the_timeout_for_the_headers_that_it_leaves() {
    for (read, raised) in [(3, true), (4, false)] {
        let mut rig = coalescing(4, 100);
        for (packets, read) in [(3, 0), (1, read)] {
            post(&mut rig, packets);
            assert!(!raised_after(&mut rig, 7000, AVAILABLE));
            (0..read).for_each(|_| drop(rig.poll(1)));
            rig.release(1);
        }
        assert_eq!([7900, 100].map(|nanos| raised_after(&mut rig, nanos, AVAILABLE)), [false, raised]);
    }
}

#[test]
fn headers_posted_with_the_interrupt_off_raise_it_only_once_it_is_on() {
    let mut rig = Rig::new(0);
    post(&mut rig, 1);
    assert!(!raised_after(&mut rig, 100_000, AVAILABLE));
    rig.set(RCV_CTXT_CTRL, id(1), ENABLE | INTERRUPT);
    assert!(raised_after(&mut rig, 100_000, AVAILABLE));
}

#[test]
fn writing_the_control_register_again_does_not_restart_the_count() {
    let mut rig = coalescing(2, 255);
    for raised in [false, true] {
        let control = rig.get(RCV_CTXT_CTRL, 1) as u64;
        rig.set(RCV_CTXT_CTRL, id(1), control);
        post(&mut rig, 1);
        assert_eq!(raised_after(&mut rig, 5000, AVAILABLE), raised);
    }
}

#[test]
fn no_timeout_survives_a_disable() {
    let mut rig = coalescing(16, 100);
    post(&mut rig, 1);
    rig.bench.wait(Span::micros(1));
    rig.set(RCV_CTXT_CTRL, id(1), INTERRUPT);
    assert!(!raised_after(&mut rig, 100_000, AVAILABLE));
}

#[test]
fn a_kdeth_packet_can_ask_for_the_urgent_interrupt_whatever_the_context_says() {
    let mut rig = Rig::new(0);
    for flags in [0, URGENT] {
        rig.arrive(&Ib::kdeth(1, flags, 0).frame());
        assert_eq!(
            [0, 1000].map(|nanos| raised_after(&mut rig, nanos, URGENT_SOURCE)),
            [false, flags == URGENT]
        );
    }
}
