//! Expected receive: the sender names a buffer by its TID, and a flow keeps track of the packets' order.

use hfi1_csr::fields::TidFlow;
use hfi1_csr::flags::rcv_counter;
use hfi1_csr::reg::{
    RCV_ARRAY, RCV_COUNTER_ARRAY32, RCV_CTRL, RCV_CTXT_CTRL, RCV_TID_CTRL, RCV_TID_FLOW_TABLE,
};
use hfi1_csr::{Flow, Instance, RcvContext, RegisterFile, Slot};
use hfi1_wire::{Bth, Kdeth, Rhf};

use crate::delivery::Segments;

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
    let mut segments = Segments::default();
    let mut skip = kdeth.byte_offset();
    let mut left = bytes;
    for half in (0..2).filter(|half| kdeth.tid_control() >> half & 1 != 0) {
        let (address, size) =
            regs.get(RCV_ARRAY, Slot::at(span.first() + 2 * kdeth.tid() + half)).buffer()?;
        let here = left.min(size.saturating_sub(skip));
        segments[half] = (address + skip, here);
        skip = skip.saturating_sub(size);
        left -= here;
    }
    (left == 0).then_some(segments)
}

/// The result of a packet's flow check. Nothing changes until [`Self::commit`], so a held packet can be checked again.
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
        let generation = psn >> SEQUENCE_BITS;
        let sequence = psn % (1 << SEQUENCE_BITS);

        let accepted = Self { keep_payload: true, keep_header: true, error: 0, flow, entry_after: entry };
        if !regs.get(RCV_CTXT_CTRL, context).tid_flows() || !entry.valid() {
            accepted
        } else if generation != entry.generation() {
            Self {
                keep_payload: entry.keep_payload_on_generation_error(),
                keep_header: entry.keep_header_on_generation_error(),
                error: Rhf::FLOW_GENERATION_ERROR,
                entry_after: entry.with_generation_error_seen(true),
                flow,
            }
        } else if sequence != entry.sequence() || entry.sequence_error_seen() {
            Self {
                keep_payload: entry.keep_after_sequence_error(),
                error: Rhf::FLOW_SEQUENCE_ERROR,
                entry_after: entry.with_sequence_error_seen(true),
                ..accepted
            }
        } else {
            let suppressed = kdeth.suppress_header() && entry.allow_suppression();
            Self {
                keep_header: !suppressed,
                entry_after: entry.with_sequence((sequence + 1) % (1 << SEQUENCE_BITS)),
                ..accepted
            }
        }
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
