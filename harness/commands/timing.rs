//! `hfi1-sim timing`.

use std::process::ExitCode;

use crate::failure::{Failure, print};
use crate::timing_args::ProfileArgs;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    profile: ProfileArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    print(args.profile.read()?)?;
    Ok(ExitCode::SUCCESS)
}
