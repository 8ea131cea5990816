//! Send DMA: 16 engines that gather packets from host memory, as a ring of descriptors tells them.
#![forbid(unsafe_code)]

mod ahg;
mod checker;
mod engine;
mod extent;
mod gather;
mod prefetch;

use hfi1_bus::Bus;
use hfi1_csr::flags::SdmaErrors;
use hfi1_csr::{Csr, Each, Engine, Instance, Write, banks};
use hfi1_time::SdmaTimer;
use hfi1_wire::Pbc;

use crate::engine::SdmaEngine;

/// The SDMA unit.
pub struct Sdma {
    engines: Each<Engine, SdmaEngine>,
}

impl Default for Sdma {
    fn default() -> Self {
        Self { engines: Each::from_fn(SdmaEngine::new) }
    }
}

impl Sdma {
    /// Acts on a write to a register.
    #[inline]
    pub fn written(&mut self, bus: &mut Bus, write: &Write) {
        match write.csr {
            Csr::SEND_DMA_TAIL(engine) => self.engines[engine].tail_written(bus),
            Csr::SEND_DMA_CTRL(engine) => self.engines[engine].control_written(bus, write),
            Csr::SEND_DMA_LEN_GEN(engine) => self.engines[engine].length_written(write),
            _ => {}
        }
    }

    /// Handles a wakeup of one of an engine's timers.
    #[inline]
    pub fn wake(&mut self, bus: &mut Bus, engine: Engine, timer: SdmaTimer) {
        match timer {
            SdmaTimer::Fetch => self.engines[engine].descriptors_arrived(bus),
            SdmaTimer::Gather => self.engines[engine].data_arrived(bus),
            SdmaTimer::Idle => self.engines[engine].idle_timeout(bus),
        }
    }

    /// Takes the port's report that the engine's oldest packet has gone. An engine carries on after a failed check.
    #[inline]
    pub fn departed(&mut self, bus: &mut Bus, engine: Engine, pbc: Pbc) {
        self.engines[engine].departed(bus, pbc);
    }

    /// Raises an error in an engine. All but bit 9 halt it: `sdma_engine_error` restarts no engine for that bit.
    pub fn fail(&mut self, bus: &mut Bus, engine: Engine, error: SdmaErrors) {
        const HARMLESS: SdmaErrors = SdmaErrors::from_bits_retain(1 << 9);
        if error == HARMLESS {
            bus.latch_errors(banks::ENGINE, engine, error)
        } else {
            self.engines[engine].halt(bus, error)
        }
    }

    /// Starts the work that a fault has held up, unless it still does.
    pub fn resume(&mut self, bus: &mut Bus) {
        Engine::all().for_each(|engine| self.engines[engine].advance(bus));
    }

    /// Stops every engine without an error. The heads stay readable, for the driver completes packets by them.
    pub fn freeze(&mut self, bus: &mut Bus) {
        Engine::all().for_each(|engine| self.engines[engine].discard_work(bus));
    }

    /// Rewinds every ring. Required by `sdma_unfreeze`, which commands no clean-up.
    pub fn unfreeze(&mut self, bus: &mut Bus) {
        Engine::all().for_each(|engine| self.engines[engine].clean_up(bus));
    }
}
