//! The built-in manager, against an agent that answers as the driver's does.

use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{IdleMessage, Lid, Line, Signal};

use crate::rig::*;

/// Where the attribute starts in the body of a directed-route datagram.
const DATA: usize = 152;

const IDENTIFY: (u8, u16) = (method::GET, 0x11);
const READ_PORT: (u8, u16) = (method::GET, 0x15);
const SET_TABLES: (u8, u16) = (method::SET, 0x80);
const ARM: (u8, u16) = (method::SET, 0x15);
const READ_STATE: (u8, u16) = (method::GET, 0x87);
const ACTIVATE: (u8, u16) = (method::SET, 0x87);
const ALL_STEPS: [(u8, u16); 6] = [IDENTIFY, READ_PORT, SET_TABLES, ARM, READ_STATE, ACTIVATE];

pub(crate) fn guid(port: usize) -> [u8; 8] {
    (0x0011_7501_0100_0001 + port as u64).to_be_bytes()
}

pub(crate) struct Agent {
    port: usize,
    state: u8,
    lid: [u8; 4],
    subnet_timeout: u8,
    heard_neighbour: bool,
    /// The number of the request that the agent refuses, counted from 0.
    refuses: Option<usize>,
    asked: Vec<(u8, u16)>,
}

impl Agent {
    pub(crate) fn new(port: usize) -> Self {
        Self {
            port,
            state: 2,
            lid: [0; 4],
            subnet_timeout: 0,
            heard_neighbour: true,
            refuses: None,
            asked: Vec::new(),
        }
    }

    fn answer(&mut self, rig: &mut Rig, Mad { envelope, header, mut body }: Mad) {
        let step = (header.method, header.attribute);
        let refused = self.refuses == Some(self.asked.len());
        self.asked.push(step);
        body.resize(body.len().max(DATA + 248), 0);
        let data = &mut body[DATA..];
        match step {
            _ if refused => {}
            IDENTIFY => data[24..32].copy_from_slice(&guid(self.port)),
            READ_PORT => data[19] = self.state,
            SET_TABLES => {
                let unused_levels = [&[0, 0x17, 0, 4, 0, 0, 0, 0, 0][..], &[15; 31]].concat();
                assert!(data.windows(40).any(|segment| segment == unused_levels));
            }
            ARM => {
                self.lid = data[..4].try_into().unwrap();
                self.state = data[19];
                self.subnet_timeout = data[47];
                rig.signal(self.port, Signal::Idle(IdleMessage::ARMED));
            }
            READ_STATE => {
                data[1] = u8::from(self.heard_neighbour) << 4;
                data[3] = self.state;
            }
            ACTIVATE => {
                self.state = data[3];
                rig.signal(self.port, Signal::Idle(IdleMessage::ACTIVE));
            }
            _ => {}
        }
        let status = if refused { 0x801c } else { 0x8000 };
        rig.send_mad(
            self.port,
            envelope,
            MadHeader { method: method::GET_RESPONSE, status, ..header },
            &body,
        );
    }

    /// Answers for the length of several timeouts.
    pub(crate) fn serve(&mut self, rig: &mut Rig) {
        for _ in 0..50 {
            rig.wait(PAUSE);
            rig.mads(self.port).into_iter().for_each(|request| self.answer(rig, request));
        }
    }
}

/// A fabric whose first `hfis` HFIs the manager has activated.
pub(crate) fn activated(topology: hfi1_fabric::Topology, hfis: usize) -> Rig {
    let mut rig = Rig::on(topology, true, 0);
    for port in 0..hfis {
        rig.line(port, Line::Up);
        let mut agent = Agent::new(port);
        agent.serve(&mut rig);
        assert_eq!((agent.state, u32::from_be_bytes(agent.lid)), (4, lid(port).into()));
    }
    rig
}

fn served(mut agent: Agent) -> (Rig, Agent) {
    let mut rig = Rig::new(true, PORTS);
    agent.serve(&mut rig);
    (rig, agent)
}

