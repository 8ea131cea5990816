//! What a machine saves and tells the user once its guests have ended.

use hfi1_guest::{CoverageResult, Ending, Fetching, Guest, KernelReport, Observations, Outcome};
use hfi1_report::tell;

use super::Machine;
use crate::error::Error;
use crate::status_log::StatusLog;

impl Machine {
    /// Completes the results, and gives the verdict. `served` is how the twin's own work went.
    pub(super) fn end(
        &mut self,
        guest: &Guest,
        served: Result<(), Error>,
        Ending { outcome, observed }: Ending,
        log: &StatusLog,
    ) -> Result<Outcome, Error> {
        let mut outcome = match outcome {
            Err(error) if !self.twin.outputs().has_started() && !error.is_explained_by_results() => {
                return Err(error.into());
            }
            outcome => outcome,
        };
        let finished = self.twin.finish();
        served?;
        self.coverage = guest.coverage(&observed).filter(|_| !observed.executed.is_empty());
        self.observed = observed;
        let finished = finished.and(self.save_coverage());
        self.remarks().iter().for_each(tell);
        if let Ok(Outcome::KernelBug(report)) = &mut outcome {
            locate_report(guest, report);
        }
        show_stacks(guest, &mut self.observed);
        self.conclude(outcome, finished, log)
    }

    fn save_coverage(&self) -> Result<(), Error> {
        let Some(CoverageResult { lines, sources, .. }) = &self.coverage else { return Ok(()) };
        tell(lines.totals());
        let Some(folder) = &self.twin.outputs().folder else { return Ok(()) };
        if let Some(file) = lines.files().find(|&file| !sources.contains_key(file)) {
            tell(format_args!("the source of {} was not found, so the results lack it", file.display()));
        }
        folder.write_coverage(&lines.to_string(), sources.iter()).map_err(Error::OutputLost)
    }

    /// What belongs beside the verdict, in the user's words.
    pub fn remarks(&self) -> Vec<String> {
        let Observations { allowed_warnings, oom_kills, unused_modules, lacks_management_network, .. } =
            &self.observed;
        let allowed =
            allowed_warnings.iter().map(|text| format!("an allowed kernel warning does not count: {text}"));
        let killed = oom_kills
            .iter()
            .map(|process| format!("the guest ran out of memory, and its kernel killed process {process}"));
        let unused = unused_modules.iter().map(|name| format!("the rebuilt module {name} was not loaded"));
        let unmanaged = lacks_management_network.then(|| {
            "the guests had no management network, as the kernel lacks CONFIG_VIRTIO_NET".to_owned()
        });
        allowed.chain(killed).chain(unused).chain(unmanaged).collect()
    }

    fn conclude(
        &self,
        outcome: Result<Outcome, hfi1_guest::Error>,
        finished: Result<(), Error>,
        log: &StatusLog,
    ) -> Result<Outcome, Error> {
        let advice = match &self.twin.outputs().folder {
            Some(folder) => {
                let others = if self.run.other_machines.is_empty() {
                    ""
                } else {
                    " of n0, and the others' are beside it"
                };
                format!("{} has the kernel's messages{others}", folder.path_of("console.log").display())
            }
            None => "--out DIR keeps the kernel's messages".to_owned(),
        };
        match &outcome {
            // The report outranks a result that could not be written.
            Ok(Outcome::KernelBug(report)) => {
                finished.unwrap_or_else(tell);
                tell(format_args!("this is the kernel's report.\n{report}\n"));
                tell(format_args!("the kernel logged {:?}; {advice}", report.headline));
                return Ok(outcome?);
            }
            Ok(Outcome::TimedOut) => {
                log.show_last_status();
                tell(format_args!("the job ran out of time; {advice}"));
            }
            Err(hfi1_guest::Error::Boot(_) | hfi1_guest::Error::OnNode { .. }) => log.explain_ports(),
            Ok(Outcome::Exited(_)) | Err(_) => {}
        }
        finished?;
        let outcome = outcome?;
        if outcome == Outcome::Exited(0) {
            self.twin.check_strictly()?;
        }
        Ok(outcome)
    }
}

fn locate_report(guest: &Guest, report: &mut KernelReport) {
    // Fetching may take minutes, and can be interrupted without harm to the verdict.
    tell("the kernel has reported a bug. Looking up its files and lines");
    if let Err(error) = guest.locate_frames(&mut report.lines, Fetching::Allowed) {
        tell(format_args!("some frames have no file and line: {error}"));
    }
}

fn show_stacks(guest: &Guest, observed: &mut Observations) {
    for (node, stacks) in &mut observed.stacks {
        // The functions' names show where a guest is stuck, so that is worth neither a download nor a complaint.
        let _ = guest.locate_frames(stacks, Fetching::Forbidden);
        tell(format_args!(
            "these are the running CPUs and the blocked tasks of {node}.\n{}\n",
            stacks.join("\n")
        ));
    }
}
