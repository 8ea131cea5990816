//! The events that imitate Linux's tracepoints, worked out from what the chip sees.
//!
//! The kernel names its events by what a context or a packet is *for*, which no register states. The mirror infers
//! that from how the `hfi1` driver uses the chip. It can only read the registers, so the chip never depends on it.
#![forbid(unsafe_code)]

mod contexts;
mod interrupts;
mod packets;
mod rpcrdma;
mod sdma;

use hfi1_csr::fields::RcvArrayEntry;
use hfi1_csr::{Csr, Each, Engine, HfiId, Instance, Location, RegisterFile, Sparse, Write};
use hfi1_trace::{EngineState, Event, EventKind, EventSet, Place, RsmHistogram};

use crate::contexts::ContextPairs;
pub use crate::packets::{RECEIVED_EVENTS, SENT_EVENTS};
use crate::rpcrdma::{RPC_EVENTS, RpcObserver};

/// Where the mirror's events go.
pub trait Output {
    /// Whether any of these kinds is traced, and so worth working out.
    fn wants_any(&self, kinds: EventSet) -> bool;

    /// Takes an event, traced or not. `place` is for an event that does not name its context or engine.
    fn emit(&mut self, place: Option<Place>, event: Event);
}

/// What the mirror has inferred so far, about all the HFIs of a simulation.
#[derive(Default)]
pub struct MirrorState {
    drivers: Sparse<HfiId, DriverState>,
    rsm_histogram: RsmHistogram,
    rpc: RpcObserver,
}

/// What the mirror has inferred about the driver of one HFI.
#[derive(Default)]
struct DriverState {
    contexts: ContextPairs,
    engines: Each<Engine, EngineState>,
}

impl MirrorState {
    /// Follows a change of the events that are traced.
    pub fn selection_changed(&mut self, enabled: EventSet) {
        // The packets that the RPC decoder is about to miss would look lost for ever.
        if !enabled.intersects(RPC_EVENTS) {
            self.rpc = RpcObserver::default();
        }
    }
}

/// The mirror's view of one chip, for one call.
pub struct Mirror<'a, O> {
    hfi: HfiId,
    regs: &'a RegisterFile,
    state: &'a mut MirrorState,
    output: O,
}

impl<'a, O: Output> Mirror<'a, O> {
    /// A view of the chip `hfi`, whose registers are `regs`.
    #[inline(always)]
    pub fn new(hfi: HfiId, regs: &'a RegisterFile, state: &'a mut MirrorState, output: O) -> Self {
        Self { hfi, regs, state, output }
    }

    /// Forgets the driver's state, after a reset of the chip.
    pub fn reset(self) {
        self.state.drivers[self.hfi] = DriverState::default();
    }

    /// Reports a register write that is about to be made.
    #[inline(always)]
    pub fn before_write(self, location: Location, value: u64) {
        const KINDS: EventSet = EventSet::of(&[
            EventKind::Hfi1WriteRcvarray,
            EventKind::Hfi1Interrupt,
            EventKind::Hfi1SdmaEngineInterrupt,
            EventKind::Hfi1SdmaEngineProgress,
        ]);
        if self.output.wants_any(KINDS) {
            self.report_write(location, value);
        }
    }

    #[inline(never)]
    fn report_write(mut self, location: Location, value: u64) {
        match location.csr() {
            Csr::RCV_ARRAY(index) if RcvArrayEntry::from_bits(value).write_enable() => {
                self.emit(Event::RcvArrayWrite(index.index(), value.into()))
            }
            Csr::CCE_INT_CLEAR(word) => self.interrupts_cleared(word, value),
            Csr::CCE_INT_FORCE(word) => self.interrupts_forced(word, value),
            _ => {}
        }
    }

    /// Follows a register write that the units have acted on, whatever is traced.
    #[inline(always)]
    pub fn after_write(self, write: &Write) {
        match write.csr {
            Csr::SEND_CTXT_CHECK_JOB_KEY(context) => self.send_job_key_written(context),
            Csr::RCV_KEY_CTRL(context) => self.receive_job_key_written(context, write.fields()),
            Csr::RCV_CTXT_CTRL(context) => self.receive_control_written(context, write),
            Csr::SEND_DMA_CTRL(engine) => self.engine_control_written(engine, write.fields()),
            _ => {}
        }
    }

    fn emit(&mut self, event: Event) {
        self.output.emit(None, event);
    }

    fn emit_at(&mut self, place: impl Into<Place>, event: Event) {
        self.output.emit(Some(place.into()), event);
    }
}
