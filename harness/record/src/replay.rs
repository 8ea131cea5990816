//! Giving a simulation the inputs of a recording.

use std::io::{BufRead, Seek};

use hfi1_csr::Location;
use hfi1_model::{FaultError, FaultId, HfiId, Input, Instance, Simulation, Time};

use crate::error::{Error, damaged};
use crate::format::{Access, Step};
use crate::host::{Divergence, ReplayHost};
use crate::reader::Ending;
use crate::recording::Recording;

/// What a replay has found. The simulation's clock tells when it ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// How the recording ends.
    pub ending: Ending,
    /// `None` if the model did all that the recording has, and nothing else.
    pub divergence: Option<Divergence>,
}

impl<R: BufRead + Seek> Recording<R> {
    /// Gives every input to a new simulation of [`Self::setup`], whatever differs on the way. `retrace` hears of
    /// each change of the traced events.
    pub fn replay(
        mut self,
        simulation: &mut Simulation<ReplayHost>,
        retrace: &mut dyn FnMut(&mut Simulation<ReplayHost>, &str),
    ) -> Result<Outcome, Error> {
        let time_scale = self.setup.timing.time_scale;
        let mut steps = self.steps()?;
        *simulation.host_mut() = ReplayHost::new(steps.format(), time_scale);
        while let Some((time, step)) = simulation.host_mut().begin_step(&mut steps)? {
            while let Some(due) = simulation.next_due().filter(|&due| due <= time) {
                simulation.host_mut().now = due;
                simulation.step(due);
            }
            simulation.host_mut().now = time;
            simulation.run_until(time);
            take(simulation, &step, retrace)?;
            simulation.host_mut().end_step();
        }
        Ok(Outcome { ending: steps.ending(), divergence: simulation.host().divergence().cloned() })
    }
}

fn take(
    simulation: &mut Simulation<ReplayHost>,
    step: &Step,
    retrace: &mut dyn FnMut(&mut Simulation<ReplayHost>, &str),
) -> Result<(), Error> {
    match step {
        Step::Read(access) => {
            let mut read = vec![0; access.bytes.len()];
            apply(
                simulation,
                access.hfi,
                Input::Read { space: access.space(), offset: access.offset, into: &mut read },
            )?;
            if read != *access.bytes {
                simulation.host_mut().note_difference(|| misread(access, &read));
            }
        }
        Step::Write(access) => apply(
            simulation,
            access.hfi,
            Input::Write { space: access.space(), offset: access.offset, data: &access.bytes },
        )?,
        Step::Reset { hfi } => apply(simulation, *hfi, Input::Reset)?,
        Step::Inject(fault) => {
            let injected = simulation.inject(Time::ZERO, &fault.parse().map_err(damaged)?);
            note_refusal(simulation, injected.err());
        }
        Step::Lift(id) => {
            let lifted = simulation.lift(Time::ZERO, id.map(FaultId));
            note_refusal(simulation, lifted.err());
        }
        Step::Trace(events) => retrace(simulation, events),
        Step::Wait | Step::End => {}
    }
    Ok(())
}

fn apply(simulation: &mut Simulation<ReplayHost>, hfi: u8, input: Input) -> Result<(), Error> {
    let hfi = HfiId::new(hfi.into()).ok_or_else(|| damaged(format_args!("it names HFI {hfi}")))?;
    simulation.apply(Time::ZERO, hfi, input).map_err(damaged)
}

/// A model in which earlier faults last longer may have no room for a fault that the recorded one took.
fn note_refusal(simulation: &mut Simulation<ReplayHost>, refusal: Option<FaultError>) {
    if let Some(refusal) = refusal {
        simulation
            .host_mut()
            .note_difference(|| format!("the model refuses a change of the faults ({refusal})"));
    }
}

/// Names the first quadword that differs.
fn misread(access: &Access, read: &[u8]) -> String {
    let words = access.bytes.chunks(8).zip(read.chunks(8)).zip((access.offset..).step_by(8));
    let ((recorded, found), offset) =
        words.into_iter().find(|((recorded, found), _)| recorded != found).unwrap_or_default();
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let place = match Location::decode(offset).filter(|_| access.in_bar) {
        Some(register) => register.to_string(),
        None => format!(
            "offset {offset:#x} in {}",
            if access.in_bar { "BAR 0" } else { "the configuration space" }
        ),
    };
    format!(
        "{place} of hfi1_{} reads {:#x}, where the recording has {:#x}",
        access.hfi,
        number(found),
        number(recorded)
    )
}
