//! The scheduler's priority queue.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::Time;

/// The most entries in the sorted array, which up to this length is quicker than a heap. A few HFIs seldom need more.
const SORTED_CAPACITY: u8 = 32;

/// A priority queue. Items leave by time, and those of one time in the order in which they entered.
pub(crate) struct EventQueue<T> {
    /// The earliest entries, which all leave before any in `rest`. They run from index 1 to `next`, which leaves
    /// first. Index 0 is never due. Any `u8` is an index, so none needs a check.
    soonest: [(Time, Option<T>); 256],
    next: u8,
    rest: BinaryHeap<HeapEntry<T>>,
    rest_due: Time,
    /// The range of the sequence numbers given so far. They break ties in the heap.
    first_sequence: u64,
    last_sequence: u64,
}

struct HeapEntry<T> {
    due: Time,
    sequence: u64,
    item: T,
}

impl<T: Copy> Default for EventQueue<T> {
    fn default() -> Self {
        let soonest = [(Time::NEVER, None); _];
        let rest = BinaryHeap::new();
        let middle = u64::MAX / 2;
        Self { soonest, next: 0, rest, rest_due: Time::NEVER, first_sequence: middle, last_sequence: middle }
    }
}

impl<T: Copy> EventQueue<T> {
    #[inline]
    pub(crate) fn next_due(&self) -> Option<Time> {
        Some(self.earliest()).filter(|&due| due != Time::NEVER)
    }

    /// The time of the next entry, or [`Time::NEVER`].
    #[inline]
    pub(crate) fn earliest(&self) -> Time {
        self.soonest[usize::from(self.next)].0.min(self.rest_due)
    }

    /// Removes the earliest entry, unless it is due after `limit`.
    #[inline]
    pub(crate) fn pop(&mut self, limit: Time) -> Option<(Time, T)> {
        if self.next == 0 && self.rest_due <= limit {
            self.refill();
        }
        let (due, item) = self.soonest[usize::from(self.next)];
        let item = item.filter(|_| due <= limit)?;
        self.next -= 1;
        Some((due, item))
    }

    /// `due` must be before [`Time::NEVER`].
    #[inline]
    pub(crate) fn push(&mut self, due: Time, item: T) {
        if due >= self.rest_due || self.next == SORTED_CAPACITY {
            return self.push_to_heap(due, item);
        }
        self.push_soonest(due, item);
    }

    #[inline(always)]
    fn push_soonest(&mut self, due: Time, item: T) {
        self.next += 1;
        let mut place = usize::from(self.next);
        while place > 0 && self.soonest[place - 1].0 <= due {
            self.soonest[place] = self.soonest[place - 1];
            place -= 1;
        }
        self.soonest[place] = (due, Some(item));
    }

    #[inline(never)]
    fn push_to_heap(&mut self, due: Time, item: T) {
        let overflow = if due >= self.rest_due {
            self.last_sequence += 1;
            HeapEntry { due, sequence: self.last_sequence, item }
        } else {
            self.push_soonest(due, item);
            let (due, Some(item)) = self.soonest[1] else { unreachable!("an entry has just been added") };
            self.soonest.copy_within(2..=usize::from(self.next), 1);
            self.next -= 1;
            self.first_sequence -= 1;
            self.rest_due = due;
            HeapEntry { due, sequence: self.first_sequence, item }
        };
        self.rest.push(overflow);
    }

    /// Moves the heap's earliest entry into the empty array.
    #[inline(never)]
    fn refill(&mut self) {
        if let Some(HeapEntry { due, item, .. }) = self.rest.pop() {
            self.soonest[1] = (due, Some(item));
            self.next = 1;
        }
        self.rest_due = self.rest.peek().map_or(Time::NEVER, |next| next.due);
    }
}

impl<T> Ord for HeapEntry<T> {
    /// Orders the earliest entry as the greatest. As one number, time and sequence compare without a branch.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let rank =
            |entry: &Self| u128::from(entry.due.elapsed().as_picos()) << 64 | u128::from(entry.sequence);
        rank(other).cmp(&rank(self))
    }
}

impl<T> PartialOrd for HeapEntry<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for HeapEntry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T> Eq for HeapEntry<T> {}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::Span;

    #[test]
    fn it_agrees_with_a_sorted_set_as_it_fills_and_drains() {
        let mut table = EventQueue::default();
        let mut sorted = BTreeSet::new();
        let mut random = SmallRng::seed_from_u64(1);
        let mut now = Time::ZERO;
        let mut longest = 0;
        for number in 0..100_000 {
            // Few different times, so that many items share one.
            let time = now + Span::picos(random.random_range(0..6));
            if random.random_bool(if number / 500 % 2 == 0 { 0.7 } else { 0.1 }) {
                table.push(time, number);
                sorted.insert((time, number));
            } else {
                let expected = sorted.first().copied().filter(|&(due, _)| due <= time);
                assert_eq!(table.pop(time), expected);
                now = expected.and_then(|_| sorted.pop_first()).map_or(now, |(due, _)| due);
            }
            assert_eq!(table.next_due(), sorted.first().map(|&(due, _)| due));
            longest = longest.max(sorted.len());
        }
        assert!(longest > 4 * usize::from(SORTED_CAPACITY));
    }
}
