//! Which VL sends next. Assumed to follow InfiniBand's rules, which the management attributes describe.

use hfi1_csr::fields::VlWeight;
use hfi1_csr::reg::{SEND_CTRL, SEND_HIGH_PRIORITY_LIMIT, SEND_HIGH_PRIORITY_LIST, SEND_LOW_PRIORITY_LIST};
use hfi1_csr::{Instance, Register, RegisterFile, Slot};
use hfi1_wire::Vl;

/// For each VL, by [`Vl::slot`], the blocks of the packet that it could send now.
pub(super) type Candidates = [Option<u32>; Vl::LANES];

#[derive(Default)]
pub(super) struct Arbiter {
    high: Turn,
    low: Turn,
    /// Blocks sent at high priority since low priority last had a turn.
    high_blocks: u64,
    /// Whose turn it is while the lists are off.
    next_lane: usize,
}

impl Arbiter {
    /// Chooses one of `candidates` and charges it.
    #[inline]
    pub(super) fn choose(&mut self, regs: &RegisterFile, candidates: &Candidates) -> Option<Vl> {
        if candidates[Vl::MANAGEMENT.slot()].is_some() {
            return Some(Vl::MANAGEMENT);
        }
        if !regs.get(SEND_CTRL, ()).arbiter() {
            let mut lanes = (0..Vl::DATA_LANES).map(|step| (self.next_lane + step) % Vl::DATA_LANES);
            let lane = lanes.find(|&lane| candidates[lane].is_some())?;
            self.next_lane = lane + 1;
            return Some(Vl::from_bits(lane as u8));
        }
        if self.high_blocks > regs.get(SEND_HIGH_PRIORITY_LIMIT, ()) {
            self.choose_low(regs, candidates).or_else(|| self.choose_high(regs, candidates))
        } else {
            self.choose_high(regs, candidates).or_else(|| self.choose_low(regs, candidates))
        }
    }

    fn choose_high(&mut self, regs: &RegisterFile, candidates: &Candidates) -> Option<Vl> {
        let (vl, blocks) = self.high.choose(regs, SEND_HIGH_PRIORITY_LIST, candidates)?;
        self.high_blocks += u64::from(blocks);
        Some(vl)
    }

    fn choose_low(&mut self, regs: &RegisterFile, candidates: &Candidates) -> Option<Vl> {
        let (vl, _) = self.low.choose(regs, SEND_LOW_PRIORITY_LIST, candidates)?;
        self.high_blocks = 0;
        Some(vl)
    }
}

/// The entry of a list that has the turn, and the blocks that it has sent in it.
#[derive(Clone, Copy, Default)]
struct Turn {
    entry: usize,
    blocks: u32,
}

impl Turn {
    fn choose(
        &mut self,
        regs: &RegisterFile,
        list: Register<Slot<16>, VlWeight>,
        candidates: &Candidates,
    ) -> Option<(Vl, u32)> {
        let later = (1..=Slot::<16>::COUNT).map(|step| Self { entry: (self.entry + step) % 16, blocks: 0 });
        let (turn, vl, blocks) = std::iter::once(*self).chain(later).find_map(|turn| {
            let weight = regs.get(list, Slot::at(turn.entry));
            let vl = Vl::from_bits(weight.vl());
            Some((turn, vl, candidates[vl.slot()].filter(|_| turn.blocks < weight.blocks().into())?))
        })?;
        *self = Self { blocks: turn.blocks + blocks, ..turn };
        Some((vl, blocks))
    }
}
