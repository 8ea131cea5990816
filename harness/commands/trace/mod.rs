//! `hfi1-sim trace`.

mod diff;
mod list;

use std::process::ExitCode;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Change the events that a running twin traces
    Set(super::inspect::SetTraceArgs),
    /// List the events that --trace can enable
    List(list::Args),
    /// Compare the twin's trace with the guest kernel's, field by field
    Diff(diff::Args),
}

pub(crate) fn execute(command: &Command) -> Result<ExitCode, Failure> {
    match command {
        Command::Set(args) => super::inspect::set_trace(args),
        Command::List(args) => list::execute(args),
        Command::Diff(args) => diff::execute(args),
    }
}
