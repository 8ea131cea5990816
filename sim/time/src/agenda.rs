//! The clock, and the timers that are due on it.

use hfi1_csr::{Engine, HfiId, RcvContext};
use hfi1_trace::Node;

use crate::Time;
use crate::timetable::Timetable;

/// Which of a node's [alarms](crate::Alarm) an entry of the agenda belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// A packet written by PIO is ready to leave.
    PioLaunch,
    /// A credit word reaches the host.
    CreditReturn,
    /// Descriptors reach an engine.
    SdmaFetch(Engine),
    /// A packet's data reaches an engine.
    SdmaGather(Engine),
    /// An engine has been idle for long enough.
    SdmaIdle(Engine),
    /// A packet's last flit has left.
    EgressFree,
    /// Something other than a packet comes out of the cable.
    CableSignal,
    /// A packet has come out of the cable.
    CablePacket,
    /// A packet that a fault has held back is due.
    HeldPacket,
    /// An injected fault begins or ends.
    Fault,
    /// A received packet reaches the host.
    ReceiveLanding,
    /// A context's interrupt timeout has run.
    ReceiveTimeout(RcvContext),
    /// A firmware signature has been checked.
    Signature,
    /// The 8051 has started.
    FirmwareStart,
    /// The 8051 has carried out a command.
    FirmwareCommand,
    /// A phase of link training is over.
    Training,
    /// Something from this HFI has crossed the switch.
    SwitchInput(HfiId),
    /// The switch's port to this HFI is free.
    SwitchOutput(HfiId),
    /// The manager turns to this HFI.
    Manager(HfiId),
}

/// The one clock of a simulation, and all that is due on it.
#[derive(Default)]
pub struct Agenda {
    now: Time,
    entries: Timetable<(Node, Timer)>,
}

impl Agenda {
    /// The present.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// When the next entry is due.
    #[inline]
    pub fn next_due(&self) -> Option<Time> {
        self.entries.next_due()
    }

    /// Moves to the next entry and takes it, unless it is due after `limit`.
    #[inline]
    pub fn pop(&mut self, limit: Time) -> Option<(Node, Timer)> {
        let (due, entry) = self.entries.pop(limit)?;
        self.now = due;
        Some(entry)
    }

    /// Moves towards `time`, but neither backwards nor past an entry.
    #[inline]
    pub fn idle_until(&mut self, time: Time) {
        self.now = self.now.max(self.next_due().map_or(time, |due| due.min(time)));
    }

    /// The agenda as `node` sees it.
    #[inline]
    pub fn clock(&mut self, node: Node) -> Clock<'_> {
        Clock { agenda: self, node }
    }
}

/// One node's view of the agenda.
pub struct Clock<'a> {
    agenda: &'a mut Agenda,
    node: Node,
}

impl Clock<'_> {
    /// The present.
    #[inline]
    pub fn now(&self) -> Time {
        self.agenda.now
    }

    /// Entries that are due together run in the order in which they were made.
    #[inline]
    pub(crate) fn schedule(&mut self, due: Time, timer: Timer) {
        self.agenda.entries.push(due, (self.node, timer));
    }
}
