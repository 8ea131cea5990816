//! The event queue.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use hfi1_csr::{Engine, HfiId, RcvContext};
use hfi1_trace::Node;

use crate::Time;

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

struct Entry {
    due: Time,
    sequence: u64,
    node: Node,
    timer: Timer,
}

/// Earliest first in a max-heap. The sequence number makes ties repeatable.
impl Ord for Entry {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.due, other.sequence).cmp(&(self.due, self.sequence))
    }
}

impl PartialOrd for Entry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Entry {}

/// The one clock of a simulation, and all that is due on it.
#[derive(Default)]
pub struct Agenda {
    now: Time,
    scheduled: u64,
    entries: BinaryHeap<Entry>,
}

impl Agenda {
    /// The present.
    pub fn now(&self) -> Time {
        self.now
    }

    /// When the next entry is due.
    pub fn next_due(&self) -> Option<Time> {
        self.entries.peek().map(|entry| entry.due)
    }

    /// Moves to the next entry and takes it, unless it is due after `limit`.
    #[inline]
    pub fn pop(&mut self, limit: Time) -> Option<(Node, Timer)> {
        self.next_due().filter(|&due| due <= limit)?;
        let entry = self.entries.pop()?;
        self.now = entry.due;
        Some((entry.node, entry.timer))
    }

    /// Moves towards `time`, but neither backwards nor past an entry.
    pub fn idle_until(&mut self, time: Time) {
        self.now = self.now.max(self.next_due().map_or(time, |due| due.min(time)));
    }

    /// The agenda as `node` sees it.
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

    #[inline]
    pub(crate) fn schedule(&mut self, due: Time, timer: Timer) {
        self.agenda.scheduled += 1;
        self.agenda.entries.push(Entry { due, sequence: self.agenda.scheduled, node: self.node, timer });
    }
}
