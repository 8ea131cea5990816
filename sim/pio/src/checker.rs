//! The checker's rule for PIO. A card bears this mistake in silence, so the model only reports it.

use hfi1_bus::Bus;
use hfi1_csr::SendContext;
use hfi1_trace::Mistake;

use crate::credits::Credits;
use crate::ring::Ring;

/// Reports a store to a block that is free, but whose credit has not reached the host yet.
#[inline]
pub(crate) fn check_credit(
    bus: &mut Bus,
    context: SendContext,
    ring: &Ring,
    credits: &Credits,
    block: usize,
) {
    if ring.was_just_freed(block, credits.unknown(context)) {
        bus.mistake(Mistake::BeyondCredits(context, block));
    }
}
