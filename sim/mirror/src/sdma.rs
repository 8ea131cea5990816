//! The driver's state machine for each SDMA engine, for `hfi1_sdma_state`.

use hfi1_csr::Engine;
use hfi1_csr::fields::SdmaCtrl;
use hfi1_trace::{EngineState, Event};

use crate::{Mirror, Output};

impl<O: Output> Mirror<'_, O> {
    /// Infers the new state: `sdma_set_state` ends in one write of `SEND_DMA_CTRL`, from `sdma_action_table`.
    pub(crate) fn engine_control_written(mut self, engine: Engine, control: SdmaCtrl) {
        let state = &mut self.state.drivers[self.hfi].engines[engine];
        let (current, new) =
            match (control.enable(), control.halt(), control.clean_up(), control.interrupts()) {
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
        self.emit(Event::SdmaState(engine, current, new));
    }
}
