//! Expected receive: the sender names a buffer by its TID, and a flow keeps track of the packets' order.

use hfi1_csr::fields::TidFlow;
use hfi1_csr::flags::rcv_counter;
use hfi1_csr::reg::{
    RCV_ARRAY, RCV_COUNTER_ARRAY32, RCV_CTRL, RCV_CTXT_CTRL, RCV_TID_CTRL, RCV_TID_FLOW_TABLE,
};
use hfi1_csr::{Flow, Instance, RcvContext, RegisterFile, Slot};
use hfi1_wire::{Bth, Kdeth, Rhf};

use crate::landing::Segments;

const SEQUENCE_BITS: u32 = 11;

/// Where a payload goes, or `None` if any of it would miss the context's valid buffers.
///
/// A TID names a pair of RcvArray entries. With both chosen, they count as one buffer.
#[inline]
pub(crate) fn buffers(
    regs: &RegisterFile,
    context: RcvContext,
    kdeth: Kdeth,
    bytes: usize,
) -> Option<Segments> {
    let span = regs.get(RCV_TID_CTRL, context);
    if 2 * kdeth.tid() >= span.entries() {
        return None;
    }
    let (mut segments, mut skip, mut left) = (Segments::default(), kdeth.byte_offset(), bytes);
    for half in (0..2).filter(|half| kdeth.tid_control() >> half & 1 != 0) {
        let (address, size) =
            regs.get(RCV_ARRAY, Slot::at(span.first() + 2 * kdeth.tid() + half)).buffer()?;
        let here = left.min(size.saturating_sub(skip));
        segments[half] = (address + skip, here);
        (skip, left) = (skip.saturating_sub(size), left - here);
    }
    (left == 0).then_some(segments)
}

/// What a packet's flow makes of it. Nothing changes until [`Self::commit`], so a held packet can be checked again.
pub(crate) struct FlowCheck {
    pub(crate) keep_payload: bool,
    pub(crate) keep_header: bool,
    /// The RHF's `type_error`.
    pub(crate) error: u8,
    flow: (RcvContext, Flow),
    entry_after: TidFlow,
}

impl FlowCheck {
    #[inline]
    pub(crate) fn of(regs: &RegisterFile, context: RcvContext, bth: Bth, kdeth: Kdeth) -> Self {
        let flow = (context, Flow::wrapping(bth.qp() as usize >> 11));
        let entry = regs.get(RCV_TID_FLOW_TABLE, flow);
        let psn = if regs.get(RCV_CTRL, ()).extended_psn() { bth.psn() } else { bth.psn() & 0xff_ffff };
        let (generation, sequence) = (psn >> SEQUENCE_BITS, psn % (1 << SEQUENCE_BITS));

        let (keep_payload, keep_header, error, entry_after) =
            if !regs.get(RCV_CTXT_CTRL, context).tid_flows() || !entry.valid() {
                (true, true, 0, entry)
            } else if generation != entry.generation() {
                let (payload, header) =
                    (entry.keep_payload_on_generation_error(), entry.keep_header_on_generation_error());
                (payload, header, Rhf::FLOW_GENERATION_ERROR, entry.with_generation_error_seen(true))
            } else if sequence != entry.sequence() || entry.sequence_error_seen() {
                (
                    entry.keep_after_sequence_error(),
                    true,
                    Rhf::FLOW_SEQUENCE_ERROR,
                    entry.with_sequence_error_seen(true),
                )
            } else {
                let suppressed = kdeth.suppress_header() && entry.allow_suppression();
                (true, !suppressed, 0, entry.with_sequence((sequence + 1) % (1 << SEQUENCE_BITS)))
            };
        Self { keep_payload, keep_header, error, flow, entry_after }
    }

    pub(crate) fn commit(&self, regs: &mut RegisterFile) {
        regs.set(RCV_TID_FLOW_TABLE, self.flow, self.entry_after);
        match self.error {
            Rhf::FLOW_GENERATION_ERROR => regs.count(RCV_COUNTER_ARRAY32, rcv_counter::FLOW_GEN_MISMATCH, 1),
            Rhf::FLOW_SEQUENCE_ERROR => regs.count(RCV_COUNTER_ARRAY32, rcv_counter::FLOW_SEQ_MISMATCH, 1),
            _ => {}
        }
    }
}
