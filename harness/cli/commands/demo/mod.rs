//! `hfi1-sim demo`.

mod counters;
mod excerpts;

use std::process::ExitCode;
use std::time::Duration;

use hfi1_guest::{Job, Script};
use hfi1_model::Setup;
use hfi1_twin::{GuestOptions, Machine};

use self::counters::print_counters;
use self::excerpts::Excerpts;
use crate::args::experiment::ExperimentArgs;
use crate::args::guest::BootArgs;
use crate::args::result::ResultArgs;
use crate::exit::Failure;
use crate::stdout::print;

const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    results: ResultArgs,

    #[command(flatten)]
    boot: BootArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let job = Job::Script(Script::for_sh(include_str!("job.sh")));
    let guest = GuestOptions { timeout: Some(TIME_LIMIT), ..args.boot.options(job) };
    let mut machine =
        Machine::new(ExperimentArgs::default().options(Setup::default(), &args.results), guest)?;
    let excerpts = Excerpts::watch(&mut machine.twin.simulation);
    let code = machine.boot(std::io::stdout())?.exit_code();
    if code == 0 {
        excerpts.print()?;
        print_counters(&machine.twin.simulation)?;
        print(
            "\nNext: `hfi1-sim run` gives you a shell in this guest, and `hfi1-sim trace list` the events.",
        )?;
    }
    Ok(code.into())
}
