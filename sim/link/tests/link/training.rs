//! Bringing the link up and down.

use hfi1_bus::testbench::seeded;
use hfi1_csr::flags::HostMessages;
use hfi1_csr::reg::*;
use hfi1_wire::LogicalState::{Active, Armed, Down, Init};
use hfi1_wire::{IdleMessage, Line, Signal};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::frames::Frame;
use crate::rig::*;

#[test]
fn a_port_in_loopback_receives_its_own_packets_and_puts_nothing_into_the_cable() {
    const QUICK_LINK_UP: u64 = 0xe2;
    let mut rig = Rig::in_state(Down);
    rig.ask_physical(QUICK_LINK_UP);
    rig.launch(context(0), &Frame::of_blocks(15, 1));
    rig.finish();
    let [packet] = rig.arrivals().try_into().expect("one packet");
    rig.bench.call(|port, bus| port.0.consumed(bus, packet));
    rig.finish();
    assert_eq!(rig.get(DCC_PRF_RX_FLOW_CRTL_CNT), 1, "its credits come back too");
    assert!(rig.signals().is_empty());
}

#[test]
fn each_step_of_training_is_reported_to_the_host_and_to_the_neighbour() {
    let mut rig = Rig::with_firmware();
    rig.load_field(8, 0x1234);
    rig.load_field(9, 0b0111);
    rig.ask_physical(POLLING);
    let [Line::Offering(offer)] = rig.lines()[..] else { panic!("no offer") };
    assert_eq!((offer.guid, offer.fabric_frame, rig.states()), (GUID, 0x1234, (POLLING, 1)));

    rig.receive(Signal::from(Line::Offering(NEIGHBOUR)));
    assert_eq!((rig.states(), rig.messages()), ((VERIFY_CAP, 1), HostMessages::VERIFY_CAP));
    let remote = [DC_DC8051_STS_REMOTE_GUID, DC_DC8051_STS_REMOTE_NODE_TYPE, DC_DC8051_STS_REMOTE_PORT_NO];
    assert_eq!(remote.map(|register| rig.get(register)), [NEIGHBOUR.guid.0, 1, 9]);
    assert_eq!(rig.field(0x10), NEIGHBOUR.fabric_frame.into());

    rig.ask_physical(LINK_UP);
    assert_eq!((rig.lines(), rig.states()), (vec![Line::Accepted], (VERIFY_CAP, 1)));
    rig.receive(Signal::from(Line::Accepted));
    assert_eq!((rig.lines(), rig.states()), (vec![Line::Up], (LINK_UP, 2)));
    assert_eq!([rig.messages(), rig.messages()], [HostMessages::LINK_UP, HostMessages::empty()]);
    assert_eq!(rig.field(9) >> 8, 0x22, "two lanes each way are the most that both ends allow");
    assert_eq!(rig.bench.take_reports(), QUIET);
}

#[test]
fn the_logical_state_moves_forward_one_step_at_a_time() {
    let mut rig = Rig::in_state(Init);
    for (asked, reached) in [(Active, Init), (Armed, Armed), (Init, Armed), (Active, Active), (Down, Active)]
    {
        rig.ask_logical(asked);
        assert_eq!(rig.states(), (LINK_UP, reached as u64));
    }
}

#[test]
fn a_lost_link_is_reported_with_its_reason() {
    for (farewell, code) in [(None, 0xa), (Some(40), 0xb)] {
        let mut rig = Rig::active();
        rig.receive(Signal::from(Line::Quiet(farewell)));
        assert_eq!((rig.states(), rig.messages()), ((OFFLINE, 1), HostMessages::LINK_GOING_DOWN));
        assert_eq!((rig.field(0x16), rig.field(0x14) >> 16), (code, farewell.unwrap_or(0).into()));
    }
}

#[test]
fn a_host_that_takes_its_link_down_tells_the_neighbour_why_and_gets_no_message() {
    let mut rig = Rig::active();
    rig.ask_physical(33 << 8 | OFFLINE);
    assert_eq!((rig.lines(), rig.messages()), (vec![Line::Quiet(Some(33))], HostMessages::empty()));
    rig.ask_physical(DISABLED);
    rig.set(DC_DC8051_CFG_RST, 1);
    assert_eq!(rig.states(), (DISABLED, 1));
}

#[test]
fn polling_on_a_link_that_is_up_is_a_mistake_and_changes_nothing() {
    let mut rig = Rig::active();
    rig.ask_physical(POLLING);
    assert_eq!((rig.states(), rig.bench.backplane.counters.driver_mistakes), ((LINK_UP, 4), 1));
}

#[test]
fn a_frozen_chip_makes_no_offer_until_it_is_unfrozen() {
    let mut rig = Rig::with_firmware();
    rig.bench.backplane.regs.set(CCE_STATUS, (), 0xf);
    rig.ask_physical(POLLING);
    assert_eq!(rig.lines(), []);
    rig.bench.backplane.regs.set(CCE_STATUS, (), 0);
    rig.bench.call(|port, bus| port.0.unfreeze(bus));
    rig.finish();
    assert!(matches!(rig.lines()[..], [Line::Offering(_)]));
}

#[test]
fn idle_messages_are_announced_one_by_one_and_only_after_the_link_up_was_read() {
    let mut rig = Rig::with_firmware();
    rig.train();
    let messages = [IdleMessage::ARMED, IdleMessage::ACTIVE];
    messages.into_iter().for_each(|message| rig.receive(Signal::Idle(message)));
    assert!(!rig.messages().contains(HostMessages::IDLE_MESSAGE));
    for message in messages {
        assert_eq!((rig.messages(), rig.command(6, 0)), (HostMessages::IDLE_MESSAGE, Some(message.0)));
    }
    assert_eq!((rig.messages(), rig.command(6, 0)), (HostMessages::empty(), None));

    rig.command(4, IdleMessage::ARMED.0);
    assert!(matches!(rig.signals().pop(), Some(Signal::Idle(IdleMessage::ARMED))));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn whatever_both_ends_did_the_link_trains_again_from_offline(steps in vec(0..8_usize, 0..30)) {
        let mut rig = Rig::with_firmware();
        let lines = [Line::Quiet(None), Line::Offering(NEIGHBOUR), Line::Accepted, Line::Up];
        for step in steps {
            match lines.get(step) {
                Some(&line) => rig.receive(Signal::from(line)),
                None => rig.ask_physical([POLLING, LINK_UP, OFFLINE, DISABLED][step - lines.len()]),
            }
            let (physical, logical) = rig.states();
            prop_assert_eq!(physical == LINK_UP, logical != Down as u64);
        }
        rig.ask_physical(OFFLINE);
        rig.receive(Signal::from(Line::Quiet(None)));
        rig.bring_up(Active);
        prop_assert_eq!(rig.states(), (LINK_UP, Active as u64));
    }
}

#[test]
fn ends_with_no_width_in_common_fail_to_train() {
    let mut rig = Rig::with_firmware();
    // The neighbour has 1, 2 and 4 lanes.
    rig.load_field(9, 0b0100);
    rig.train();
    assert_eq!((rig.states(), rig.messages()), ((OFFLINE, 1), HostMessages::FAILED_LNI_VERIFY_CAP2));
}
