//! What the sending side tells a trace of its credits.

use hfi1_bus::Bus;
use hfi1_trace::{Event, EventKind};
use hfi1_wire::Vl;

use super::Egress;

impl Egress {
    #[inline]
    pub(super) fn trace_credits(&self, bus: &mut Bus, vl: Vl) {
        if bus.tracer.wants(EventKind::LinkCredits) {
            bus.trace(Event::LinkCredits(vl, self.affordable_blocks(vl)));
        }
    }

    /// Asks the ledger bit by bit, so that the answer cannot differ from what it lets pass.
    #[cold]
    pub(crate) fn affordable_blocks(&self, vl: Vl) -> u32 {
        (0..u32::BITS - self.limits.total.leading_zeros()).rev().fold(0, |blocks, bit| {
            let more = blocks | 1 << bit;
            if self.ledger.affords(&self.limits, vl, more) { more } else { blocks }
        })
    }
}
