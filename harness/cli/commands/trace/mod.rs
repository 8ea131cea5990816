//! `hfi1-sim trace`.

mod diff;
mod list;

use std::process::ExitCode;

use crate::exit::Failure;
use crate::help::example;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Change the events that a running twin traces
    #[command(after_help = example!("trace set 'error,*_ibhdr'"))]
    Set(super::inspect::SetTraceArgs),
    /// List the events that --trace can enable
    #[command(after_help = example!("trace list"))]
    List(list::Args),
    /// Compare the twin's trace with the guest kernel's, field by field
    #[command(after_help = example!("trace diff results/device.trace results/guest.trace"))]
    Diff(diff::Args),
}

pub(crate) fn execute(command: &Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Set(args) => super::inspect::set_trace(args),
        Command::List(args) => list::execute(args),
        Command::Diff(args) => diff::execute(args),
    }
}
