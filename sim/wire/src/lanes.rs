//! A queue for each VL.

use std::collections::VecDeque;

use crate::Vl;

/// A set of VLs, with a bit for each [`Vl::slot`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LaneSet(u16);

impl LaneSet {
    /// The set of one VL.
    #[inline]
    pub fn only(vl: Vl) -> Self {
        Self(1 << vl.slot())
    }

    /// Whether the set is empty.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether `vl` is in the set.
    #[inline]
    pub fn contains(self, vl: Vl) -> bool {
        self.0 >> vl.slot() & 1 != 0
    }

    /// The set less `vl`, if that is one.
    #[inline]
    #[must_use]
    pub fn without(self, vl: Option<Vl>) -> Self {
        vl.map_or(self, |vl| Self(self.0 & !Self::only(vl).0))
    }

    /// The set's data VLs, in round-robin order from `first`.
    #[inline]
    pub fn data_from(self, first: usize) -> impl Iterator<Item = Vl> {
        let mut left = (self.0 as u8).rotate_right(first as u32);
        std::iter::from_fn(move || {
            let step = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(Vl::from_bits(((first + step) % Vl::DATA_LANES) as u8))
        })
    }

    /// The subset of VLs for which `kept` is true.
    #[inline]
    #[must_use]
    pub fn filter(self, kept: impl Fn(Vl) -> bool) -> Self {
        let management = self.contains(Vl::MANAGEMENT) && kept(Vl::MANAGEMENT);
        let data = self.data_from(0).filter(|&vl| kept(vl));
        Self(data.fold(u16::from(management) << Vl::DATA_LANES, |bits, vl| bits | 1 << vl.slot()))
    }
}

/// A queue for each VL, and the set of those that are not empty.
#[derive(Debug)]
pub struct Lanes<T> {
    queues: [VecDeque<T>; Vl::LANES],
    occupied: LaneSet,
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Self { queues: Default::default(), occupied: LaneSet::default() }
    }
}

impl<T> Lanes<T> {
    /// The VLs whose queues are not empty.
    #[inline]
    pub fn occupied(&self) -> LaneSet {
        self.occupied
    }

    /// The oldest item of a VL.
    #[inline]
    pub fn front(&self, vl: Vl) -> Option<&T> {
        self.queues[vl.slot()].front()
    }

    /// Removes the oldest item of a VL.
    #[inline]
    pub fn pop(&mut self, vl: Vl) -> Option<T> {
        let queue = &mut self.queues[vl.slot()];
        self.occupied.0 &= !(u16::from(queue.len() <= 1) << vl.slot());
        queue.pop_front()
    }

    /// Adds an item behind the others of its VL.
    #[inline]
    pub fn push(&mut self, vl: Vl, item: T) {
        self.occupied.0 |= 1 << vl.slot();
        self.queues[vl.slot()].push_back(item);
    }

    /// Drops the items that are not `kept`.
    pub fn retain(&mut self, kept: impl Fn(&T) -> bool) {
        self.queues.iter_mut().for_each(|queue| queue.retain(&kept));
        self.occupied = self.occupied.filter(|vl| self.front(vl).is_some());
    }

    /// Takes every item, VL by VL.
    pub fn take_all(&mut self) -> impl Iterator<Item = T> + use<T> {
        std::mem::take(self).queues.into_iter().flatten()
    }
}
