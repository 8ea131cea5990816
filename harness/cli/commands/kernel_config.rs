//! `hfi1-sim kernel-config`.

use std::process::ExitCode;

use hfi1_guest::{DEBUG_CONFIG, NEEDED_CONFIG};

use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Add lockdep, KASAN, UBSAN, kmemleak, kprobes, fault injection and debug information
    #[arg(long)]
    debug: bool,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    print([NEEDED_CONFIG, if args.debug { DEBUG_CONFIG } else { "" }].concat().trim_end())?;
    Ok(ExitCode::SUCCESS)
}
