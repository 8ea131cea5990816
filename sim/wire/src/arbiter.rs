//! Which data VL sends next. Assumed to follow InfiniBand's rules, which the management attributes describe.

use crate::{LaneSet, Vl};

/// An arbitration list: for each entry a data VL, and the blocks that it may send in its turn.
pub type WeightList = [(Vl, u8); 16];

/// The state of one port's arbitration.
#[derive(Default)]
pub struct Arbiter {
    high: ListCursor,
    low: ListCursor,
    /// Blocks sent at high priority since low priority last had a turn.
    high_blocks: u64,
    /// The next VL of the round robin.
    next_lane: usize,
}

impl Arbiter {
    /// Replaces the lists. The turns stay where they are.
    pub fn set_lists(&mut self, high: WeightList, low: WeightList) {
        self.high.set_list(high);
        self.low.set_list(low);
    }

    /// Chooses one of the data VLs among `candidates`, without regard to the lists.
    #[inline]
    pub fn round_robin(&mut self, candidates: LaneSet) -> Option<Vl> {
        candidates.data_from(self.next_lane).next().inspect(|vl| self.next_lane = vl.slot() + 1)
    }

    /// Chooses one by the lists, and charges it the `blocks` of its packet. Low priority gets a turn after `high_limit`
    /// blocks.
    #[inline(always)]
    pub fn weighted(
        &mut self,
        candidates: LaneSet,
        high_limit: u64,
        blocks: impl Fn(Vl) -> u32,
    ) -> Option<Vl> {
        let high = self.high.entries_of(candidates);
        let low = self.low.entries_of(candidates);
        if high != 0 && (low == 0 || self.high_blocks <= high_limit) {
            let vl = self.high.pass(high, &blocks);
            self.high_blocks += u64::from(blocks(vl));
            Some(vl)
        } else if low != 0 {
            self.high_blocks = 0;
            Some(self.low.pass(low, &blocks))
        } else {
            None
        }
    }
}

/// A list, the entry that has the turn, and the blocks that it has sent in it.
#[derive(Default)]
struct ListCursor {
    list: WeightList,
    entry: u32,
    blocks: u32,
    /// For each VL, a bit for each entry that gives it a weight.
    entries: [u16; Vl::LANES],
}

impl ListCursor {
    fn set_list(&mut self, list: WeightList) {
        (self.list, self.entries) = (list, [0; _]);
        for (index, (vl, weight)) in list.into_iter().enumerate() {
            self.entries[vl.slot()] |= u16::from(weight != 0) << index;
        }
    }

    #[inline]
    fn entries_of(&self, lanes: LaneSet) -> u16 {
        lanes.data_from(0).fold(0, |entries, vl| entries | self.entries[vl.slot()])
    }

    /// Gives the VL that sends. The current entry keeps its turn if it can use it; else the next of `entries` gets it.
    #[inline]
    fn pass(&mut self, entries: u16, blocks: impl Fn(Vl) -> u32) -> Vl {
        if entries >> self.entry & 1 == 0 || self.blocks >= self.list[self.entry as usize].1.into() {
            self.entry = (self.entry + 1 + entries.rotate_right(self.entry + 1).trailing_zeros()) % u16::BITS;
            self.blocks = 0;
        }
        let (vl, _) = self.list[self.entry as usize];
        self.blocks += blocks(vl);
        vl
    }
}
