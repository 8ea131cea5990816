//! Alarms and delay lines: the two ways in which a unit waits for model time.

use std::collections::VecDeque;

use crate::{Clock, NodeTimer, Time, Timer};

/// A deadline that can be moved or cancelled.
///
/// The scheduler never removes an entry early. An entry only wakes the alarm, which checks its own deadline. So a
/// reset leaves no stale work behind, and a guest that keeps postponing a deadline adds no entries.
#[derive(Debug)]
pub struct Alarm<T = Timer> {
    deadline: Time,
    waker: Waker<T>,
}

/// The earliest entry that the scheduler holds for a timer, so that no later one is queued as well.
#[derive(Debug)]
struct Waker<T> {
    timer: T,
    next: Time,
}

impl<T: NodeTimer> Waker<T> {
    fn new(timer: T) -> Self {
        Self { timer, next: Time::NEVER }
    }

    #[inline]
    fn wake_by(&mut self, clock: &mut Clock<T>, due: Time) {
        if due < self.next {
            self.next = due;
            clock.schedule(due, self.timer);
        }
    }

    #[inline]
    fn woken(&mut self, clock: &Clock<T>) {
        if self.next <= clock.now() {
            self.next = Time::NEVER;
        }
    }
}

impl<T: NodeTimer> Alarm<T> {
    /// An alarm that is not set, and that the scheduler knows as `timer`.
    pub fn new(timer: T) -> Self {
        Self { deadline: Time::NEVER, waker: Waker::new(timer) }
    }

    /// Sets or moves the deadline.
    #[inline]
    pub fn set(&mut self, clock: &mut Clock<T>, deadline: Time) {
        self.deadline = deadline.max(clock.now());
        self.waker.wake_by(clock, self.deadline);
    }

    /// Removes the deadline.
    #[inline]
    pub fn cancel(&mut self) {
        self.deadline = Time::NEVER;
    }

    /// Whether the alarm has a deadline.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.deadline != Time::NEVER
    }

    /// Whether the deadline has come, which clears it. Must be called at every wakeup of this alarm's timer.
    #[inline]
    pub fn expire(&mut self, clock: &mut Clock<T>) -> bool {
        self.waker.woken(clock);
        let expired = self.is_set() && self.deadline <= clock.now();
        if expired {
            self.cancel()
        } else {
            self.waker.wake_by(clock, self.deadline)
        }
        expired
    }
}

/// A queue of items that each become due at a time, and that leave in the order in which they entered.
#[derive(Debug)]
pub struct DelayLine<Item, T = Timer> {
    items: VecDeque<(Time, Item)>,
    /// The time of the first item, or `NEVER`. Most calls of [`Self::pop`] need nothing else.
    first_due: Time,
    waker: Waker<T>,
}

impl<Item, T: NodeTimer> DelayLine<Item, T> {
    /// An empty line that the scheduler knows as `timer`.
    pub fn new(timer: T) -> Self {
        Self { items: VecDeque::new(), first_due: Time::NEVER, waker: Waker::new(timer) }
    }

    /// Adds an item that comes out at `due`, or after those before it.
    #[inline(always)]
    pub fn push(&mut self, clock: &mut Clock<T>, due: Time, item: Item) {
        if self.items.is_empty() {
            self.first_due = due;
            self.waker.wake_by(clock, due.max(clock.now()));
        }
        self.items.push_back((due, item));
    }

    /// The next item that is due. Must be called until it gives `None` at every wakeup of this line's timer.
    #[inline(always)]
    pub fn pop(&mut self, clock: &mut Clock<T>) -> Option<Item> {
        self.waker.woken(clock);
        if self.first_due > clock.now() {
            self.waker.wake_by(clock, self.first_due);
            return None;
        }
        let (_, item) = self.items.pop_front()?;
        self.note_first();
        Some(item)
    }

    #[inline(always)]
    fn note_first(&mut self) {
        self.first_due = self.items.front().map_or(Time::NEVER, |&(due, _)| due);
    }

    /// Takes out the items that `chosen` picks, at once, and gives them to `taken`.
    pub fn remove(&mut self, chosen: impl Fn(&Item) -> bool, mut taken: impl FnMut(Item)) {
        for _ in 0..self.items.len() {
            match self.items.pop_front() {
                Some((_, item)) if chosen(&item) => taken(item),
                kept => self.items.extend(kept),
            }
        }
        self.note_first();
    }

    /// Drops every item.
    pub fn clear(&mut self) {
        self.items.clear();
        self.note_first();
    }

    /// Whether the line holds no item.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use hfi1_csr::HfiId;

    use super::*;
    use crate::{Scheduler, Span};

    fn at(nanos: u64) -> Time {
        Time::ZERO + Span::nanos(nanos)
    }

    /// Runs the event queue until it is empty. Gives the number of wakeups and the times at which `alarm` expired.
    fn run(scheduler: &mut Scheduler, alarm: &mut Alarm) -> (usize, Vec<Time>) {
        let mut wakes = 0;
        let mut expired = Vec::new();
        while scheduler.pop(at(u64::MAX)).is_some() {
            wakes += 1;
            if alarm.expire(&mut scheduler.clock(HfiId::default())) {
                expired.push(scheduler.now());
            }
        }
        (wakes, expired)
    }

    #[test]
    fn an_alarm_expires_once_at_its_last_deadline() {
        let mut scheduler = Scheduler::default();
        let mut alarm = Alarm::new(Timer::Fault);
        for deadline in 10..1000 {
            alarm.set(&mut scheduler.clock(HfiId::default()), at(deadline));
        }
        assert_eq!(run(&mut scheduler, &mut alarm), (2, vec![at(999)]));

        alarm.set(&mut scheduler.clock(HfiId::default()), at(3000));
        alarm.set(&mut scheduler.clock(HfiId::default()), at(2000));
        assert_eq!(run(&mut scheduler, &mut alarm).1, [at(2000)]);

        alarm.set(&mut scheduler.clock(HfiId::default()), at(4000));
        alarm.cancel();
        assert_eq!(run(&mut scheduler, &mut alarm).1, []);
    }

    #[test]
    fn a_delay_line_keeps_its_order_and_its_times_when_items_are_removed() {
        let mut scheduler = Scheduler::default();
        let mut line = DelayLine::new(Timer::Fault);
        for (due, item) in [(10, 'a'), (30, 'b'), (20, 'c'), (40, 'd')] {
            line.push(&mut scheduler.clock(HfiId::default()), at(due), item);
        }
        line.remove(|&item| item == 'a', drop);
        let mut came_out = Vec::new();
        while scheduler.pop(at(100)).is_some() {
            while let Some(item) = line.pop(&mut scheduler.clock(HfiId::default())) {
                came_out.push((scheduler.now(), item));
            }
        }
        assert_eq!(came_out, [(at(30), 'b'), (at(30), 'c'), (at(40), 'd')]);
    }
}
