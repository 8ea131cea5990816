//! Which VL sends next. Assumed to follow InfiniBand's rules, which the management attributes describe.

use hfi1_csr::fields::VlWeight;
use hfi1_csr::reg::{SEND_CTRL, SEND_HIGH_PRIORITY_LIMIT, SEND_HIGH_PRIORITY_LIST, SEND_LOW_PRIORITY_LIST};
use hfi1_csr::{Instance, Register, RegisterFile, Slot};
use hfi1_wire::{LaneSet, Vl};

type List = Register<Slot<16>, VlWeight>;

#[derive(Default)]
pub(super) struct Arbiter {
    high: ListCursor,
    low: ListCursor,
    /// Blocks sent at high priority since low priority last had a turn.
    high_blocks: u64,
    /// The next VL of the round robin that applies while the lists are off.
    next_lane: usize,
}

impl Arbiter {
    pub(super) fn lists_written(&mut self, regs: &RegisterFile) {
        self.high.read_list(regs, SEND_HIGH_PRIORITY_LIST);
        self.low.read_list(regs, SEND_LOW_PRIORITY_LIST);
    }

    /// Chooses one of `candidates`, and charges it the `blocks` of its packet.
    #[inline(always)]
    pub(super) fn choose(
        &mut self,
        regs: &RegisterFile,
        candidates: LaneSet,
        blocks: impl Fn(Vl) -> u32,
    ) -> Option<Vl> {
        if candidates.contains(Vl::MANAGEMENT) {
            return Some(Vl::MANAGEMENT);
        }
        if !regs.get(SEND_CTRL, ()).arbiter() {
            return candidates.data_from(self.next_lane).next().inspect(|vl| self.next_lane = vl.slot() + 1);
        }
        let high = self.high.entries_of(candidates);
        let low = self.low.entries_of(candidates);
        if high != 0 && (low == 0 || self.high_blocks <= regs.get(SEND_HIGH_PRIORITY_LIMIT, ())) {
            let vl = self.high.pass(regs, SEND_HIGH_PRIORITY_LIST, high, &blocks);
            self.high_blocks += u64::from(blocks(vl));
            Some(vl)
        } else if low != 0 {
            self.high_blocks = 0;
            Some(self.low.pass(regs, SEND_LOW_PRIORITY_LIST, low, &blocks))
        } else {
            None
        }
    }
}

/// The entry of a list that has the turn, and the blocks that it has sent in it.
#[derive(Default)]
struct ListCursor {
    entry: u32,
    blocks: u32,
    /// For each VL, a bit for each entry that gives it a weight.
    entries: [u16; Vl::DATA_LANES],
}

impl ListCursor {
    fn read_list(&mut self, regs: &RegisterFile, list: List) {
        self.entries = [0; _];
        for (slot, weight) in Slot::all().map(|slot| (slot, regs.get(list, slot))) {
            self.entries[usize::from(weight.vl())] |= u16::from(weight.blocks() != 0) << slot.index();
        }
    }

    #[inline]
    fn entries_of(&self, lanes: LaneSet) -> u16 {
        lanes.data_from(0).fold(0, |entries, vl| entries | self.entries[vl.slot()])
    }

    /// Gives the VL that sends. The current entry keeps its turn if it can use it; else the next of `entries` gets it.
    #[inline]
    fn pass(&mut self, regs: &RegisterFile, list: List, entries: u16, blocks: impl Fn(Vl) -> u32) -> Vl {
        let weight = |entry: u32| regs.get(list, Slot::at(entry as usize));
        if entries >> self.entry & 1 == 0 || self.blocks >= weight(self.entry).blocks().into() {
            self.entry = (self.entry + 1 + entries.rotate_right(self.entry + 1).trailing_zeros()) % u16::BITS;
            self.blocks = 0;
        }
        let vl = Vl::from_bits(weight(self.entry).vl());
        self.blocks += blocks(vl);
        vl
    }
}
