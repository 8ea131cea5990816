//! Which contexts belong to user processes, for `hfi1_ctxt_info` and `hfi1_uctxtdata`.

use hfi1_csr::fields::{CreditWord, RcvCtxtCtrl, RcvKeyCtrl, buffer_bytes};
use hfi1_csr::reg::*;
use hfi1_csr::{BusAddr, Each, RcvContext, RegisterFile, SendContext, Slot, Write};
use hfi1_trace::{Event, UserContext};

use crate::{Mirror, Output};

/// The send context that goes with each receive context.
///
/// `hfi1_set_ctxt_jkey` gives a send context its job key, and then the receive context of the same pair.
#[derive(Default)]
pub(crate) struct ContextPairs {
    last_keyed: Option<SendContext>,
    partners: Each<RcvContext, Option<SendContext>>,
}

impl<O: Output> Mirror<'_, O> {
    pub(crate) fn send_job_key_written(self, context: SendContext) {
        self.state.drivers[self.hfi].contexts.last_keyed = Some(context);
    }

    pub(crate) fn receive_job_key_written(self, context: RcvContext, key: RcvKeyCtrl) {
        let pairs = &mut self.state.drivers[self.hfi].contexts;
        pairs.partners[context] = pairs.last_keyed.take().filter(|_| key.enable());
    }

    pub(crate) fn receive_control_written(mut self, context: RcvContext, write: &Write) {
        if write.rising::<RcvCtxtCtrl>().enable()
            && let Some(partner) = self.user_send_context(context)
        {
            let user = describe(self.regs, context, partner);
            self.emit(Event::UserContextInfo(&user));
            self.emit(Event::UserContextData(&user));
        }
    }

    /// The send context that goes with `context`, if both belong to a user process.
    pub(crate) fn user_send_context(&self, context: RcvContext) -> Option<SendContext> {
        self.state.drivers[self.hfi].contexts.partners[context].filter(|&partner| is_user(self.regs, partner))
    }
}

/// Whether a send context is a user's. The driver restricts the opcodes of no other.
pub(crate) fn is_user(regs: &RegisterFile, context: SendContext) -> bool {
    regs.get(SEND_CTXT_CHECK_OPCODE, context).mask() != 0
}

fn describe(regs: &RegisterFile, context: RcvContext, partner: SendContext) -> UserContext {
    let eager = regs.get(RCV_EGR_CTRL, context);
    let first = regs.get(RCV_ARRAY, Slot::at(eager.first())).buffer();
    let packed_size = buffer_bytes(regs.get(RCV_CTXT_CTRL, context).eager_size_code());
    UserContext {
        context,
        credits: regs.get(SEND_CTXT_CTRL, partner).depth(),
        credit_word: CreditWord::new().with_freed(regs.get(SEND_CTXT_CREDIT_STATUS, partner).reported()),
        header_queue: regs.get(RCV_HDR_ADDR, context),
        header_entries: regs.header_entries(context),
        header_entry_bytes: regs.header_entry_dwords(context) * 4,
        first_eager_buffer: first.map_or(BusAddr(0), |(address, _)| address),
        eager_buffers: eager.entries(),
        eager_buffer_bytes: packed_size.or(first.map(|(_, bytes)| bytes)).unwrap_or(0),
    }
}
