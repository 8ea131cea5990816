//! Programmed I/O: 160 send contexts, each a ring of 64-byte blocks that a CPU stores packets into.
//!
//! There is no doorbell. A packet is launched when every byte of its blocks has arrived, in whatever order, and
//! its blocks come back as credits, written to host memory, once the port has sent it. The port also makes the
//! send checks, which it shares with SDMA.
#![forbid(unsafe_code)]

mod checker;
mod credits;
mod inspect;
mod ring;

use hfi1_bus::{Bus, Departure, Release, Transfer};
use hfi1_csr::fields::{CreditCtrl, CreditWord, PioErrors, PioInit, SendCtxtCtrl};
use hfi1_csr::flags::SendCtxtErrors;
use hfi1_csr::reg::{SEND_CTXT_CREDIT_CTRL, SEND_CTXT_CTRL, SEND_CTXT_STATUS};
use hfi1_csr::{Csr, Each, Instance, PIO_CONTEXT_STRIDE, PIO_SOP_ALIAS, SendContext, Sender, Write, banks};
use hfi1_time::{DelayLine, PioTimer, Time, Timer};
use hfi1_trace::{Event, Mistake};
use hfi1_wire::{BLOCK_BYTES, Packet, Pbc};

use crate::credits::Credits;
use crate::ring::{Ring, SendMemory, Stored};

/// The PIO unit.
pub struct Pio {
    memory: SendMemory,
    /// Each context's ring, which it has while it is enabled and not halted.
    rings: Each<SendContext, Option<Ring>>,
    credits: Credits,
    launching: DelayLine<(SendContext, Packet)>,
    /// The earliest next launch. With one a clock at most, the port refuses a bad packet before it gets the next.
    next_launch: Time,
}

impl Default for Pio {
    fn default() -> Self {
        Self {
            memory: SendMemory::default(),
            rings: Each::default(),
            credits: Credits::default(),
            launching: DelayLine::new(Timer::Pio(PioTimer::Launch)),
            next_launch: Time::ZERO,
        }
    }
}

impl Pio {
    /// Takes one store by a CPU, at `offset` into the PIO window.
    #[inline]
    pub fn store(&mut self, bus: &mut Bus, offset: u64, data: &[u8]) {
        let number = (offset % PIO_SOP_ALIAS / PIO_CONTEXT_STRIDE) as usize;
        let Some(context) =
            SendContext::new(number).filter(|&context| bus.regs.get(SEND_CTXT_CTRL, context).enable())
        else {
            // Assumed: this is what causes `PioWriteBadCtxt`. The driver only names the bit.
            bus.mistake(Mistake::StoreToDisabledContext(number));
            return bus.latch_errors(
                banks::PIO,
                (),
                PioErrors::new().with_write_bad_context(true).into_bits(),
            );
        };
        // Writers learn of a halt late, so their stores are no further mistake.
        let Some(ring) = &mut self.rings[context] else { return };
        let place = (offset % PIO_CONTEXT_STRIDE) as usize;
        match ring.store(&mut self.memory, place, offset >= PIO_SOP_ALIAS, data) {
            Ok(Stored::Partial) => {}
            Ok(Stored::BlockComplete) => {
                checker::check_credit(bus, context, ring, &self.credits, place / BLOCK_BYTES);
                self.block_completed(bus, context)
            }
            Err(error) => self.refuse(bus, context, error),
        }
    }

    fn block_completed(&mut self, bus: &mut Bus, context: SendContext) {
        let ready = bus.start_store(BLOCK_BYTES);
        while let Some(ring) = &mut self.rings[context] {
            match ring.take_packet(&self.memory, bus.pool) {
                Ok(Some(packet)) => {
                    bus.trace(Event::PioRing(context, ring.level()));
                    let due = ready.max(self.next_launch);
                    self.next_launch = due + bus.timing.core_clock;
                    self.launching.push(&mut bus.clock, due, (context, packet));
                    if !ring.is_next_block_complete() {
                        break;
                    }
                }
                Ok(None) => break,
                Err(error) => self.refuse(bus, context, error),
            }
        }
    }

    /// Acts on a write to a register.
    #[inline]
    pub fn written(&mut self, bus: &mut Bus, write: &Write) {
        match write.csr {
            Csr::SEND_CTXT_CTRL(context) if write.rising::<SendCtxtCtrl>().enable() => {
                self.start(bus, context)
            }
            Csr::SEND_CTXT_CTRL(context) if write.falling::<SendCtxtCtrl>().enable() => {
                self.stop(bus, context);
                self.credits.cancel_returns(context);
            }
            // Even with nothing to report: `hfi1_sc_wantpiobuf_intr` forces a return to be sure of an interrupt.
            Csr::SEND_CTXT_CREDIT_FORCE(context)
                if write.rising::<u64>() & 1 != 0 && bus.regs.get(SEND_CTXT_CTRL, context).enable() =>
            {
                self.credits.report(bus, context, CreditWord::new().with_due_to_force(true));
            }
            Csr::SEND_CTXT_CREDIT_CTRL(context) => {
                if CreditCtrl::from_bits(write.previous ^ write.value).interrupt() {
                    bus.trace(Event::WantPioInterrupt(context, write.fields()));
                }
                if self.rings[context].is_some() {
                    self.credits.report_if_due(bus, context, false);
                }
            }
            // Finishes at once, because `pio_init_wait_progress` polls only six times.
            Csr::SEND_PIO_INIT_CTXT(()) => {
                let init: PioInit = write.fields();
                let chosen =
                    |context: &SendContext| init.all() || init.single() && init.context() == context.index();
                SendContext::all().filter(chosen).for_each(|context| self.initialise(bus, context));
            }
            _ => {}
        }
    }

