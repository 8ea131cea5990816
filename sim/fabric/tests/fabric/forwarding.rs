//! From port to port.

use std::collections::{BTreeMap, VecDeque};

use hfi1_bus::testbench::seeded;
use hfi1_time::Span;
use hfi1_wire::{IdleMessage, Line, RECEIVE_BUFFER_BLOCKS as BUFFER, Signal, Vl};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::manager::Agent;
use crate::rig::*;

/// The manager's, three ports', one without a port, a group's and the permissive one.
const SOME_LIDS: &[u16] = &[1, 2, 3, 4, 9, 0xc000, 0xffff];

fn received(rig: &mut Rig) -> [usize; PORTS] {
    rig.settle();
    std::array::from_fn(|port| rig.consume(port).len())
}

/// Port 0 sends to port 1, which returns no credits, until its own run out. Gives the number of packets.
fn congest(rig: &mut Rig) -> u32 {
    let mut sent = 0;
    let returned_before = rig.cables[0].credits;
    while 16 * (sent + 1) <= BUFFER + rig.cables[0].credits - returned_before {
        assert!(16 * sent <= 2 * BUFFER, "the switch never pushed back");
        rig.send(0, lid(1), 0, 16, sent as u8);
        // All of it must be within a manager's head-of-queue lifetime.
        rig.wait(Span::micros(10));
        sent += 1;
    }
    sent
}

#[test]
fn a_slow_receiver_stops_its_sender_but_neither_other_vls_nor_other_ports() {
    let mut rig = Rig::new(false, PORTS);
    let sent = congest(&mut rig);
    assert_eq!(rig.cables[1].packets.len() as u32, sent - BUFFER / 16, "the switch holds a whole buffer");

    rig.send(2, lid(1), 3, 162, 1);
    rig.settle();
    assert_eq!(rig.cables[1].packets.last().map(label), Some((2, 1)));
    rig.send(2, lid(1), 15, 1, 0);
    rig.send(2, lid(3), 0, 1, 0);
    rig.settle();
    assert_eq!([1, 3].map(|port| rig.cables[port].packets.last().map(label)), [Some((2, 0)); 2]);
    assert_eq!(rig.network.counters().dropped, 0);
}

#[test]
fn a_sender_that_overdraws_its_credits_loses_the_excess() {
    let mut rig = Rig::new(false, PORTS);
    congest(&mut rig);
    rig.send(0, lid(2), 0, 1, 0);
    assert_eq!((received(&mut rig)[2], rig.network.counters().dropped), (0, 1));
}

#[test]
fn when_a_receivers_link_is_lost_its_queue_is_dropped_and_its_sender_gets_all_credits_back() {
    let mut rig = Rig::new(false, PORTS);
    let sent = congest(&mut rig);
    rig.line(1, Line::Quiet(None));
    assert_eq!((rig.cables[0].credits, rig.network.counters().dropped), (16 * sent, u64::from(BUFFER / 16)));
    rig.line(1, Line::Up);
    assert_eq!(congest(&mut rig), sent);
}

#[test]
fn packets_from_before_a_senders_link_bounce_arrive_and_earn_it_no_credits() {
    let mut rig = Rig::new(false, PORTS);
    let sent = congest(&mut rig);
    let credits = rig.cables[0].credits;
    [Line::Quiet(None), Line::Up].into_iter().for_each(|line| rig.line(0, line));
    let arrived: usize = (0..4).map(|_| received(&mut rig)[1]).sum();
    assert_eq!((arrived as u32, rig.cables[0].credits), (sent, credits));
}

#[test]
fn multicast_reaches_every_other_port_that_is_up() {
    let mut rig = Rig::new(false, 3);
    rig.send(1, 0xc005, 0, 2, 0);
    assert_eq!(received(&mut rig), [1, 0, 1, 0]);
    assert_eq!((rig.cables[1].credits, rig.network.counters().dropped), (2, 0));
}

#[test]
fn a_stalled_port_loses_its_multicast_copies_and_holds_up_nobody() {
    let mut rig = Rig::new(false, 3);
    for _ in 0..100 {
        rig.send(0, 0xc000, 0, 64, 0);
        rig.settle();
        assert_eq!(rig.consume(1).len(), 1);
    }
    let kept = rig.cables[2].packets.len() as u32 + BUFFER / 64;
    assert_eq!(rig.network.counters().dropped, u64::from(100 - kept));
}

