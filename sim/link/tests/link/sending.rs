//! When a packet may leave, and when its sender hears of it.

use std::collections::VecDeque;

use hfi1_bus::testbench::seeded;
use hfi1_bus::{Departure, Release};
use hfi1_csr::flags::send_counter;
use hfi1_csr::reg::*;
use hfi1_csr::{Instance, Source};
use hfi1_time::Span;
use hfi1_wire::LogicalState::{Active, Armed, Down, Init};
use hfi1_wire::{Line, Signal, Vl};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::frames::Frame;
use crate::rig::*;

const VLS: [u8; 4] = [0, 1, 7, 15];

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn link_credits_are_never_overdrawn_and_never_left_unused_in_any_order_of_return(
        limits in vec((0..12_u32, 4..12_u32), VLS.len()),
        shared in 4..16_u32,
        total in 4..40_u32,
        packets in vec((0..VLS.len(), 1..=4_u32), 1..60),
        returns in vec(any::<Index>(), 60),
    ) {
        let mut rig = Rig::active();
        rig.set(SEND_CM_GLOBAL_CREDIT, u64::from(total) << 32 | 3 << 16 | u64::from(shared));
        VLS.iter().zip(&limits).for_each(|(&vl, &(own, borrowed))| rig.grant(vl, own, borrowed));
        let mut waiting = VLS.map(|_| VecDeque::new());
        for &(lane, blocks) in &packets {
            rig.launch(context(lane), &Frame::of_blocks(VLS[lane], blocks));
            waiting[lane].push_back(blocks);
        }
        let fits = |buffer: &[(usize, u32)]| {
            let used = |lane| buffer.iter().filter(|held| held.0 == lane).map(|held| held.1).sum::<u32>();
            let borrowed = |lane: usize| used(lane).saturating_sub(limits[lane].0);
            (0..4).all(|lane| borrowed(lane) <= limits[lane].1)
                && (0..4).map(borrowed).sum::<u32>() <= shared
                && (0..4).map(used).sum::<u32>() <= total
        };

        let mut buffer = Vec::new();
        for choice in &returns[..packets.len()] {
            for packet in rig.sent() {
                let lane = VLS.iter().position(|&vl| vl == packet.vl().into_bits()).unwrap();
                prop_assert_eq!(waiting[lane].pop_front(), Some(packet.credits()));
                buffer.push((lane, packet.credits()));
                prop_assert!(fits(&buffer), "overdrawn: {buffer:?}");
            }
            for (lane, oldest) in (0..4).filter_map(|lane| Some((lane, *waiting[lane].front()?))) {
                prop_assert!(!fits(&[&buffer[..], &[(lane, oldest)]].concat()), "lane {lane} could send");
            }
            let (lane, blocks) = buffer.swap_remove(choice.index(buffer.len()));
            rig.receive(Signal::credits(Vl::from_bits(VLS[lane]), blocks));
        }
        prop_assert!(buffer.is_empty() && waiting.iter().all(VecDeque::is_empty));
    }
}

/// VL0 has two blocks of credits, both in use, and a packet waits for more.
fn starved() -> Rig {
    let mut rig = Rig::active();
    rig.grant(0, 2, 0);
    (0..2).for_each(|_| rig.launch(context(0), &Frame::of_blocks(0, 2)));
    assert_eq!(rig.sent_vls(), [0]);
    rig
}

#[test]
fn a_starved_vl_holds_up_its_own_senders_only() {
    let mut rig = starved();
    rig.launch(context(0), &Frame::of_blocks(1, 1));
    rig.launch(context(1), &Frame::of_blocks(2, 1));
    assert_eq!(rig.sent_vls(), [2]);
    rig.grant(0, 4, 0);
    assert_eq!(rig.sent_vls(), [0, 1]);
}

#[test]
fn a_reset_of_the_credit_manager_or_of_the_link_forgets_the_credits_in_use() {
    let mut rig = starved();
    rig.bench.write(SEND_CTRL, (), SENDING.with_credit_manager_reset(true));
    assert_eq!((rig.sent_vls(), rig.bench.read(SEND_CTRL, ())), (vec![0], SENDING));

    rig.receive(Signal::from(Line::Quiet(None)));
    rig.bring_up(Active);
    rig.launch(context(0), &Frame::of_blocks(0, 2));
    assert_eq!(rig.sent_vls(), [0]);
}

