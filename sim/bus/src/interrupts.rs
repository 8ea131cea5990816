//! Interrupt sources, their masks and their map to MSI-X vectors.
//!
//! Required by `general_interrupt`, `sdma_interrupt` and `receive_context_interrupt`: each *source* sends one
//! message when it is both pending and unmasked, and stays silent until it is cleared. One edge for each
//! vector would lose interrupts.

use hfi1_csr::reg::{CCE_INT_BLOCKED, CCE_INT_COUNTER_ARRAY32, CCE_INT_MAP, CCE_INT_MASK, CCE_INT_STATUS};
use hfi1_csr::{Csr, ErrorBank, Instance, Slot, Source, Value, Vector, Write, banks};
use hfi1_fault::{Fault, Kind};
use hfi1_trace::Event;

use crate::Bus;

impl Bus<'_> {
    /// Makes `source` pending.
    #[inline]
    pub fn raise(&mut self, source: Source) {
        let (word, bit) = source.position();
        self.raise_all(word, bit);
    }

    /// Latches `errors` in `bank`. New unmasked ones raise its source once: as a level they would cause an interrupt
    /// storm.
    pub fn latch_errors<I: Instance, V: Value>(&mut self, bank: ErrorBank<I, V>, instance: I, errors: V) {
        let latched = self.regs.get(bank.status, instance).raw();
        self.regs.set(bank.status, instance, V::from_raw(latched | errors.raw()));
        if let Some(source) = bank.source_for(self.regs, instance, errors.raw() & !latched) {
            self.raise(source);
        }
    }

    /// Acts on a write to an interrupt register or an error mask.
    #[inline]
    pub fn interrupt_register_written(&mut self, write: &Write) {
        match write.csr {
            Csr::CCE_INT_FORCE(word) => self.raise_all(word, write.value),
            Csr::CCE_INT_MASK(word) => self.raise_all(word, 0),
            Csr::CCE_INT_CLEAR(word) => {
                self.regs.update(CCE_INT_BLOCKED, word, |sent| sent & !write.value);
                self.raise_all(word, 0);
            }
            _ => {
                if let Some(source) = banks::unmasked_by(self.regs, write) {
                    self.raise(source);
                }
            }
        }
    }

    fn raise_all(&mut self, word: Slot<12>, bits: u64) {
        let pending = self.regs.get(CCE_INT_STATUS, word) | bits;
        let sent = self.regs.get(CCE_INT_BLOCKED, word);
        let mut due = pending & self.regs.get(CCE_INT_MASK, word) & !sent;
        self.regs.set(CCE_INT_STATUS, word, pending);
        while due != 0 {
            let source = Source::wrapping(word.index() * 64 + due.trailing_zeros() as usize);
            if !self.shares_pending_message(source) {
                self.regs.update(CCE_INT_BLOCKED, word, |sent| sent | source.position().1);
                self.send_message(source);
            }
            due &= due - 1;
        }
    }

    /// Assumed: an engine's three sources have one message outstanding on a vector that they share. A real CPU
    /// merges messages that are so close; an emulated one takes both, and `sdma_interrupt` logs the second.
    fn shares_pending_message(&self, source: Source) -> bool {
        let Some(siblings) = source.engine_sources() else { return false };
        let vector = |source: Source| self.regs.byte(CCE_INT_MAP, source.index());
        siblings.into_iter().any(|other| {
            let (word, bit) = other.position();
            self.regs.get(CCE_INT_BLOCKED, word) & bit != 0 && vector(other) == vector(source)
        })
    }

    fn send_message(&mut self, source: Source) {
        let vector = Vector::wrapping(self.regs.byte(CCE_INT_MAP, source.index()).into());
        let picks = |fault: &Fault, _: &_| fault.picks_source(source);
        if self
            .try_fire(Kind::LoseInterrupt, picks, format_args!("source {source} vector {vector}"))
            .is_some()
        {
            return;
        }
        self.regs.count(CCE_INT_COUNTER_ARRAY32, source.counter(), 1);
        self.counters.interrupts += 1;
        self.trace(Event::Interrupt(source, vector));
        self.mirror().message_sent(source);
        self.host.interrupt(self.hfi, vector);
    }
}
