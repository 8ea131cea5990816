//! Giving a simulation the inputs of a recording.

use std::io::BufRead;

use hfi1_csr::Location;
use hfi1_model::{FaultId, HfiId, Input, Instance, Simulation, Span, Time};

use crate::error::{Error, damaged};
use crate::format::{Access, Record, Step};
use crate::{Cast, Recording};

/// Far more than all the queues of 48 chips can move in one instant.
const MAX_STEP_BYTES: usize = 128 << 20;

/// How a replay ended. The simulation's clock tells when.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// At the end of the recording, having done the same.
    Whole,
    /// Likewise, but the recording has no proper end.
    Cut,
    /// At this first difference.
    Diverged(String),
}

impl<R: BufRead> Recording<R> {
    /// Replays it into a new simulation of [`Self::setup`]. `retrace` hears of each change of the traced events.
    pub fn replay(
        mut self,
        simulation: &mut Simulation<Cast>,
        retrace: &mut dyn FnMut(&mut Simulation<Cast>, &str),
    ) -> Result<Ending, Error> {
        let (mut encoded, mut read) = (Vec::new(), Vec::new());
        let ending = loop {
            encoded.clear();
            if !self.records.append_next(&mut encoded)? {
                return Ok(Ending::Cut);
            }
            let (record, rest) = postcard::take_from_bytes(&encoded).map_err(damaged)?;
            let calls = &mut simulation.host_mut().calls;
            if !rest.is_empty() || calls.len() > MAX_STEP_BYTES {
                return Err(damaged("a record has the wrong length"));
            }
            let Record::Step(picos, step) = record else {
                calls.extend(&encoded);
                continue;
            };

            let time = simulation.now() + Span::picos(picos);
            while simulation.host().difference.is_none() && simulation.step(time) {}
            if simulation.host().difference.is_none() {
                simulation.run_until(time);
                take(simulation, &step, &mut read, retrace)?;
                simulation.host_mut().end_step();
            }
            match (simulation.host_mut().difference.take(), step) {
                (Some(difference), _) => break Ending::Diverged(difference),
                (None, Step::End) => break Ending::Whole,
                (None, _) => {}
            }
        };
        // A flipped bit must not pass for a change of the model.
        self.records.verify_rest().map(|()| ending)
    }
}

fn take(
    simulation: &mut Simulation<Cast>,
    step: &Step,
    read: &mut Vec<u8>,
    retrace: &mut dyn FnMut(&mut Simulation<Cast>, &str),
) -> Result<(), Error> {
    match *step {
        Step::Read(ref access) => {
            read.resize(access.bytes.len(), 0);
            apply(
                simulation,
                access.hfi,
                Input::Read { space: access.space(), offset: access.offset, into: read },
            )?;
            if read != access.bytes {
                simulation.host_mut().difference.get_or_insert_with(|| misread(access, read));
            }
        }
        Step::Write(ref access @ Access { hfi, offset, bytes, .. }) => {
            apply(simulation, hfi, Input::Write { space: access.space(), offset, data: bytes })?
        }
        Step::Reset { hfi } => apply(simulation, hfi, Input::Reset)?,
        Step::Inject(fault) => {
            simulation.inject(Time::ZERO, &fault.parse().map_err(damaged)?).map_err(damaged)?;
        }
        Step::Lift(id) => simulation.lift(Time::ZERO, id.map(FaultId)).map_err(damaged)?,
        Step::Trace(events) => retrace(simulation, events),
        Step::Wait | Step::End => {}
    }
    Ok(())
}

fn apply(simulation: &mut Simulation<Cast>, hfi: u8, input: Input) -> Result<(), Error> {
    let hfi = HfiId::new(hfi.into()).ok_or_else(|| damaged(format_args!("it names HFI {hfi}")))?;
    simulation.apply(Time::ZERO, hfi, input).map_err(damaged)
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