#[test]
fn a_vl_shows_as_overdrawn_until_the_credits_above_a_lowered_limit_are_back() {
    let mut rig = starved();
    assert_eq!(rig.get(SEND_CM_CREDIT_USED_STATUS), 0);
    rig.grant(0, 1, 0);
    assert_eq!(rig.get(SEND_CM_CREDIT_USED_STATUS), 1 << 48);
    rig.receive(Signal::credits(Vl::default(), 2));
    assert_eq!(rig.get(SEND_CM_CREDIT_USED_STATUS), 0);
}

#[test]
fn packets_on_unsupported_vls_are_dropped_and_counted_even_if_they_were_waiting() {
    let mut rig = starved();
    rig.bench.write(SEND_CTRL, (), SENDING.with_unsupported_vls(0b1111_1101));
    [7, 8, 14, 1, 15].into_iter().for_each(|vl| rig.launch(context(0), &Frame::ib(vl, 64)));
    assert_eq!(rig.sent_vls(), [1, 15]);
    assert_eq!(rig.bench.read(SEND_COUNTER_ARRAY32, send_counter::UNSUP_VL_ERR), 4);
    assert_eq!(rig.departures(), [Departure::Gone; 7]);
}

#[test]
fn data_needs_an_active_port_and_management_needs_a_link() {
    for (state, sent, error) in
        [(Down, &[][..], 0), (Init, &[15], 32), (Armed, &[15], 32), (Active, &[0, 15], 0)]
    {
        let mut rig = Rig::in_state(state);
        [0, 15].into_iter().for_each(|vl| rig.launch(context(vl.into()), &Frame::ib(vl, 64)));
        assert_eq!((&rig.sent_vls()[..], rig.get(SEND_EGRESS_ERR_STATUS)), (sent, error), "{state}");
    }
}

#[test]
fn occupancy_counts_a_senders_packets_until_they_have_left_or_are_withdrawn() {
    let mut rig = Rig::active();
    let occupancy = |rig: &Rig| {
        let context = Instance::wrapping(3);
        let engine = Instance::wrapping(4);
        (
            rig.bench.read(SEND_EGRESS_CTXT_STATUS, context),
            rig.bench.read(SEND_EGRESS_SEND_DMA_STATUS, engine),
        )
    };
    for sender in [context(3), engine(4), engine(4), context(3), engine(4)] {
        rig.launch(sender, &Frame::ib(0, 64));
    }
    assert_eq!(occupancy(&rig), (2, 3));
    rig.bench.call(|port, bus| port.0.withdraw(bus, context(3)));
    assert_eq!(occupancy(&rig), (0, 3));

    // The context's first packet was on the wire already, but only the engine hears of departures.
    assert_eq!((rig.sent().len(), rig.departures().len(), occupancy(&rig)), (4, 3, (0, 0)));
    let counters = &rig.bench.backplane.counters;
    assert_eq!((counters.pio_packets, counters.sdma_packets, counters.tx_dropped), (1, 3, 1));
}

#[test]
fn an_early_release_comes_with_the_first_flit_and_a_late_one_after_the_last_and_the_gap() {
    for (release, at_once) in [(Release::Early, 1), (Release::Late, 0)] {
        let mut rig = Rig::active();
        rig.set(SEND_STATIC_RATE_CONTROL, 30);
        let timing = &rig.bench.world.timing;
        let busy = timing.link_rate.time_for(4096) + timing.core_clock * 100;
        rig.launch_with(context(0), &Frame::ib(0, 4096).with_pbc_bits(70 << 32), release);
        rig.launch(context(1), &Frame::ib(0, 64));

        rig.bench.wait(Span::picos(busy.as_picos() - 1));
        assert_eq!((rig.signals().len(), rig.departures().len()), (1, at_once));
        rig.bench.wait(Span::picos(1));
        assert_eq!((rig.signals().len(), rig.departures().len()), (1, 1 - at_once));
    }
}

#[test]
fn only_a_pbc_that_asks_for_an_interrupt_raises_one() {
    let mut rig = Rig::active();
    for bit in [0, 1] {
        rig.launch(context(0), &Frame::ib(0, 64).with_pbc_bits(bit << 31));
        assert_eq!((rig.sent().len(), rig.bench.take_interrupt(Source::PBC)), (1, bit == 1));
    }
}
