//! Faults that concern the chip as a whole: their triggers, and the errors that they raise.

pub(crate) mod reads;
mod states;

use hfi1_bus::Bus;
use hfi1_csr::flags::{SdmaErrors, SendCtxtErrors};
use hfi1_csr::{Engine, ErrorBank, Instance, SendContext, Sender, banks, fatal};
use hfi1_fault::{Effect, Fault, FaultId, Mode};
use hfi1_wire::PortStatus;

use crate::units::Units;

/// `RxCsrParityErr`, which is fatal.
const FREEZING_BIT: u8 = 63;
const NONE_FATAL: u64 = 0;

impl Units {
    /// Checks the triggers of pending faults, and fires the instant ones. Runs after every input and event while
    /// needed.
    #[cold]
    pub(crate) fn poll_faults(&mut self, bus: &mut Bus) {
        let came_up =
            self.link.furthest_state() >= self.port_goal || self.link.status() == PortStatus::Looped;
        if bus.advance_faults(came_up, |regs, state| states::is_in(self, regs, state)) {
            self.faults_changed(bus);
        }
        let instant = bus.faults().in_force().filter(|(_, fault)| fault.kind().mode() == Mode::Instant);
        for (id, fault) in instant.map(|(id, fault)| (id, fault.clone())).collect::<Vec<_>>() {
            self.raise_error(bus, id, &fault);
            self.deliver_mail(bus);
        }
    }

    pub(crate) fn clear_faults(&mut self, bus: &mut Bus, id: Option<FaultId>) {
        bus.clear_faults(id);
        self.link.release_held(bus, id);
        self.faults_changed(bus);
    }

    fn faults_changed(&mut self, bus: &mut Bus) {
        self.link.faults_changed(bus);
        self.pio.resume(bus);
        self.sdma.resume(bus);
        self.deliver_mail(bus);
    }

    fn raise_error(&mut self, bus: &mut Bus, id: FaultId, fault: &Fault) {
        match fault.effect {
            Effect::SdmaError { bit } => self.latch(bus, id, banks::SDMA, bit, fatal::SDMA),
            Effect::PioError { bit } => self.latch(bus, id, banks::PIO, bit, fatal::PIO),
            Effect::EgressError { bit } => self.latch(bus, id, banks::EGRESS, bit, fatal::EGRESS),
            Effect::ReceiveError { bit } => self.latch(bus, id, banks::RECEIVE, bit, fatal::RECEIVE),
            Effect::SendError { bit } => self.latch(bus, id, banks::SEND, bit, NONE_FATAL),
            Effect::CceError { bit } => self.latch(bus, id, banks::CCE, bit, NONE_FATAL),
            Effect::MiscError { bit } => self.latch(bus, id, banks::MISC, bit, NONE_FATAL),
            Effect::DccError { bit, code } => {
                bus.fire(id, &format_args!("bit {bit} of DCC_ERR_FLG"));
                self.link.raise_link_layer_error(bus, bit, code);
            }
            Effect::Error8051 { bit, code } => {
                bus.fire(id, &format_args!("bit {bit} of DC_DC8051_ERR_FLG"));
                self.link.raise_8051_error(bus, bit, code);
            }
            Effect::CableAlarm { bit } => {
                bus.fire(id, &format_args!("bit {bit} of the cable's alarms"));
                self.link.raise_cable_alarm(bus, bit);
            }
            Effect::Freeze => self.latch(bus, id, banks::RECEIVE, FREEZING_BIT, fatal::RECEIVE),
            Effect::EngineError { engines, bit } => {
                let running =
                    Engine::all().filter(|&engine| engines.passes(engine) && bus.regs.engine_runs(engine));
                let senders: Vec<_> = running.map(Sender::Sdma).collect();
                self.halt_senders(bus, id, &senders, bit);
            }
            Effect::ContextError { contexts, bit } => {
                let running = SendContext::all()
                    .filter(|&context| contexts.passes(bus.regs, context) && self.pio.is_running(context));
                let senders: Vec<_> = running.map(Sender::Pio).collect();
                self.halt_senders(bus, id, &senders, bit);
            }
            _ => unreachable!("{} is not an instant fault", fault.kind()),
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
        bus.latch_errors(bank, (), 1 << bit);
    }

    /// Halts `senders` with error `bit`. If none is running, the fault stays in force until one is.
    fn halt_senders(&mut self, bus: &mut Bus, id: FaultId, senders: &[Sender], bit: u8) {
        match senders {
            [] => return,
            [only] => bus.fire(id, &format_args!("bit {bit} of {only}")),
            [first, ..] => bus.fire(id, &format_args!("bit {bit} of {first} and {} more", senders.len() - 1)),
        }
        for &sender in senders {
            match sender {
                Sender::Sdma(engine) => self.sdma.fail(bus, engine, SdmaErrors::from_bits_retain(1 << bit)),
                Sender::Pio(context) => {
                    self.pio.halt(bus, context, SendCtxtErrors::from_bits_retain(1 << bit))
                }
            }
        }
    }
}
