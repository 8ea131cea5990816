//! Which VL sends next, by the arbitration registers.

use hfi1_csr::fields::VlWeight;
use hfi1_csr::reg::{SEND_CTRL, SEND_HIGH_PRIORITY_LIMIT, SEND_HIGH_PRIORITY_LIST, SEND_LOW_PRIORITY_LIST};
use hfi1_csr::{Register, RegisterFile, Slot};
use hfi1_wire::{LaneSet, Vl, WeightList};

#[derive(Default)]
pub(super) struct Arbiter(hfi1_wire::Arbiter);

impl Arbiter {
    pub(super) fn lists_written(&mut self, regs: &RegisterFile) {
        self.0.set_lists(read_list(regs, SEND_HIGH_PRIORITY_LIST), read_list(regs, SEND_LOW_PRIORITY_LIST));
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
            Some(Vl::MANAGEMENT)
        } else if regs.get(SEND_CTRL, ()).arbiter() {
            self.0.weighted(candidates, regs.get(SEND_HIGH_PRIORITY_LIMIT, ()), blocks)
        } else {
            self.0.round_robin(candidates)
        }
    }
}

fn read_list(regs: &RegisterFile, list: Register<Slot<16>, VlWeight>) -> WeightList {
    std::array::from_fn(|index| regs.get(list, Slot::at(index)))
        .map(|entry| (Vl::from_bits(entry.vl()), entry.blocks()))
}
