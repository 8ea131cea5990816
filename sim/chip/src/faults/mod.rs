//! Faults that concern the chip as a whole: their triggers, and the errors that they raise.

pub(crate) mod reads;
mod states;

use hfi1_bus::Bus;
use hfi1_csr::flags::{SdmaErrors, SendCtxtErrors};
use hfi1_csr::{Engine, ErrorBank, Instance, SendContext, Sender, banks, fatal};
use hfi1_fault::{Fault, FaultId, Kind, Mode};
use hfi1_wire::PortStatus;

use crate::units::Units;

/// `RxCsrParityErr`, which is fatal.
const FREEZING_BIT: u8 = 63;

impl Units {
    /// Follows every input and event while a fault waits for something.
    #[cold]
    pub(crate) fn tend_faults(&mut self, bus: &mut Bus) {
        let came_up =
            self.link.furthest_state() >= self.port_goal || self.link.status() == PortStatus::Looped;
        if bus.advance_faults(came_up, |regs, state| states::is_in(self, regs, state)) {
            self.follow_faults(bus);
        }
        let instant = bus.faults().in_force().filter(|(_, fault)| fault.kind.mode() == Mode::Instant);
        for (id, fault) in instant.map(|(id, fault)| (id, fault.clone())).collect::<Vec<_>>() {
            self.raise_error(bus, id, &fault);
            self.deliver_mail(bus);
        }
    }

    pub(crate) fn lift_faults(&mut self, bus: &mut Bus, id: Option<FaultId>) {
        bus.lift(id);
        self.link.release_held(bus, id);
        self.follow_faults(bus);
    }

    fn follow_faults(&mut self, bus: &mut Bus) {
        self.link.follow_faults(bus);
        self.pio.resume(bus);
        self.sdma.resume(bus);
        self.deliver_mail(bus);
    }

    fn raise_error(&mut self, bus: &mut Bus, id: FaultId, fault: &Fault) {
        match fault.kind {
            Kind::SdmaError => self.latch(bus, id, banks::SDMA, fault.bit, fatal::SDMA),
            Kind::PioError => self.latch(bus, id, banks::PIO, fault.bit, fatal::PIO),
            Kind::EgressError => self.latch(bus, id, banks::EGRESS, fault.bit, fatal::EGRESS),
            Kind::ReceiveError => self.latch(bus, id, banks::RECEIVE, fault.bit, fatal::RECEIVE),
            Kind::Freeze => self.latch(bus, id, banks::RECEIVE, FREEZING_BIT, fatal::RECEIVE),
            _ => self.halt_senders(bus, id, fault),
        }
    }

    fn latch(&mut self, bus: &mut Bus, id: FaultId, bank: ErrorBank<(), u64>, bit: u8, fatal: u64) {
        let freezes = fatal >> bit & 1 != 0;
        let outcome = if freezes { ", which freezes the chip" } else { "" };
        bus.fire(id, &format_args!("bit {bit} of {}{outcome}", bank.status.at(())));
        if freezes {
            bus.counters.freezes += 1;
            self.freeze(bus);
        }
        bus.flag(bank, (), 1 << bit);
    }

    /// Only what runs can halt, so the fault stays in force until something does.
    fn halt_senders(&mut self, bus: &mut Bus, id: FaultId, fault: &Fault) {
        let senders: Vec<_> = if fault.kind == Kind::EngineError {
            let engines =
                Engine::all().filter(|&engine| fault.picks_engine(engine) && bus.regs.engine_runs(engine));
            engines.map(Sender::Sdma).collect()
        } else {
            let picked = |&context: &SendContext| {
                fault.picks_context(bus.regs, context) && self.pio.is_running(context)
            };
            SendContext::all().filter(picked).map(Sender::Pio).collect()
        };
        match senders[..] {
            [] => return,
            [only] => bus.fire(id, &format_args!("bit {} of {only}", fault.bit)),
            [first, ..] => {
                bus.fire(id, &format_args!("bit {} of {first} and {} more", fault.bit, senders.len() - 1))
            }
        }
        for sender in senders {
            match sender {
                Sender::Sdma(engine) => {
                    self.sdma.fail(bus, engine, SdmaErrors::from_bits_retain(1 << fault.bit))
                }
                Sender::Pio(context) => {
                    self.pio.halt(bus, context, SendCtxtErrors::from_bits_retain(1 << fault.bit))
                }
            }
        }
    }
}
