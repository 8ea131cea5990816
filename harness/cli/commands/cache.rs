//! `hfi1-sim cache`.

use std::process::ExitCode;

use hfi1_guest::{Cache, Holding};

use crate::exit::Failure;
use crate::help::example;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Remove all of it. The next run fetches Debian's newest packages
    #[command(after_help = example!("cache clear"))]
    Clear,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let cache = Cache::of_this_user(Default::default())?;
    if let Some(Command::Clear) = args.command {
        cache.clear()?;
    }
    let holdings = cache.holdings();
    let total: u64 = holdings.values().map(|holding| holding.bytes).sum();
    print(format_args!("{} holds {} MiB", cache.folder().display(), total >> 20))?;
    for (kind, Holding { entries, bytes }) in holdings {
        print(format_args!("{entries:4} {kind:12}{:6} MiB", bytes >> 20))?;
    }
    Ok(ExitCode::SUCCESS)
}
