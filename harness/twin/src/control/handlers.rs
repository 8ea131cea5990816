//! A running twin's answers.

use hfi1_model::{Fault, FaultId, Selection, Simulation};
use hfi1_record::Recorder;
use hfi1_report::Results;
use hfi1_vfio_user::Clients;

use super::{Answer, Request};
use crate::status::{LastHeaders, Status, show_registers};

/// Why a request is refused.
type Refusal = Box<dyn std::error::Error>;

/// The parts of a twin that a request may read or change.
pub(crate) struct Handler<'a> {
    pub(crate) simulation: &'a mut Simulation<Clients>,
    pub(crate) last_headers: &'a LastHeaders,
    pub(crate) results: &'a Results,
    pub(crate) recorder: Option<&'a Recorder>,
}

impl Handler<'_> {
    pub(crate) fn answer(mut self, request: Request) -> Answer {
        tracing::debug!(?request, "control request");
        let text = match request {
            Request::Status => return Answer::Status(Status::of(self.simulation, self.last_headers)),
            Request::Registers { glob, hfi } => self.registers(&glob, hfi),
            Request::SetTrace(events) => self.set_trace(&events),
            Request::CheckFaults(texts) => self.check_faults(&texts),
            Request::SetFaults(texts) => self.set_faults(&texts),
            Request::ClearFaults(number) => self.clear_faults(number),
            Request::ShowFaults => Ok(self.describe_faults(0)),
        };
        text.map_or_else(|refusal| Answer::Refusal(refusal.to_string()), Answer::Text)
    }

    fn registers(&self, name: &str, hfi: Option<usize>) -> Result<String, Refusal> {
        let all: Vec<_> = self.simulation.hfis().collect();
        let chosen = hfi.map_or(Some(&all[..]), |hfi| all.get(hfi..=hfi));
        let chosen = chosen.ok_or(format!("this twin has {} HFIs, and --hfi counts from 0", all.len()))?;
        let held: Vec<_> = self.simulation.held_hfis().filter(|hfi| chosen.contains(hfi)).collect();
        let text = show_registers(self.simulation, &held, name)?;
        Ok(if held.is_empty() && !chosen.is_empty() { String::new() } else { text })
    }

    fn set_trace(&mut self, events: &str) -> Result<String, Refusal> {
        let traced: Selection = events.parse()?;
        traced.check(self.simulation.hfis().count())?;
        if let Some(recorder) = self.recorder {
            recorder.trace(self.simulation, events);
        }
        self.results.note_selection(&traced, self.simulation);
        self.simulation.select(traced.filter());
        Ok(String::new())
    }

    fn check_faults(&self, texts: &[String]) -> Result<String, Refusal> {
        for text in texts {
            self.simulation.check_room_for(&text.parse()?)?;
        }
        Ok(String::new())
    }

    fn set_faults(&mut self, texts: &[String]) -> Result<String, Refusal> {
        let faults = texts.iter().map(|text| text.parse()).collect::<Result<Vec<Fault>, _>>()?;
        faults.iter().try_for_each(|fault| self.simulation.check_fault(fault))?;
        let earlier = self.simulation.faults().len();
        for fault in &faults {
            if let Err(full) = self.simulation.inject(self.simulation.now(), fault) {
                return Err(format!("{fault} and those after it were not set: {full}").into());
            }
        }
        Ok(self.describe_faults(earlier))
    }

    fn clear_faults(&mut self, number: Option<u32>) -> Result<String, Refusal> {
        self.simulation.lift(self.simulation.now(), number.map(FaultId))?;
        Ok(String::new())
    }

    fn describe_faults(&self, skipped: usize) -> String {
        let lines: Vec<_> = self.simulation.faults().iter().skip(skipped).map(ToString::to_string).collect();
        if lines.is_empty() { "no fault has been set".to_owned() } else { lines.join("\n") }
    }
}