#[test]
fn what_has_no_route_is_counted_and_its_credits_are_returned() {
    let mut rig = Rig::new(false, 2);
    for (dlid, vl) in [(0, 0), (1, 0), (lid(2), 0), (lid(PORTS), 0), (0xbfff, 0), (0xffff, 0), (lid(1), 9)] {
        rig.send(0, dlid, vl, 1, 0);
    }
    rig.send_bytes(0, 0, &[0; 4]);
    assert_eq!(received(&mut rig), [0; PORTS]);
    assert_eq!((rig.cables[0].credits, rig.network.counters().dropped), (8, 8));
}

#[test]
fn the_switch_follows_an_hfi_through_training_and_echoes_its_idle_messages() {
    let mut rig = Rig::new(false, 0);
    rig.signal(2, Signal::from(Line::Accepted));
    rig.signal(2, Signal::from(Line::Up));
    rig.signal(2, Signal::Idle(IdleMessage::ARMED));
    rig.line(2, Line::Quiet(Some(7)));
    let heard = &rig.cables[2].others[..];
    let [Signal::Line(first), Signal::Line(second), Signal::Idle(idle), Signal::Line(last)] = heard else {
        panic!("{heard:?}")
    };
    assert_eq!(
        ([**first, **second, **last], *idle),
        ([Line::Accepted, Line::Up, Line::Quiet(None)], IdleMessage::ARMED)
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn senders_that_keep_to_their_credits_lose_nothing_and_each_flow_keeps_its_order(
        steps in vec((0..PORTS, 0..2_usize, select(&[0, 3, 15][..]), 1..160_u32, 0..40_usize), 1..250),
    ) {
        let mut rig = Rig::new(false, PORTS);
        let mut flows = BTreeMap::<_, VecDeque<u8>>::new();
        let mut spent = [0; PORTS];
        let consume = |rig: &mut Rig, flows: &mut BTreeMap<_, VecDeque<u8>>, to: usize| {
            rig.settle();
            let packets = rig.consume(to);
            assert!(packets.iter().map(|packet| packet.credits()).sum::<u32>() <= BUFFER, "port {to} overran");
            for packet in &packets {
                let (from, serial) = label(packet);
                let flow = flows.entry((from, to, packet.vl().into_bits())).or_default();
                assert_eq!(flow.pop_front(), Some(serial));
            }
            packets.len()
        };
        for (serial, (from, to, vl, blocks, reader)) in (0..=u8::MAX).zip(steps) {
            if spent[from] + blocks <= BUFFER + rig.cables[from].credits {
                spent[from] += blocks;
                rig.send(from, lid(to), vl, blocks, serial);
                flows.entry((from, to, vl)).or_default().push_back(serial);
            }
            if reader < PORTS {
                consume(&mut rig, &mut flows, reader);
            }
        }
        while consume(&mut rig, &mut flows, 0) + consume(&mut rig, &mut flows, 1) != 0 {}
        prop_assert!(flows.values().all(VecDeque::is_empty));
        prop_assert_eq!(rig.cables.map(|cable| cable.credits), spent);
    }

    #[test]
    fn after_any_signals_in_any_order_a_retrained_switch_is_as_good_as_new(
        steps in vec((0..12, 0..PORTS, select(SOME_LIDS), 0..16_u8, 1..250_u32), 1..300),
        managed: bool,
    ) {
        let mut rig = Rig::new(managed, PORTS);
        for (kind, port, dlid, vl, blocks) in steps {
            match kind {
                0 => rig.signal(port, Signal::from([Line::Quiet(None), Line::Accepted][blocks as usize % 2])),
                1 => rig.signal(port, Signal::from(Line::Up)),
                2 => rig.signal(port, Signal::credits(Vl::from_bits(vl), blocks)),
                3 => rig.wait(PAUSE),
                _ => rig.send(port, dlid, vl, blocks, 0),
            }
        }
        for line in [Line::Quiet(None), Line::Up] {
            (0..PORTS).for_each(|port| rig.line(port, line));
        }
        let mut fresh = Rig::new(managed, PORTS);
        for rig in [&mut rig, &mut fresh].into_iter().filter(|_| managed) {
            rig.cables = Default::default();
            (0..2).for_each(|port| Agent::new(port).serve(rig));
        }
        let dropped = rig.network.counters().dropped;
        prop_assert_eq!(congest(&mut rig), congest(&mut fresh));
        prop_assert_eq!(rig.network.counters().dropped, dropped);
    }
}
