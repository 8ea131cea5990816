//! `hfi1-sim timing`.

use std::process::ExitCode;

use crate::failure::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn execute(_: &Args) -> Result<ExitCode, Failure> {
    Err(Failure::twin("this command is not built yet"))
}
