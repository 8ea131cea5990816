//! The clock, and the timers that are due on it.

use hfi1_csr::{HfiId, SwitchId};

use crate::event_queue::EventQueue;
use crate::{ManagerTimer, NodeTimer, SwitchTimer, Time, Timer, Wakeup};

/// The one clock of a simulation, and all that is due on it.
#[derive(Default)]
pub struct Scheduler {
    now: Time,
    entries: EventQueue<Wakeup>,
}

impl Scheduler {
    /// The current model time.
    #[inline]
    pub fn now(&self) -> Time {
        self.now
    }

    /// The time of the earliest entry in the event queue.
    #[inline]
    pub fn next_due(&self) -> Option<Time> {
        self.entries.next_due()
    }

    /// Whether [`Self::pop`] may have an entry for `limit`.
    #[inline]
    pub fn is_due_by(&self, limit: Time) -> bool {
        self.entries.earliest() <= limit
    }

    /// Advances the clock to the earliest entry and removes it, unless it is due after `limit`.
    #[inline]
    pub fn pop(&mut self, limit: Time) -> Option<Wakeup> {
        let (due, entry) = self.entries.pop(limit)?;
        self.now = due;
        Some(entry)
    }

    /// Advances the clock towards `time`, but neither backwards nor past an entry.
    #[inline]
    pub fn idle_until(&mut self, time: Time) {
        self.now = self.now.max(self.entries.earliest().min(time));
    }

    /// The scheduler as `hfi` sees it.
    #[inline]
    pub fn clock(&mut self, hfi: HfiId) -> Clock<'_> {
        Clock { scheduler: self, node: hfi }
    }

    /// The scheduler as `switch` sees it.
    #[inline]
    pub fn switch_clock(&mut self, switch: SwitchId) -> Clock<'_, SwitchTimer> {
        Clock { scheduler: self, node: switch }
    }

    /// The scheduler as the built-in manager sees it.
    pub fn manager_clock(&mut self) -> Clock<'_, ManagerTimer> {
        Clock { scheduler: self, node: () }
    }
}

/// One node's view of the scheduler.
pub struct Clock<'a, T: NodeTimer = Timer> {
    scheduler: &'a mut Scheduler,
    node: T::Node,
}

impl<T: NodeTimer> Clock<'_, T> {
    /// The current model time.
    #[inline]
    pub fn now(&self) -> Time {
        self.scheduler.now
    }

    /// Queues a wakeup. Those that are due at the same time run in the order in which they were queued.
    #[inline]
    pub(crate) fn schedule(&mut self, due: Time, timer: T) {
        self.scheduler.entries.push(due, timer.wakeup(self.node));
    }
}
