//! `hfi1-sim trace diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use hfi1_diff::Options;

use crate::failure::{Failure, print};

const EXAMPLES: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The twin's trace, from --trace
    #[arg(value_name = "DEVICE.trace")]
    device: PathBuf,

    /// Each guest kernel's trace: from --ftrace, or the text of trace, trace_pipe or `trace-cmd report`
    #[arg(value_name = "GUEST.trace", required = true)]
    guests: Vec<PathBuf>,

    /// The guest's trace began later than the device's, or ended sooner
    #[arg(long)]
    partial: bool,

    /// Show every difference, not just the first few of each event
    #[arg(long)]
    all: bool,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let options = Options { partial: args.partial, examples: if args.all { usize::MAX } else { EXAMPLES } };
    let report = hfi1_diff::compare(&args.device, &args.guests, options).map_err(Failure::input)?;
    print(&report)?;
    Ok(if report.agrees() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
