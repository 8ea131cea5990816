//! The switch's agents, as a manager on its first port finds them. Offsets are those of opa-fm's structures.

use hfi1_bus::testbench::seeded;
use hfi1_time::Span;
use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{IdleMessage, Lid, Line, Signal};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::rig::*;

const RETURN_PATH: usize = 80;

fn take_over(rig: &mut Rig) {
    let info = rig.get(0x12, 0);
    rig.set(0x12, 0, &info);
}

/// The physical and logical state of the switch's port `number`.
fn state(rig: &mut Rig, number: u32) -> u8 {
    rig.get(0x87, ONE | number)[3]
}

#[test]
fn the_switch_names_itself_and_shows_every_port() {
    let mut rig = Rig::new(false, 2);
    let node = rig.get(0x11, 0);
    assert_eq!([node[2], node[3], node[40]], [2, 48, 1]);
    assert!(rig.get(0x10, 0).starts_with(b"OmniPth00117501ff000001\0"));
    let states: Vec<u8> = rig.get(0x87, 49 * ONE).chunks(8).map(|port| port[3]).collect();
    assert_eq!(states, [&[0x54, 0x52, 0x52, 0x21, 0x21][..], &[0x91; 44]].concat());
    assert_eq!(rig.get(0x8a, 7 * ONE).len(), 7 * 136);
}

#[test]
fn a_directed_request_and_its_reply_pass_through_with_their_pointers() {
    let mut rig = Rig::new(false, PORTS);
    let (header, route) = directed(method::GET, 0x11, 0, &[1, 3]);
    rig.send_mad(0, Envelope::DIRECTED, header, &route);
    let Mad { header, mut body, .. } = rig.mads(2).pop().unwrap();
    assert_eq!((header.hops, body[RETURN_PATH + 1]), ([2, 2], 1));

    body[RETURN_PATH + 2] = 1;
    let reply = MadHeader { method: method::GET_RESPONSE, status: MadHeader::RETURNING, ..header };
    rig.send_mad(2, Envelope { pkey: 0x7fff, ..Envelope::DIRECTED }, reply, &body);
    let back = rig.mads(0).pop().unwrap();
    assert_eq!((back.header, back.envelope.pkey), (MadHeader { hops: [1, 2], ..reply }, 0x7fff));

    for path in [&[1, 9][..], &[1, 0], &[1, 49], &[1; 64]] {
        let (header, route) = directed(method::GET, 0x11, 0, path);
        rig.send_mad(0, Envelope::DIRECTED, header, &route);
    }
    assert_eq!(rig.network.counters().dropped, 4);
}

#[test]
fn a_route_may_begin_at_the_switchs_lid() {
    let mut rig = Rig::new(false, PORTS);
    rig.edit_port(0, &[(3, 1)]);
    let (header, mut route) = directed(method::GET, 0x11, 0, &[2]);
    route[8..12].copy_from_slice(&u32::from(lid(0)).to_be_bytes());
    let envelope = Envelope { slid: Lid(lid(0).into()), dlid: Lid(1), ..Envelope::DIRECTED };
    rig.send_mad(0, envelope, MadHeader { hops: [0, 1], ..header }, &route);
    let there = rig.mads(1).pop().unwrap();
    assert_eq!((there.envelope, there.header.hops), (Envelope::DIRECTED, [1, 1]));

    let reply = MadHeader { method: method::GET_RESPONSE, status: MadHeader::RETURNING, ..there.header };
    rig.send_mad(1, Envelope::DIRECTED, reply, &there.body);
    let back = rig.mads(0).pop().unwrap();
    assert_eq!((back.envelope, back.header.hops), (envelope.reversed(), [0, 1]));
}

#[test]
fn under_a_manager_a_port_goes_active_only_when_told_and_carries_no_data_before() {
    let mut rig = Rig::active();
    take_over(&mut rig);
    [Line::Quiet(None), Line::Up].into_iter().for_each(|line| rig.line(1, line));
    let ask = |rig: &mut Rig, logical| {
        rig.ask_switch(method::SET, 0x87, ONE | 2, &[0, 0, 0, logical, 0, 0, 0, 0]).0
    };
    assert_eq!([4, 3, 3, 4].map(|logical| ask(&mut rig, logical)), [0x1c, 0, 0, 0x1c]);
    rig.signal(1, Signal::Idle(IdleMessage::ARMED));
    rig.signal(1, Signal::Idle(IdleMessage::ACTIVE));
    rig.send(2, lid(1), 0, 1, 0);
    assert_eq!((state(&mut rig, 2), rig.consume(1).len()), (0x53, 0));

    assert_eq!(ask(&mut rig, 4), 0);
    rig.send(2, lid(1), 0, 1, 0);
    assert_eq!((state(&mut rig, 2), rig.consume(1).len()), (0x54, 1));
    assert!(matches!(
        rig.cables[1].others[..],
        [.., Signal::Idle(IdleMessage::ARMED), Signal::Idle(IdleMessage::ACTIVE)]
    ));
}

