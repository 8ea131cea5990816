//! Credit return: telling the host how many blocks each context has freed.

use hfi1_bus::Bus;
use hfi1_csr::fields::{CreditStatus, CreditWord};
use hfi1_csr::reg::{
    SEND_CTXT_CREDIT_CTRL, SEND_CTXT_CREDIT_RETURN_ADDR, SEND_CTXT_CREDIT_STATUS, SEND_CTXT_STATUS,
};
use hfi1_csr::{Each, Instance, SendContext, Sender, Source};
use hfi1_fault::{Fault, Kind};
use hfi1_time::{DelayLine, PioTimer, Time, Timer};
use hfi1_trace::Event;

/// The modulus of the counts that the host sees.
const COUNTER_RANGE: u64 = 2048;

/// A context's counts of blocks since it was initialised.
#[derive(Clone, Copy, Default)]
struct Account {
    freed: u64,
    reported: u64,
    /// The freed blocks that software can know of: a report counts once it has reached the host.
    known: u64,
    /// The reasons for a report that a fault holds back.
    withheld: Option<CreditWord>,
    /// The newest credit word, and when it reaches the host.
    newest: Option<(CreditWord, Time)>,
}

struct CreditReturn {
    context: SendContext,
    word: CreditWord,
    freed: u64,
    newly_freed: u64,
}

pub(crate) struct Credits {
    accounts: Each<SendContext, Account>,
    returns: DelayLine<CreditReturn>,
}

impl Default for Credits {
    fn default() -> Self {
        Self { accounts: Each::default(), returns: DelayLine::new(Timer::Pio(PioTimer::CreditReturn)) }
    }
}

impl Credits {
    pub(crate) fn freed(&self, context: SendContext) -> u64 {
        self.accounts[context].freed
    }

    /// The blocks that are free without software knowing it.
    #[inline]
    pub(crate) fn unknown(&self, context: SendContext) -> usize {
        (self.accounts[context].freed - self.accounts[context].known) as usize
    }

    /// Records that software has read the count of freed blocks from its register.
    pub(crate) fn mark_known(&mut self, context: SendContext) {
        self.accounts[context].known = self.accounts[context].freed;
    }

    /// Makes the reports that no fault holds back any more.
    pub(crate) fn resume(&mut self, bus: &mut Bus) {
        for context in SendContext::all() {
            if let Some(reasons) = self.accounts[context].withheld.take() {
                self.report(bus, context, reasons);
            }
        }
    }

    pub(crate) fn add(&mut self, context: SendContext, blocks: usize) {
        self.accounts[context].freed += blocks as u64;
    }

    #[inline]
    pub(crate) fn report_if_due(&mut self, bus: &mut Bus, context: SendContext, asked_by_pbc: bool) {
        let Account { freed, reported, .. } = self.accounts[context];
        let threshold = bus.regs.get(SEND_CTXT_CREDIT_CTRL, context).threshold();
        let over_threshold = threshold != 0 && freed - reported >= threshold;
        if asked_by_pbc || over_threshold {
            self.report(
                bus,
                context,
                CreditWord::new().with_due_to_pbc(asked_by_pbc).with_due_to_threshold(over_threshold),
            );
        } else {
            self.publish(bus, context);
        }
    }

    /// Starts the write of the credit word, with the `reasons` for it.
    pub(crate) fn report(&mut self, bus: &mut Bus, context: SendContext, reasons: CreditWord) {
        let account = &mut self.accounts[context];
        let picks = move |fault: &Fault, regs: &_| fault.picks_context(regs, context);
        if !reasons.due_to_error()
            && bus.try_fire(Kind::WithholdCredits, picks, Sender::Pio(context)).is_some()
        {
            account.withheld = Some(reasons);
            return self.publish(bus, context);
        }
        let newly_freed = account.freed - account.reported;
        bus.counters.credit_counter_wraps += account.freed / COUNTER_RANGE - account.reported / COUNTER_RANGE;
        account.reported = account.freed;

        let word = reasons
            .with_freed(account.freed % COUNTER_RANGE)
            .with_halted(bus.regs.get(SEND_CTXT_STATUS, context) != 0);
        // The same word on its way serves a repeated force too, so no guest can pile up writes.
        if newly_freed == 0 && account.newest.is_some_and(|(newest, due)| newest == word && due > bus.now()) {
            return;
        }
        let due = bus.start_write(8);
        account.newest = Some((word, due));
        self.returns.push(
            &mut bus.clock,
            due,
            CreditReturn { context, word, freed: account.freed, newly_freed },
        );
        self.publish(bus, context);
    }

    /// Completes the writes that are due. Each interrupt follows its write.
    pub(crate) fn complete_returns(&mut self, bus: &mut Bus) {
        while let Some(CreditReturn { context, word, freed, newly_freed }) = self.returns.pop(&mut bus.clock)
        {
            self.accounts[context].known = freed.max(self.accounts[context].known);
            // Eight contexts share a cache line (`cr_group_addresses`).
            let address = bus.regs.get(SEND_CTXT_CREDIT_RETURN_ADDR, context) + 8 * (context.index() % 8);
            bus.dma_write(SEND_CTXT_CREDIT_RETURN_ADDR.at(context), address, &word.into_bits().to_le_bytes());
            bus.counters.credit_returns += 1;
            bus.trace(Event::CreditReturn(context, address, word));
            bus.trace(Event::PioFree(context, newly_freed));
            if bus.regs.get(SEND_CTXT_CREDIT_CTRL, context).interrupt() {
                bus.raise(Source::send_credit(context));
            }
        }
    }

    /// Cancels a context's pending credit returns. After a disable the driver zeroes or frees the word.
    pub(crate) fn cancel_returns(&mut self, context: SendContext) {
        self.returns.remove(|pending| pending.context == context, drop);
        self.accounts[context].newest = None;
        self.accounts[context].withheld = None;
    }

    pub(crate) fn restart(&mut self, bus: &mut Bus, context: SendContext) {
        self.cancel_returns(context);
        self.accounts[context] = Account::default();
        self.publish(bus, context);
    }

    fn publish(&self, bus: &mut Bus, context: SendContext) {
        let Account { freed, reported, .. } = self.accounts[context];
        let status =
            CreditStatus::new().with_freed(freed % COUNTER_RANGE).with_reported(reported % COUNTER_RANGE);
        bus.regs.set(SEND_CTXT_CREDIT_STATUS, context, status);
    }
}
