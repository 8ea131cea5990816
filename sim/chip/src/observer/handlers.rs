//! What the driver's handlers and state machines are doing, as far as their register accesses tell.

use hfi1_bus::Bus;
use hfi1_csr::fields::{RcvArrayEntry, SdmaCtrl};
use hfi1_csr::reg::CCE_INT_STATUS;
use hfi1_csr::{Csr, Engine, Instance, Location, Slot, Source};
use hfi1_trace::{EngineState, Event, EventKind, EventSet};

/// Reports a write that is about to be made.
#[inline]
pub(crate) fn writing(bus: &mut Bus, location: Location, value: u64) {
    const KINDS: EventSet = EventSet::of(&[
        EventKind::CsrWrite,
        EventKind::Hfi1WriteRcvarray,
        EventKind::Hfi1Interrupt,
        EventKind::Hfi1SdmaEngineInterrupt,
        EventKind::Hfi1SdmaEngineProgress,
    ]);
    if bus.tracer.wants_any(KINDS) {
        report_write(bus, location, value);
    }
}

#[inline(never)]
fn report_write(bus: &mut Bus, location: Location, value: u64) {
    bus.trace(Event::RegisterWrite(location, value));
    match location.csr() {
        Csr::RCV_ARRAY(index) if RcvArrayEntry::from_bits(value).write_enable() => {
            bus.trace(Event::RcvArrayWrite(index.index(), value.into()))
        }
        // A handler clears what it has found pending, whereas `clear_all_interrupts` clears everything.
        Csr::CCE_INT_CLEAR(word) if value & !bus.regs.get(CCE_INT_STATUS, word) == 0 => {
            interrupts_taken(bus, word, value)
        }
        Csr::CCE_INT_FORCE(word) => {
            for engine in Engine::all() {
                if Source::sdma_progress(engine).position() == (word, value) {
                    bus.trace(Event::SdmaForcedProgress(engine, value));
                }
            }
        }
        _ => {}
    }
}

fn interrupts_taken(bus: &mut Bus, word: Slot<12>, taken: u64) {
    for bit in (0..64).filter(|bit| taken >> bit & 1 != 0) {
        let source = Source::wrapping(word.index() * 64 + bit);
        if bus.is_general(source) {
            bus.trace(Event::GeneralInterrupt(source));
        }
    }
    for engine in Engine::all() {
        let own = [Source::sdma_descriptor, Source::sdma_progress, Source::sdma_idle]
            .map(|source| source(engine).position());
        let status = own.iter().filter(|&&(at, _)| at == word).fold(0, |all, (_, bit)| all | taken & bit);
        if status != 0 {
            bus.trace(Event::SdmaInterrupt(engine, status));
        }
    }
}

/// `sdma_set_state` ends in one write of the control register, with the bits of `sdma_action_table`.
pub(super) fn engine_controlled(bus: &mut Bus, engine: Engine, state: &mut EngineState, control: SdmaCtrl) {
    let (current, new) = match (control.enable(), control.halt(), control.clean_up(), control.interrupts()) {
        (true, ..) => (*state, EngineState::Running),
        (_, true, ..) if *state == EngineState::Running => (*state, EngineState::IdleHaltWait),
        (_, true, ..) => (EngineState::HwDown, EngineState::HwStartUpHaltWait),
        (_, _, true, true) => (*state, EngineState::HwStartUpCleanWait),
        (_, _, true, false) => (*state, EngineState::HwCleanUpWait),
        (.., true) => (*state, EngineState::Idle),
        // The driver clears the register before its state machine starts.
        _ if *state == EngineState::HwDown => return,
        _ => (*state, EngineState::Unknown),
    };
    *state = new;
    bus.trace(Event::SdmaState(engine, current, new));
}
