//! The options that say what is kept of a run.

use std::path::PathBuf;

use hfi1_model::{Host, Selection, Setup, Simulation};
use hfi1_report::{Extras, OutFolder, Results};

use crate::failure::Failure;
use crate::verdict;

/// What is kept of a run.
#[derive(clap::Args)]
pub(crate) struct ResultArgs {
    /// Device-side events to trace: names, groups and globs, comma-separated; see `trace list`. An hfi=N,
    /// ctxt=N or engine=N among them narrows the list. Repeatable
    #[arg(long, value_name = "EVENTS")]
    trace: Vec<Selection>,

    /// The folder for device.trace, counters.json, timeline.pftrace and a guest's console.log. Without it, events go to standard
    /// error
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,

    /// Also write the trace as JSON Lines, to device.jsonl under --out
    #[arg(long, requires = "out")]
    jsonl: bool,

    /// Also capture every packet for Wireshark, to wire.pcapng under --out
    #[arg(long, requires = "out")]
    pcap: bool,

    /// Fail, with exit code 1, if the checker reports a wrong use of the chip, or a fault never fires
    #[arg(long)]
    pub(crate) strict: bool,
}

impl ResultArgs {
    pub(crate) fn traced(&self) -> Selection {
        self.trace.iter().collect()
    }

    pub(crate) fn names_events(&self) -> bool {
        !self.trace.is_empty()
    }

    pub(crate) fn extras(&self) -> Extras {
        Extras { jsonl: self.jsonl, pcap: self.pcap }
    }

    /// Creates the files, and makes `simulation` fill them.
    pub(crate) fn attach(
        &self,
        simulation: &mut Simulation<impl Host>,
        setup: &Setup,
        folder: Option<&OutFolder>,
    ) -> Result<Results, Failure> {
        let results = Results::create(folder, self.extras(), &setup.timing).map_err(Failure::input)?;
        results.note_selection(&self.traced(), setup.hfis);
        results.attach(simulation, &self.traced());
        verdict::announce_mistakes(simulation);
        Ok(results)
    }
}
