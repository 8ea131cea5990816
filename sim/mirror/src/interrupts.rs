//! Which of the driver's interrupt handlers runs, as far as the messages and its register writes tell.

use hfi1_csr::reg::{CCE_INT_MAP, CCE_INT_STATUS, RCV_CTXT_CTRL, RCV_HDR_TAIL_ADDR};
use hfi1_csr::{Engine, Instance, RcvContext, Slot, Source};
use hfi1_trace::{Event, EventKind, EventSet};

use crate::{Mirror, Output};

impl<O: Output> Mirror<'_, O> {
    /// Reports the MSI-X message of `source`, if `receive_context_interrupt` will take it.
    #[inline(always)]
    pub fn message_sent(self, source: Source) {
        if self.output.wants_any(EventSet::of(&[EventKind::Hfi1ReceiveInterrupt])) {
            self.report_receive_interrupt(source);
        }
    }

    #[inline(never)]
    fn report_receive_interrupt(mut self, source: Source) {
        let context = RcvContext::all().find(|&context| Source::receive_available(context) == source);
        let Some(context) = context.filter(|_| !self.is_general(source)) else { return };
        // Contexts whose tail the driver does not read share one dummy address.
        let address = |context| self.regs.get(RCV_HDR_TAIL_ADDR, context);
        let reads_tail = self.regs.get(RCV_CTXT_CTRL, context).tail_to_host()
            && RcvContext::all().all(|other| other == context || address(other) != address(context));
        self.emit(Event::ReceiveInterrupt(context, reads_tail));
    }

    pub(crate) fn interrupts_cleared(&mut self, word: Slot<12>, cleared: u64) {
        // A handler clears what it has found pending, whereas `clear_all_interrupts` clears everything.
        if cleared & !self.regs.get(CCE_INT_STATUS, word) != 0 {
            return;
        }
        for bit in (0..64).filter(|bit| cleared >> bit & 1 != 0) {
            let source = Source::wrapping(word.index() * 64 + bit);
            if self.is_general(source) {
                self.emit(Event::GeneralInterrupt(source));
            }
        }
        for engine in Engine::all() {
            let own = [Source::sdma_descriptor, Source::sdma_progress, Source::sdma_idle]
                .map(|source| source(engine).position());
            let status =
                own.iter().filter(|&&(at, _)| at == word).fold(0, |all, (_, bit)| all | cleared & bit);
            if status != 0 {
                self.emit(Event::SdmaInterrupt(engine, status));
            }
        }
    }

    pub(crate) fn interrupts_forced(&mut self, word: Slot<12>, forced: u64) {
        for engine in Engine::all() {
            if Source::sdma_progress(engine).position() == (word, forced) {
                self.emit(Event::SdmaForcedProgress(engine, forced));
            }
        }
    }

    /// Whether `general_interrupt` serves `source`. Source 0 always has that handler's vector.
    fn is_general(&self, source: Source) -> bool {
        self.regs.byte(CCE_INT_MAP, source.index()) == self.regs.byte(CCE_INT_MAP, 0)
    }
}
