//! The scheduler's priority queue.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use crate::Time;

/// The most entries in the sorted vector, which up to this length is quicker than a heap. A few HFIs seldom need more.
const SORTED_CAPACITY: usize = 32;

/// A priority queue. Items leave by time, and those of one time in the order in which they entered.
pub(crate) struct EventQueue<T> {
    /// The earliest entries, which all leave before any in `rest`. The next to leave is last.
    soonest: Vec<(Time, T)>,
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

impl<T> Default for EventQueue<T> {
    fn default() -> Self {
        let soonest = Vec::new();
        let rest = BinaryHeap::new();
        let middle = u64::MAX / 2;
        Self { soonest, rest, rest_due: Time::NEVER, first_sequence: middle, last_sequence: middle }
    }
}

impl<T: Copy> EventQueue<T> {
    #[inline]
    pub(crate) fn next_due(&self) -> Option<Time> {
        self.soonest.last().map(|&(due, _)| due).or_else(|| self.rest.peek().map(|next| next.due))
    }

    /// Removes the earliest entry, unless it is due after `limit`.
    #[inline]
    pub(crate) fn pop(&mut self, limit: Time) -> Option<(Time, T)> {
        match self.soonest.pop_if(|&mut (due, _)| due <= limit) {
            None if self.rest_due <= limit => self.pop_rest(),
            next => next,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, due: Time, item: T) {
        if due >= self.rest_due || self.soonest.len() == SORTED_CAPACITY {
            return self.push_to_heap(due, item);
        }
        self.push_soonest(due, item);
    }

    #[inline(always)]
    fn push_soonest(&mut self, due: Time, item: T) {
        let mut place = self.soonest.len();
        self.soonest.push((due, item));
        let soonest = &mut self.soonest[..=place];
        while place > 0 && soonest[place - 1].0 <= due {
            soonest[place] = soonest[place - 1];
            place -= 1;
        }
        soonest[place] = (due, item);
    }

    #[inline(never)]
    fn push_to_heap(&mut self, due: Time, item: T) {
        let overflow = if due >= self.rest_due {
            self.last_sequence += 1;
            HeapEntry { due, sequence: self.last_sequence, item }
        } else {
            self.push_soonest(due, item);
            let (due, item) = self.soonest.remove(0);
            self.first_sequence -= 1;
            self.rest_due = due;
            HeapEntry { due, sequence: self.first_sequence, item }
        };
        self.rest.push(overflow);
    }

    #[inline(never)]
    fn pop_rest(&mut self) -> Option<(Time, T)> {
        let HeapEntry { due, item, .. } = self.rest.pop()?;
        self.rest_due = self.rest.peek().map_or(Time::NEVER, |next| next.due);
        Some((due, item))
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
        assert!(longest > 4 * SORTED_CAPACITY);
    }
}
