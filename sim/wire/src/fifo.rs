//! A queue for places where more than one item seldom waits.

use std::collections::VecDeque;

/// A queue that keeps its newest item apart, so that a lone one passes without any ring arithmetic or further copy.
#[derive(Debug)]
pub struct Fifo<T> {
    older: VecDeque<T>,
    /// If there is an item here, it comes after all `older` ones.
    newest: Option<T>,
}

impl<T> Default for Fifo<T> {
    fn default() -> Self {
        Self { older: VecDeque::new(), newest: None }
    }
}

impl<T> Fifo<T> {
    /// Whether nothing waits.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.newest.is_none() && self.older.is_empty()
    }

    /// Adds an item behind the others.
    #[inline(always)]
    pub fn push(&mut self, item: T) {
        while self.newest.is_some() {
            self.vacate();
        }
        self.newest = Some(item);
    }

    /// Removes the oldest item.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        if !self.older.is_empty() {
            self.set_oldest_apart();
        }
        // Taking a `None` would still copy all its bytes.
        self.newest.as_ref()?;
        self.newest.take()
    }

    #[inline(never)]
    fn vacate(&mut self) {
        self.older.extend(self.newest.take());
    }

    /// Puts the oldest item where [`Self::pop`] takes it from at once.
    #[inline(never)]
    fn set_oldest_apart(&mut self) {
        self.vacate();
        self.newest = self.older.pop_front();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_leave_in_order_however_many_wait() {
        let mut fifo = Fifo::default();
        let mut left = Vec::new();
        for item in 0..20 {
            fifo.push(item);
            left.extend((0..item % 4).map_while(|_| fifo.pop()));
        }
        assert!(fifo.is_empty());
        assert_eq!(left, Vec::from_iter(0..20));
    }
}
