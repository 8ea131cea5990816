//! The options that say what is kept of a run.

use std::path::PathBuf;

use hfi1_model::EventSet;
use hfi1_report::Selection;

/// What is kept of a run.
#[derive(clap::Args)]
pub(crate) struct ResultArgs {
    /// Device-side events to trace: names, groups and globs, comma-separated. See `trace list`
    #[arg(long, value_name = "EVENTS")]
    trace: Vec<Selection>,

    /// The folder for device.trace, counters.json and a guest's console.log. Without it, events go to standard
    /// error
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,
}

impl ResultArgs {
    pub(crate) fn traced(&self) -> EventSet {
        self.trace.iter().fold(EventSet::default(), |all, selection| all.union(selection.0))
    }
}
