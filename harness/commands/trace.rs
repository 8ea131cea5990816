//! `hfi1-sim trace`.

use std::process::ExitCode;

use hfi1_model::EventKind;

use crate::failure::{Failure, print};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the events that --trace can enable
    List,
}

pub(crate) fn execute(Command::List: &Command) -> Result<ExitCode, Failure> {
    let mut kinds = EventKind::ALL.to_vec();
    kinds.sort_by_key(|kind| kind.group());
    print(format_args!("{:<22} {:<6} WHAT IT SHOWS", "EVENT", "GROUP"))?;
    for kind in kinds {
        print(format_args!("{:<22} {:<6} {}", kind.name(), kind.group(), kind.summary()))?;
    }
    Ok(ExitCode::SUCCESS)
}