    /// Acts on a read of a register.
    #[inline]
    pub fn read(&mut self, csr: Csr) {
        if let Csr::SEND_CTXT_CREDIT_STATUS(context) = csr {
            self.credits.mark_known(context);
        }
    }

    /// Returns the credits that a fault has held back, unless it still does.
    pub fn resume(&mut self, bus: &mut Bus) {
        self.credits.resume(bus);
    }

    /// Handles a wakeup of one of the unit's timers.
    #[inline]
    pub fn wake(&mut self, bus: &mut Bus, timer: PioTimer) {
        match timer {
            PioTimer::Launch => self.launch_packets(bus),
            PioTimer::CreditReturn => self.credits.complete_returns(bus),
        }
    }

    #[inline]
    fn launch_packets(&mut self, bus: &mut Bus) {
        while let Some((context, packet)) = self.launching.pop(&mut bus.clock) {
            let early = bus.regs.get(SEND_CTXT_CREDIT_CTRL, context).early_return();
            bus.hand_over(Transfer::Launch(
                Sender::Pio(context),
                packet,
                if early { Release::Early } else { Release::Late },
            ));
        }
    }

    /// Takes the port's report of what became of the context's oldest packet.
    #[inline]
    pub fn departed(&mut self, bus: &mut Bus, context: SendContext, pbc: Pbc, departure: Departure) {
        // When all contexts are initialised at once, the port may send a packet of one before it gets the withdrawal.
        let Some(ring) = self.rings[context].as_mut().filter(|ring| ring.level().used != 0) else { return };
        match departure {
            Departure::Gone => {
                bus.counters.pio_ring_wraps += u64::from(ring.free(pbc.blocks()));
                bus.trace(Event::PioRing(context, ring.level()));
                self.credits.add(context, pbc.blocks());
                self.credits.report_if_due(bus, context, pbc.return_credits());
            }
            // Assumed: a failed send check is what causes this bit. How the checks compare is assumed too, in the link
            // unit.
            Departure::Refused => self.refuse(bus, context, SendCtxtErrors::DISALLOWED_PACKET),
        }
    }

    /// Halts every running context, without an error. The driver initialises them again after the freeze.
    pub fn freeze(&mut self, bus: &mut Bus) {
        for context in SendContext::all() {
            if self.rings[context].is_some() {
                self.stop(bus, context);
                bus.regs.set(SEND_CTXT_STATUS, context, 1);
            }
        }
    }

    /// Starts a context. The ring's base and size are latched here, so later writes cannot move it under its packets.
    fn start(&mut self, bus: &mut Bus, context: SendContext) {
        let control = bus.regs.get(SEND_CTXT_CTRL, context);
        if !control.enable() || bus.regs.get(SEND_CTXT_STATUS, context) != 0 {
            return;
        }
        if !Ring::fits(control) {
            bus.mistake(Mistake::ImpossibleValue(SEND_CTXT_CTRL.at(context), control.into_bits()));
        }
        self.memory.allocate();
        let ring = self.rings[context].insert(Ring::new(control, self.credits.freed(context)));
        bus.trace(Event::PioRing(context, ring.level()));
    }

    fn stop(&mut self, bus: &mut Bus, context: SendContext) {
        if self.rings[context].take().is_some() {
            let sender = Sender::Pio(context);
            self.launching.remove(|(owner, _)| *owner == context, |(_, packet)| bus.abandon(sender, packet));
            bus.hand_over(Transfer::Withdraw(sender));
        }
    }

    fn refuse(&mut self, bus: &mut Bus, context: SendContext, error: SendCtxtErrors) {
        self.halt(bus, context, error);
        bus.mistake(Mistake::SendContextHalted(context, error));
    }

    /// Halts a running context with an error.
    pub fn halt(&mut self, bus: &mut Bus, context: SendContext, error: SendCtxtErrors) {
        self.stop(bus, context);
        bus.regs.set(SEND_CTXT_STATUS, context, 1);
        self.credits.report(bus, context, CreditWord::new().with_due_to_error(true));
        bus.latch_errors(banks::SEND_CONTEXT, context, error);
    }

    fn initialise(&mut self, bus: &mut Bus, context: SendContext) {
        self.stop(bus, context);
        self.credits.restart(bus, context);
        bus.regs.set(SEND_CTXT_STATUS, context, 0);
        self.start(bus, context);
    }
}
