//! A running twin's answers.

use hfi1_model::{Fault, FaultId, Selection};
use hfi1_status::Status;
use hfi1_status::control::{Answer, Request};

use crate::twin::Twin;

/// Why a request is refused.
type Refusal = Box<dyn std::error::Error>;

impl Twin {
    pub(crate) fn answer(&mut self, request: Request) -> Answer {
        let text = match request {
            Request::Status => return Answer::Status(Status::of(&self.simulation, &self.last_headers)),
            Request::Registers(name, hfi) => self.registers(&name, hfi),
            Request::Trace(events) => self.retrace(&events),
            Request::SetFaults(texts) => self.set_faults(&texts),
            Request::ClearFaults(number) => self.clear_faults(number),
            Request::Faults => Ok(self.describe_faults(0)),
        };
        text.map_or_else(|refusal| Answer::Refusal(refusal.to_string()), Answer::Text)
    }

    fn registers(&self, name: &str, hfi: Option<usize>) -> Result<String, Refusal> {
        let all: Vec<_> = self.simulation.hfis().collect();
        let chosen = hfi.map_or(Some(&all[..]), |hfi| all.get(hfi..=hfi));
        let chosen = chosen.ok_or(format!("this twin has {} HFIs, and --hfi counts from 0", all.len()))?;
        Ok(hfi1_status::show_registers(&self.simulation, chosen, name)?)
    }

    fn retrace(&mut self, events: &str) -> Result<String, Refusal> {
        let traced: Selection = events.parse()?;
        traced.check(self.simulation.hfis().count())?;
        if let Some(recorder) = &self.recorder {
            recorder.trace(&mut self.simulation, events);
        }
        self.results.note_selection(&traced, self.simulation.hfis().count());
        self.simulation.select(traced.filter());
        Ok(String::new())
    }

    fn set_faults(&mut self, texts: &[String]) -> Result<String, Refusal> {
        let faults = texts.iter().map(|text| text.parse()).collect::<Result<Vec<Fault>, _>>()?;
        faults.iter().try_for_each(|fault| fault.check(self.simulation.hfis().count()))?;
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
