//! Link-level flow control: a sender's account of its neighbour's receive buffer.

use crate::Vl;

/// The blocks in a port's receive buffer: the driver's `CM_GLOBAL_CREDITS`. Assumed for a switch too.
pub const RECEIVE_BUFFER_BLOCKS: u32 = 0x880;

/// One VL's share of a receive buffer, in blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct VlLimit {
    /// The blocks reserved for this VL.
    pub dedicated: u32,
    /// The most that this VL may use of the shared space.
    pub shared: u32,
}

/// How a receive buffer is divided, in blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct CreditLimits {
    /// Each VL's share, by [`Vl::slot`].
    pub lanes: [VlLimit; Vl::LANES],
    /// The space that the VLs share.
    pub shared: u32,
    /// The whole buffer.
    pub total: u32,
}

impl CreditLimits {
    /// A buffer of [`RECEIVE_BUFFER_BLOCKS`] in which VL15 has `management`. Each data VL has room for the largest
    /// packet, so that a jam on one holds up no other, and they share the rest.
    pub fn isolating(management: u32) -> Self {
        const LARGEST_PACKET_BLOCKS: u32 = 162;
        let for_data = RECEIVE_BUFFER_BLOCKS.saturating_sub(management);
        let dedicated = LARGEST_PACKET_BLOCKS.min(for_data / Vl::DATA_LANES as u32);
        let shared = for_data - dedicated * Vl::DATA_LANES as u32;
        let mut lanes = [VlLimit { dedicated, shared }; Vl::LANES];
        lanes[Vl::MANAGEMENT.slot()] = VlLimit { dedicated: management, shared: 0 };
        Self { lanes, shared, total: RECEIVE_BUFFER_BLOCKS }
    }
}

/// The blocks that a sender has sent and its neighbour has yet to free.
#[derive(Clone, Debug, Default)]
pub struct CreditLedger {
    used: [u32; Vl::LANES],
    total: u32,
}

impl CreditLedger {
    /// Whether `limits` leave room for `blocks` more on `vl`.
    #[inline]
    pub fn affords(&self, limits: &CreditLimits, vl: Vl, blocks: u32) -> bool {
        let lane = limits.lanes[vl.slot()];
        let wanted = self.used[vl.slot()] + blocks;
        if self.total + blocks > limits.total {
            return false;
        }
        let Some(borrowed @ 1..) = wanted.checked_sub(lane.dedicated) else { return true };
        // The other VLs cannot have borrowed more than they use, so the first test usually saves the sum.
        borrowed <= lane.shared
            && (self.total + blocks <= limits.shared
                || borrowed + self.borrowed_by_others(limits, vl) <= limits.shared)
    }

    #[inline(never)]
    fn borrowed_by_others(&self, limits: &CreditLimits, vl: Vl) -> u32 {
        Vl::all().filter(|&other| other != vl).map(|other| self.borrowed(limits, other)).sum()
    }

    /// Whether `vl` holds more than limits that were lowered meanwhile allow.
    pub fn overdrawn(&self, limits: &CreditLimits, vl: Vl) -> bool {
        self.borrowed(limits, vl) > limits.lanes[vl.slot()].shared.min(limits.shared)
    }

    fn borrowed(&self, limits: &CreditLimits, vl: Vl) -> u32 {
        self.used[vl.slot()].saturating_sub(limits.lanes[vl.slot()].dedicated)
    }

    /// Charges `vl` for a packet that was sent.
    pub fn spend(&mut self, vl: Vl, blocks: u32) {
        self.used[vl.slot()] += blocks;
        self.total += blocks;
    }

    /// Takes back returned credits. Those from before a reset of the ledger are ignored.
    pub fn refund(&mut self, vl: Vl, blocks: u32) {
        let blocks = blocks.min(self.used[vl.slot()]);
        self.used[vl.slot()] -= blocks;
        self.total -= blocks;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_space_goes_to_whoever_comes_first_and_dedicated_space_stays_free() {
        let a = Vl::from_bits(0);
        let b = Vl::from_bits(1);
        let mut limits = CreditLimits { shared: 10, total: 18, ..CreditLimits::default() };
        limits.lanes[..2].fill(VlLimit { dedicated: 4, shared: 8 });
        let mut ledger = CreditLedger::default();

        assert!(ledger.affords(&limits, a, 12) && !ledger.affords(&limits, a, 13));
        ledger.spend(a, 12);
        assert!(ledger.affords(&limits, b, 6) && !ledger.affords(&limits, b, 7));
        assert!(!ledger.affords(&limits, Vl::MANAGEMENT, 1));

        limits.shared = 0;
        assert!(ledger.overdrawn(&limits, a) && !ledger.overdrawn(&limits, b));
        ledger.refund(a, 8);
        assert!(!ledger.overdrawn(&limits, a));
    }
}
