//! `hfi1-sim bench`.

use std::process::ExitCode;

use hfi1_report::tell;

use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the figures as one line of JSON
    #[arg(long)]
    json: bool,

    /// How often to take each figure. The median is shown
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    if cfg!(debug_assertions) {
        tell("this is a development build, which is several times slower; build with --release");
    }
    let figures = hfi1_bench::measure(args.rounds.into()).map_err(Failure::twin)?;
    print(if args.json {
        serde_json::to_string(&figures).map_err(Failure::twin)?
    } else {
        figures.to_string()
    })?;
    Ok(ExitCode::SUCCESS)
}
