//! Questions about a send context, for `hfi1-sim status` and for the triggers of faults. None changes anything.

use hfi1_csr::reg::SEND_CTXT_CREDIT_CTRL;
use hfi1_csr::{RegisterFile, SendContext};

use crate::Pio;

impl Pio {
    /// Whether the context is enabled and not halted.
    pub fn is_running(&self, context: SendContext) -> bool {
        self.rings[context].is_some()
    }

    /// Whether the context's sender has credits to come, and has asked for their interrupt or lacks them for a packet
    /// like its last. The interrupt alone says too little: the driver leaves it on after a link-down.
    pub fn sender_waits(&self, regs: &RegisterFile, context: SendContext) -> bool {
        let Some(ring) = &self.rings[context] else { return false };
        let to_come = ring.level().used + self.credits.unknown(context);
        let asked = regs.get(SEND_CTXT_CREDIT_CTRL, context).interrupt();
        to_come != 0 && (asked || to_come + ring.last_packet > ring.level().size)
    }

    /// The blocks that the context has sent, if its sender has used up the credits that it began with and no others.
    pub fn first_credits_spent(&self, context: SendContext) -> Option<usize> {
        let ring = self.rings[context].as_ref()?;
        let sent = self.credits.freed(context) as usize;
        (ring.level().size.checked_sub(sent)? < ring.largest_packet).then_some(sent)
    }

    /// Whether the free blocks that the sender knows of are too few for its largest packet.
    pub fn starves_its_sender(&self, context: SendContext) -> bool {
        let Some(ring) = &self.rings[context] else { return false };
        self.credits.unknown(context) + ring.largest_packet > ring.level().size
    }

    /// A running context's blocks that hold whole packets, and those that hold parts of one.
    pub fn blocks_in_use(&self, context: SendContext) -> Option<(usize, usize)> {
        self.rings[context].as_ref().map(|ring| (ring.level().used, ring.unfinished()))
    }
}
