//! The two ways in which a unit waits.

use std::collections::VecDeque;

use crate::{Clock, Time, Timer};

/// A deadline that can be moved or cancelled.
///
/// The agenda never forgets an entry. It merely wakes the alarm, which decides whether its time has come. So a
/// reset leaves no stale work behind, and a guest that keeps postponing a deadline adds no entries.
#[derive(Debug)]
pub struct Alarm {
    deadline: Time,
    waker: Waker,
}

/// The soonest entry that the agenda has for a timer.
#[derive(Debug)]
struct Waker {
    timer: Timer,
    next: Time,
}

impl Waker {
    fn new(timer: Timer) -> Self {
        Self { timer, next: Time::NEVER }
    }

    #[inline]
    fn wake_by(&mut self, clock: &mut Clock, due: Time) {
        if due < self.next {
            self.next = due;
            clock.schedule(due, self.timer);
        }
    }

    #[inline]
    fn woken(&mut self, clock: &Clock) {
        if self.next <= clock.now() {
            self.next = Time::NEVER;
        }
    }
}

impl Alarm {
    /// An alarm that is not set, and that the agenda knows as `timer`.
    pub fn new(timer: Timer) -> Self {
        Self { deadline: Time::NEVER, waker: Waker::new(timer) }
    }

    /// Sets or moves the deadline.
    #[inline]
    pub fn set(&mut self, clock: &mut Clock, deadline: Time) {
        self.deadline = deadline.max(clock.now());
        self.waker.wake_by(clock, self.deadline);
    }

    /// Removes the deadline.
    #[inline]
    pub fn cancel(&mut self) {
        self.deadline = Time::NEVER;
    }

    /// Whether there is a deadline.
    #[inline]
    pub fn is_set(&self) -> bool {
        self.deadline != Time::NEVER
    }

    /// To be called whenever the agenda names this alarm's timer. True once for each deadline that has come.
    #[inline]
    pub fn rings(&mut self, clock: &mut Clock) -> bool {
        self.waker.woken(clock);
        let has_come = self.is_set() && self.deadline <= clock.now();
        if has_come {
            self.cancel()
        } else {
            self.waker.wake_by(clock, self.deadline)
        }
        has_come
    }
}

/// Things on their way somewhere, which come out in the order in which they went in.
#[derive(Debug)]
pub struct DelayLine<T> {
    items: VecDeque<(Time, T)>,
    waker: Waker,
}

impl<T> DelayLine<T> {
    /// An empty line that the agenda knows as `timer`.
    pub fn new(timer: Timer) -> Self {
        Self { items: VecDeque::new(), waker: Waker::new(timer) }
    }

    /// Adds an item that comes out at `due`, or after those before it.
    #[inline(always)]
    pub fn push(&mut self, clock: &mut Clock, due: Time, item: T) {
        if self.items.is_empty() {
            self.waker.wake_by(clock, due.max(clock.now()));
        }
        self.items.push_back((due, item));
    }

    /// To be called until it gives `None` whenever the agenda names this line's timer.
    #[inline(always)]
    pub fn pop(&mut self, clock: &mut Clock) -> Option<T> {
        self.waker.woken(clock);
        let &(due, _) = self.items.front()?;
        if due > clock.now() {
            self.waker.wake_by(clock, due);
            return None;
        }
        self.items.pop_front().map(|(_, item)| item)
    }

    /// Takes out the items that `chosen` picks, at once, and gives them to `taken`.
    pub fn remove(&mut self, chosen: impl Fn(&T) -> bool, mut taken: impl FnMut(T)) {
        for _ in 0..self.items.len() {
            match self.items.pop_front() {
                Some((_, item)) if chosen(&item) => taken(item),
                kept => self.items.extend(kept),
            }
        }
    }

    /// Drops every item.
    pub fn clear(&mut self) {
        self.items.clear();
    }

    /// Whether nothing is on its way.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use hfi1_trace::Node;

    use super::*;
    use crate::{Agenda, Span};

    fn at(nanos: u64) -> Time {
        Time::ZERO + Span::nanos(nanos)
    }

    /// Runs the agenda dry. Gives the number of wakes and the times at which `alarm` rang.
    fn run(agenda: &mut Agenda, alarm: &mut Alarm) -> (usize, Vec<Time>) {
        let (mut wakes, mut rang) = (0, Vec::new());
        while agenda.pop(at(u64::MAX)).is_some() {
            wakes += 1;
            if alarm.rings(&mut agenda.clock(Node::Switch)) {
                rang.push(agenda.now());
            }
        }
        (wakes, rang)
    }

    #[test]
    fn an_alarm_rings_once_at_its_last_deadline() {
        let (mut agenda, mut alarm) = (Agenda::default(), Alarm::new(Timer::Training));
        for deadline in 10..1000 {
            alarm.set(&mut agenda.clock(Node::Switch), at(deadline));
        }
        assert_eq!(run(&mut agenda, &mut alarm), (2, vec![at(999)]));

        alarm.set(&mut agenda.clock(Node::Switch), at(3000));
        alarm.set(&mut agenda.clock(Node::Switch), at(2000));
        assert_eq!(run(&mut agenda, &mut alarm).1, [at(2000)]);

        alarm.set(&mut agenda.clock(Node::Switch), at(4000));
        alarm.cancel();
        assert_eq!(run(&mut agenda, &mut alarm).1, []);
    }

    #[test]
    fn a_delay_line_keeps_its_order_and_its_times_when_items_are_removed() {
        let (mut agenda, mut line) = (Agenda::default(), DelayLine::new(Timer::PioLaunch));
        for (due, item) in [(10, 'a'), (30, 'b'), (20, 'c'), (40, 'd')] {
            line.push(&mut agenda.clock(Node::Switch), at(due), item);
        }
        line.remove(|&item| item == 'a', drop);
        let mut came_out = Vec::new();
        while agenda.pop(at(100)).is_some() {
            while let Some(item) = line.pop(&mut agenda.clock(Node::Switch)) {
                came_out.push((agenda.now(), item));
            }
        }
        assert_eq!(came_out, [(at(30), 'b'), (at(30), 'c'), (at(40), 'd')]);
    }
}
