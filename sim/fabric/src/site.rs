//! What the switches and the built-in manager have in common.

use std::collections::VecDeque;

use hfi1_bus::World;
use hfi1_csr::{HfiId, SwitchId};
use hfi1_time::{Clock, SwitchTimer, Time};
use hfi1_trace::{Event, Gap, Node};
use hfi1_wire::Signal;
use hfi1_wire::mad::MadHeader;
use serde::{Deserialize, Serialize};

use crate::topology::PortId;

/// What all switches together have done since the simulation began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SwitchCounters {
    /// Packets sent to an HFI, the manager's among them.
    pub forwarded: u64,
    /// Packets sent from one switch to another.
    pub between_switches: u64,
    /// Packets that had no route, found no room, or failed a check.
    pub dropped: u64,
    /// Packets that were marked with FECN for the congestion that they met.
    pub marked: u64,
    /// Management packets that ask for something that the switches and the built-in manager do not have.
    pub not_modelled: u64,
    /// Those of them that were queries to the built-in manager.
    pub refused_queries: u64,
}

impl SwitchCounters {
    /// Adds what other switches have counted between `before` and `after`.
    pub(crate) fn add_rise(&mut self, before: &Self, after: &Self) {
        let Self { forwarded, between_switches, dropped, marked, not_modelled, refused_queries } = self;
        *forwarded += after.forwarded - before.forwarded;
        *between_switches += after.between_switches - before.between_switches;
        *dropped += after.dropped - before.dropped;
        *marked += after.marked - before.marked;
        *not_modelled += after.not_modelled - before.not_modelled;
        *refused_queries += after.refused_queries - before.refused_queries;
    }
}

/// What is at the other end of a port's cable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(8))]
pub(crate) enum Peer {
    Nothing,
    Hfi(HfiId),
    Switch(PortId),
    /// The built-in manager, behind a port 0.
    Manager,
}

#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) counters: SwitchCounters,
    /// Signals that have just entered a cable.
    pub(crate) transmitted: VecDeque<(Peer, Signal)>,
}

/// The surroundings of one switch, for the length of one event.
pub(crate) struct Site<'a> {
    pub(crate) world: &'a mut World,
    pub(crate) shared: &'a mut Shared,
    pub(crate) switch: SwitchId,
}

impl Site<'_> {
    #[inline]
    pub(crate) fn now(&self) -> Time {
        self.world.scheduler.now()
    }

    #[inline]
    pub(crate) fn clock(&mut self) -> Clock<'_, SwitchTimer> {
        self.world.scheduler.switch_clock(self.switch)
    }

    #[inline]
    pub(crate) fn transmit(&mut self, to: Peer, signal: Signal) {
        self.shared.transmitted.push_back((to, signal));
    }

    pub(crate) fn trace(&mut self, event: Event) {
        self.world.tracer.emit(self.now(), Node::Switch(self.switch), event);
    }

    pub(crate) fn report_gap(&mut self, MadHeader { class, method, attribute, .. }: MadHeader) {
        self.shared.counters.not_modelled += 1;
        self.trace(Event::NotModelled(Gap::Management { class, method, attribute }));
    }
}