#[test]
fn a_disabled_port_does_not_train_until_it_is_enabled() {
    let mut rig = Rig::active();
    rig.edit_port(2, &[(19, 0x30)]);
    rig.line(1, Line::Up);
    assert_eq!((state(&mut rig, 2), rig.counter(2, 24)), (0x31, 1));
    rig.edit_port(2, &[(19, 0x20)]);
    rig.line(1, Line::Up);
    assert_eq!(state(&mut rig, 2), 0x52);
}

#[test]
fn a_change_of_a_link_is_trapped_until_the_manager_represses_that() {
    let mut rig = Rig::active();
    rig.edit_port(0, &[(3, 1), (111, lid(0) as u8)]);
    take_over(&mut rig);
    assert_eq!(rig.get(0x12, 0)[67], 0);
    rig.line(3, Line::Quiet(None));
    rig.wait(Span::millis(40));
    let traps = rig.mads(0);
    assert_eq!(traps.len(), 3);
    let Mad { envelope, header, body } = &traps[0];
    assert_eq!((header.method, body[8 + 5], body[8 + 35]), (method::TRAP, 128, 1));
    rig.send_mad(0, envelope.reversed(), MadHeader { method: method::TRAP_REPRESS, ..*header }, body);
    rig.wait(Span::millis(100));
    assert_eq!((rig.mads(0).len(), rig.get(0x12, 0)[67]), (0, 4));
}

#[test]
fn an_aggregate_is_answered_in_place_up_to_its_first_failure() {
    let mut rig = Rig::new(false, 1);
    let segment = |attribute: u8, quadwords: u8| {
        [&[0, attribute, 0, quadwords, 0, 0, 0, 0][..], &vec![0; 8 * usize::from(quadwords)]].concat()
    };
    let (status, reply) = rig.ask_switch(
        method::GET,
        0x80,
        3,
        &[segment(0x11, 6), segment(0x77, 1), segment(0x11, 6)].concat(),
    );
    assert_eq!((status, reply[8 + 3], reply[56 + 2], reply[72 + 8 + 3]), (0x0c, 48, 0x80, 0));
    assert_eq!(rig.ask_switch(method::GET, 0x80, 1, &segment(0x11, 5)).0, 0x1c);
    assert_eq!(rig.network.counters().not_modelled, 1);
}

#[test]
fn the_counters_agree_with_the_traffic_and_with_a_wait_that_is_still_going_on() {
    let mut rig = Rig::active();
    (0..5).for_each(|serial| rig.send(1, lid(2), 0, 160, serial));
    rig.wait(Span::millis(1));
    let arrived = rig.cables[2].packets.len() as u64;
    assert!(arrived < 5);
    assert_eq!([rig.counter(2, 1), rig.counter(2, 3), rig.counter(3, 0)], [5 * 1280, 5, arrived * 1280]);
    // A flit takes 0.64 ns, and each look 200 µs.
    let (first, second) = (rig.counter(3, 6), rig.counter(3, 6));
    assert_eq!((second - first, first / 100_000, rig.counter(2, 6)), (312_500, 24, 0));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_request_makes_an_agent_panic_or_answer_with_more_than_a_datagram(
        requests in vec((
            select(&[class::SUBNET, class::DIRECTED_SUBNET, class::PERFORMANCE][..]),
            select(&[0x10, 0x12, 0x15, 0x16, 0x18, 0x19, 0x1b, 0x31, 0x32, 0x40, 0x41, 0x42, 0x43, 0x44, 0x80, 0x81, 0x84, 0x87, 0x8a, 0x8d][..]),
            prop_oneof![any::<u32>(), (0..60_u32, 0..4_u32, 0..4_u32, 0..52_u32).prop_map(|(a, b, c, d)| a << 24 | b << 16 | c << 8 | d)],
            any::<bool>(),
            vec(prop_oneof![0..5_u8, any::<u8>()], 0..400),
        ), 1..40),
    ) {
        let mut rig = Rig::active();
        for (class, attribute, modifier, is_set, data) in requests {
            let (header, route) = directed(if is_set { method::SET } else { method::GET }, attribute, modifier, &[1]);
            let prefix = if class == class::DIRECTED_SUBNET { &route[..] } else { &[] };
            let envelope = Envelope { slid: Lid(lid(0).into()), ..Envelope::DIRECTED };
            rig.send_mad(0, envelope, MadHeader { class, ..header }, &[prefix, &data].concat());
            rig.send(1, lid(2), 0, 20, 0);
            prop_assert!(rig.mads(0).iter().all(|reply| reply.body.len() <= 2024));
        }
    }
}
