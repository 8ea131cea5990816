//! `hfi1-sim trace list`.

use std::process::ExitCode;

use hfi1_model::EventKind;

use crate::failure::{Failure, print};

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn execute(Args {}: &Args) -> Result<ExitCode, Failure> {
    let mut kinds = EventKind::ALL.to_vec();
    kinds.sort_by_key(|kind| kind.group());
    print(format_args!("{:<22} {:<6} WHAT IT SHOWS", "EVENT", "GROUP"))?;
    for kind in kinds {
        print(format_args!("{:<22} {:<6} {}", kind.name(), kind.group(), kind.summary()))?;
    }
    Ok(ExitCode::SUCCESS)
}
