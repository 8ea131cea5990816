//! The host of a replay. It answers the model's DMAs from the recording, and counts where the two differ.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use hfi1_model::{BusAddr, HfiId, Host, Instance, Span, Time, Unreachable, Vector};

use crate::error::Error;
use crate::format::{Call, Format, Request, Step};
use crate::memory::Memory;
use crate::steps::{RecordedStep, Steps};

/// How far the recording is read ahead, for a model that makes a DMA read sooner. Of [`RecordedStep::cost`].
const READ_AHEAD_COST: usize = 32 << 20;
/// How far from its recorded time a DMA read still counts as the same one, at a time scale of 1.
const TOLERANCE: Span = Span::millis(10);
/// The records of a step that are searched for one call, so that a huge step takes no quadratic time.
const MAX_SEARCHED: usize = 256;

/// How a replay differs from its recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Divergence {
    /// When the first difference showed.
    pub time: Time,
    /// The first difference.
    pub first: String,
    /// The reads that gave another value, and the DMAs and interrupts that were changed, added or left out.
    pub differences: u64,
}

/// The host of a simulation that is to replay a recording.
#[derive(Default)]
pub struct ReplayHost {
    /// The simulation's time.
    pub(crate) now: Time,
    format: Format,
    tolerance: Span,
    /// The time of the present step, its calls that the model has yet to make, and what its checker saw.
    step_time: Time,
    calls: VecDeque<Call<'static>>,
    peeks: VecDeque<Call<'static>>,
    ahead: VecDeque<RecordedStep>,
    ahead_cost: usize,
    /// From the first difference on, reads are answered from the memory and no longer from their own records.
    diverged: Option<(Divergence, Memory)>,
}

impl ReplayHost {
    pub(crate) fn new(format: Format, time_scale: NonZeroU32) -> Self {
        Self { format, tolerance: TOLERANCE * time_scale.get().into(), ..Self::default() }
    }

    pub(crate) fn divergence(&self) -> Option<&Divergence> {
        self.diverged.as_ref().map(|(divergence, _)| divergence)
    }

    /// Expects the calls of the next step, and gives that step with its time.
    pub(crate) fn begin_step(&mut self, steps: &mut Steps) -> Result<Option<(Time, Step<'static>)>, Error> {
        while self.ahead_cost < READ_AHEAD_COST
            && let Some(step) = steps.next()?
        {
            if let Some((_, memory)) = &mut self.diverged {
                memory.add(step.time, &step.calls);
            }
            self.ahead_cost += step.cost;
            self.ahead.push_back(step);
        }
        let Some(RecordedStep { time, step, calls, peeks, cost }) = self.ahead.pop_front() else {
            return Ok(None);
        };
        self.ahead_cost -= cost;
        self.step_time = time;
        self.calls = calls.into();
        self.peeks = peeks.into();
        Ok(Some((time, step)))
    }

    /// A step is over, so all its calls should have been made.
    pub(crate) fn end_step(&mut self) {
        if let Some(first) = self.calls.front().map(Call::to_string) {
            self.note_differences(self.calls.len(), || {
                format!("the recording has {first} by now, and the model has not")
            });
        }
        if let Some((_, memory)) = &mut self.diverged {
            memory.forget_oldest(self.ahead_cost);
        }
    }

    pub(crate) fn note_difference(&mut self, describe: impl FnOnce() -> String) {
        self.note_differences(1, describe);
    }

    fn note_differences(&mut self, count: usize, describe_first: impl FnOnce() -> String) {
        let (divergence, _) = self.diverged.get_or_insert_with(|| {
            let mut memory = Memory::new(self.tolerance);
            memory.add(self.step_time, &self.calls);
            self.ahead.iter().for_each(|step| memory.add(step.time, &step.calls));
            (Divergence { time: self.now, first: describe_first(), differences: 0 }, memory)
        });
        divergence.differences += count as u64;
    }

    /// Takes the record of a call that the model makes. It should be the next one of this step.
    fn expect(&mut self, hfi: HfiId, request: Request) -> Option<Call<'static>> {
        if let call @ Some(_) = self.calls.pop_front_if(|call| call.is(hfi, request)) {
            return call;
        }
        let recorded = self.calls.front().map_or("nothing".to_owned(), Call::to_string);
        self.note_difference(|| {
            format!("the model makes {request} by {hfi}, where the recording has {recorded}")
        });
        // The same call in another order, or with another length or other data, is one difference and not two.
        let place =
            self.calls.iter().take(MAX_SEARCHED).position(|call| {
                usize::from(call.hfi) == hfi.index() && same_target(call.request, request)
            })?;
        self.calls.remove(place)
    }
}

fn same_target(recorded: Request, made: Request) -> bool {
    match recorded {
        Request::Read { address, .. } => {
            matches!(made, Request::Read { address: other, .. } if other == address)
        }
        Request::Write { address, .. } => {
            matches!(made, Request::Write { address: other, .. } if other == address)
        }
        Request::Interrupt { .. } => made == recorded,
    }
}

/// Answers a read from a record of the same read.
fn answer(call: &Call, into: &mut [u8]) -> Result<(), Unreachable> {
    call.reached.then(|| into.copy_from_slice(&call.data)).ok_or(Unreachable)
}

/// The byte at `address`, if the checker saw it in this read.
fn byte_seen(peek: &Call, hfi: HfiId, address: u64) -> Option<u8> {
    let Request::Read { address: start, .. } = peek.request else { return None };
    let offset = usize::try_from(address.wrapping_sub(start)).ok()?;
    peek.data.get(offset).copied().filter(|_| usize::from(peek.hfi) == hfi.index())
}

impl Host for ReplayHost {
    fn read(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        let call = self.expect(hfi, Request::read(address, into.len()));
        match &mut self.diverged {
            Some((_, memory)) => memory.read(self.now, hfi.index() as u8, address.0, into),
            None => answer(&call.ok_or(Unreachable)?, into),
        }
    }

    fn peek(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        if self.format == Format::One {
            return self.read(hfi, address, into);
        }
        if let Some(peek) = self.peeks.pop_front_if(|peek| peek.is(hfi, Request::read(address, into.len()))) {
            return answer(&peek, into);
        }
        // A checker that reads otherwise than the recorded one gets what that one saw in this step, and no older value.
        for (offset, byte) in (0..).zip(into) {
            let mut peeks = self.peeks.iter().take(MAX_SEARCHED);
            *byte = peeks
                .find_map(|peek| byte_seen(peek, hfi, address.0.wrapping_add(offset)))
                .ok_or(Unreachable)?;
        }
        Ok(())
    }

    fn write(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable> {
        let call = self.expect(hfi, Request::write(address, data));
        if call.is_none_or(|call| call.reached) { Ok(()) } else { Err(Unreachable) }
    }

    fn interrupt(&mut self, hfi: HfiId, vector: Vector) {
        self.expect(hfi, Request::interrupt(vector));
    }
}
