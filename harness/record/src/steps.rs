//! A recording's records, checked and grouped by step.

use std::io::BufRead;

use hfi1_model::{BAR_BYTES, CONFIG_BYTES, Fault, Setup, Span, Time};

use crate::error::{Error, damaged};
use crate::format::{Call, Format, MAX_PREAMBLE_BYTES, MAX_RECORD_BYTES, Record, Step};
use crate::memory;
use crate::preamble::Preamble;
use crate::reader::{Ending, Frames};

/// The limit on [`RecordedStep::cost`]. It is more than all the queues of 48 chips can move in one instant.
const MAX_STEP_COST: usize = 256 << 20;
/// About what a record takes in memory, apart from its bytes.
const RECORD_COST: usize = 128;

/// A step, with all that the model did to its host since the step before.
pub(crate) struct RecordedStep {
    pub(crate) time: Time,
    pub(crate) step: Step<'static>,
    pub(crate) calls: Vec<Call<'static>>,
    pub(crate) peeks: Vec<Call<'static>>,
    /// About the bytes of memory that a replay needs for it.
    pub(crate) cost: usize,
}

pub(crate) struct Steps<'a> {
    pub(crate) setup: Setup,
    pub(crate) release: String,
    frames: Frames<'a>,
    time: Time,
    /// Known once the last step has been read.
    ending: Option<Ending>,
}

impl<'a> Steps<'a> {
    /// Reads as far as what was simulated.
    pub(crate) fn open(file: impl BufRead + 'a) -> Result<Self, Error> {
        let mut frames = Frames::open(file)?;
        let json = frames.next(MAX_PREAMBLE_BYTES)?.ok_or(Error::Empty)?;
        let preamble: Preamble = serde_json::from_slice(json).map_err(damaged)?;
        Ok(Self {
            setup: preamble.setup()?,
            release: preamble.release,
            frames,
            time: Time::ZERO,
            ending: None,
        })
    }

    pub(crate) fn format(&self) -> Format {
        self.frames.format
    }

    /// How the steps that have been read end.
    pub(crate) fn ending(&self) -> Ending {
        self.ending.unwrap_or(Ending::Cut)
    }

    pub(crate) fn next(&mut self) -> Result<Option<RecordedStep>, Error> {
        let mut calls = Vec::new();
        let mut peeks = Vec::new();
        let mut cost = 0;
        while self.ending.is_none() {
            let Some(frame) = self.frames.next(MAX_RECORD_BYTES)? else {
                self.frames.finish()?;
                self.ending = Some(Ending::Cut);
                break;
            };
            let (record, rest) = postcard::take_from_bytes(frame).map_err(damaged)?;
            cost += RECORD_COST + frame.len();
            if !rest.is_empty() || cost > MAX_STEP_COST {
                return Err(damaged("a record has the wrong length"));
            }
            match record {
                Record::Call(call) => {
                    check_call(&call)?;
                    cost += memory::cost_of(&call);
                    calls.push(call);
                }
                Record::Peek(peek) => {
                    check_call(&peek)?;
                    peeks.push(peek);
                }
                Record::Step(picos, step) => {
                    check_step(&step, &self.setup)?;
                    if let Step::End = step {
                        self.ending = Some(self.frames.finish()?);
                    }
                    self.time = self.time + Span::picos(picos);
                    return Ok(Some(RecordedStep { time: self.time, step, calls, peeks, cost }));
                }
            }
        }
        Ok(None)
    }
}

fn check_call(call: &Call) -> Result<(), Error> {
    let data_bytes = if call.reached { call.bytes_read() } else { 0 };
    if call.bytes_read() > MAX_RECORD_BYTES || call.data.len() != data_bytes {
        return Err(damaged(format_args!("{call} has {} bytes of data", call.data.len())));
    }
    Ok(())
}

/// Refuses what no simulation of `setup` can have been given.
fn check_step(step: &Step, setup: &Setup) -> Result<(), Error> {
    let hfis = setup.hfis;
    let possible = match step {
        Step::Read(access) | Step::Write(access) => {
            let size = if access.in_bar { BAR_BYTES } else { CONFIG_BYTES };
            usize::from(access.hfi) < hfis && access.offset.saturating_add(access.bytes.len() as u64) <= size
        }
        Step::Reset { hfi } => usize::from(*hfi) < hfis,
        Step::Inject(fault) => fault.parse::<Fault>().map_err(damaged)?.check_for(setup).is_ok(),
        Step::Lift(_) | Step::Trace(_) | Step::Wait | Step::End => true,
    };
    if possible { Ok(()) } else { Err(damaged("an input lies outside the HFIs that were simulated")) }
}