#[test]
fn a_port_gets_its_lid_and_goes_active_and_is_then_left_alone() {
    let (_, agent) = served(Agent::new(2));
    assert_eq!((&agent.asked[..], agent.state), (&ALL_STEPS[..], 4));
    assert_eq!(u32::from_be_bytes(agent.lid), lid(2).into());
}

#[test]
fn a_port_waits_as_long_for_a_traps_repress_as_under_opa_fm() {
    assert_eq!(served(Agent::new(0)).1.subnet_timeout, 17);
}

#[test]
fn after_a_refusal_at_any_step_the_manager_starts_again() {
    for step in 0..ALL_STEPS.len() {
        let (_, agent) = served(Agent { refuses: Some(step), ..Agent::new(0) });
        let is_armed = matches!(ALL_STEPS[step], READ_STATE | ACTIVATE);
        let again = if is_armed { &[IDENTIFY, READ_PORT, READ_STATE, ACTIVATE][..] } else { &ALL_STEPS };
        assert_eq!((agent.asked, agent.state), ([&ALL_STEPS[..=step], again].concat(), 4));
    }
}

#[test]
fn a_port_that_is_armed_or_active_already_is_not_configured() {
    assert_eq!(
        served(Agent { state: 3, ..Agent::new(0) }).1.asked,
        [IDENTIFY, READ_PORT, READ_STATE, ACTIVATE]
    );
    assert_eq!(served(Agent { state: 4, ..Agent::new(0) }).1.asked, [IDENTIFY, READ_PORT]);
}

#[test]
fn a_port_is_not_activated_before_it_has_heard_its_neighbour() {
    let (mut rig, mut agent) = served(Agent { heard_neighbour: false, ..Agent::new(0) });
    assert_eq!((agent.state, agent.asked.contains(&ACTIVATE)), (3, false));
    agent.heard_neighbour = true;
    agent.serve(&mut rig);
    assert_eq!(agent.state, 4);
}

#[test]
fn an_unanswered_request_is_repeated_ever_more_slowly_and_only_its_first_answer_counts() {
    let mut rig = Rig::new(true, 1);
    let mut agent = Agent::new(0);
    rig.wait(TIMEOUT * 3);
    // After 1, 2, 4, 8, 16 and 26 pauses.
    let repeats = rig.mads(0);
    assert_eq!(repeats.len(), 6);
    assert!(repeats.iter().all(|repeat| repeat.header == repeats[0].header));

    repeats.into_iter().for_each(|request| agent.answer(&mut rig, request));
    agent.asked.clear();
    agent.serve(&mut rig);
    assert_eq!(agent.asked, ALL_STEPS[1..]);
}

#[test]
fn the_manager_is_silent_while_a_link_is_down_and_starts_again_when_it_is_back() {
    let mut rig = Rig::new(true, 1);
    for (line, asked) in [(Line::Quiet(None), &[][..]), (Line::Up, &ALL_STEPS)].repeat(2) {
        let mut agent = Agent::new(0);
        rig.line(0, line);
        agent.serve(&mut rig);
        assert_eq!((&agent.asked[..], rig.network.counters().dropped), (asked, 0));
    }
}

#[test]
fn a_trap_is_repressed_if_there_is_a_manager_and_counted_if_there_is_none() {
    let trap =
        MadHeader::parse(&[[0x80, class::SUBNET, 0x80, method::TRAP], [0; 4], [7; 4]].concat().repeat(2));
    let envelope = Envelope { slid: Lid(lid(0).into()), dlid: Lid(1), ..Envelope::DIRECTED };
    for managed in [true, false] {
        let mut rig = if managed { activated(Default::default(), 1) } else { Rig::new(false, 1) };
        rig.send_mad(0, envelope, trap.unwrap(), &[0; 8]);
        let replies: Vec<_> = rig.mads(0).iter().map(|reply| (reply.envelope.dlid, reply.header)).collect();
        let repress = (envelope.slid, MadHeader { method: method::TRAP_REPRESS, ..trap.unwrap() });
        assert_eq!(replies, Vec::from_iter(managed.then_some(repress)));
        assert_eq!(rig.network.counters().not_modelled, u64::from(!managed));
    }
}
