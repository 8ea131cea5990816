//! `hfi1-sim trace diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use hfi1_diff::{Coverage, Options};
use hfi1_model::Selection;

use crate::exit::Failure;
use crate::stdout::print;

const EXAMPLES: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The twin's trace, from --trace
    #[arg(value_name = "DEVICE.trace")]
    device: PathBuf,

    /// Each guest kernel's trace: from --ftrace, or the text of trace, trace_pipe, `trace-cmd report` or
    /// `perf script`
    #[arg(value_name = "GUEST.trace", required = true)]
    guests: Vec<PathBuf>,

    /// The guest's trace began later than the device's, or ended sooner
    #[arg(long)]
    partial: bool,

    /// Compare only these events, written as for --trace. An hfi=N among them narrows the list. Repeatable
    #[arg(long, value_name = "EVENTS")]
    only: Vec<Selection>,

    /// Show every difference, not just the first few of each event
    #[arg(long)]
    all: bool,
}

impl Args {
    fn only(&self) -> Result<Option<Coverage>, Failure> {
        let selection: Selection = self.only.iter().collect();
        if selection.names_place() {
            return Err(Failure::input(
                "--only cannot narrow by context or engine; use hfi=N, or pick lines with grep",
            ));
        }
        Ok(Coverage::parse(&selection.mirrored()).filter(|_| !self.only.is_empty()))
    }
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let examples = if args.all { usize::MAX } else { EXAMPLES };
    let options = Options { partial: args.partial, only: args.only()?, examples };
    let report = hfi1_diff::compare(&args.device, &args.guests, &options).map_err(Failure::input)?;
    print(&report)?;
    Ok(if report.agrees() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
