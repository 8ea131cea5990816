//! The options that say what is kept of a run.

use std::path::PathBuf;

use hfi1_model::Selection;
use hfi1_report::{Extras, ResultOptions};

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
    strict: bool,
}

impl ResultArgs {
    pub(crate) fn names_events(&self) -> bool {
        !self.trace.is_empty()
    }

    pub(crate) fn options(&self) -> ResultOptions {
        ResultOptions {
            folder: self.out.clone(),
            traced: self.trace.iter().collect(),
            extras: Extras { jsonl: self.jsonl, pcap: self.pcap },
            strict: self.strict,
        }
    }
}
