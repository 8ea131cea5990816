//! Link credits: the limits that the registers set, and what each VL may still send.

use hfi1_bus::Bus;
use hfi1_csr::fields::VlCredit;
use hfi1_csr::reg::*;
use hfi1_csr::{Instance, RegisterFile, Slot};
use hfi1_wire::{BLOCK_BYTES, CreditLimits, Packet, Vl, VlLimit};

use super::Egress;
use crate::cable::Cable;

impl Egress {
    #[inline]
    pub(crate) fn refund(&mut self, bus: &mut Bus, cable: &mut Cable, vl: Vl, blocks: u32) {
        bus.regs.count(DCC_PRF_RX_FLOW_CRTL_CNT, (), 1);
        self.ledger.refund(vl, blocks);
        self.trace_credits(bus, vl);
        self.send_next(bus, cable);
    }

    /// The value of `SEND_CM_CREDIT_USED_STATUS`.
    pub(crate) fn overdrawn_lanes(&self) -> u64 {
        Vl::all()
            .filter(|&vl| self.ledger.overdrawn(&self.limits, vl))
            .map(|vl| 1 << (48 + vl.into_bits()))
            .sum()
    }

    #[inline]
    pub(super) fn affords(&self, packet: &Packet) -> bool {
        self.ledger.affords(&self.limits, packet.vl(), packet.credits())
    }

    /// The blocks that `vl` may send now. The ledger is asked bit by bit, so the answer cannot differ from its
    /// decisions.
    #[cold]
    pub(crate) fn affordable_blocks(&self, vl: Vl) -> u32 {
        (0..u32::BITS - self.limits.total.leading_zeros()).rev().fold(0, |blocks, bit| {
            let more = blocks | 1 << bit;
            if self.ledger.affords(&self.limits, vl, more) { more } else { blocks }
        })
    }
}

/// Decodes the credit registers, from allocation units to blocks.
pub(super) fn credit_limits(regs: &RegisterFile) -> CreditLimits {
    let global = regs.get(SEND_CM_GLOBAL_CREDIT, ());
    let blocks = |units: u32| units * (8 << global.unit()) / BLOCK_BYTES as u32;
    let limit =
        |credit: VlCredit| VlLimit { dedicated: blocks(credit.dedicated()), shared: blocks(credit.shared()) };
    let lanes = std::array::from_fn(|lane| {
        limit(
            Slot::new(lane)
                .map_or(regs.get(SEND_CM_CREDIT_VL15, ()), |lane| regs.get(SEND_CM_CREDIT_VL, lane)),
        )
    });
    CreditLimits { lanes, shared: blocks(global.shared_limit()), total: blocks(global.total_limit()) }
}
