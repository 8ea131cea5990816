//! `hfi1-sim timing`.

use std::process::ExitCode;

use crate::args::timing::ProfileArgs;
use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    profile: ProfileArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    print(args.profile.read()?)?;
    Ok(ExitCode::SUCCESS)
}
