//! The command line of `hfi1-sim-mpi`, and one rank's run. Nothing here needs MPI.

use std::path::PathBuf;
use std::process::Command;

use clap::Parser;
use hfi1_guest::exit_code::{INTERRUPTED, TWIN_FAILED};
use hfi1_report::tell;
use hfi1_twin::ranks::{Post, RELEASE};
use hfi1_twin::{GuestOptions, Machine};

use crate::commands::run;
use crate::exit::Failure;
use crate::log::LogArgs;

const EXAMPLE: &str = "Example:\n  mpirun --host a,b,c,d hfi1-sim-mpi run --nodes 64 --topology fat-tree:96 --out results --script job.sh";

/// One run of hfi1-sim on several machines. Start it with mpirun or srun, with a rank on each
#[derive(Parser)]
#[command(name = "hfi1-sim-mpi", version, after_help = EXAMPLE)]
pub struct RankCli {
    #[command(subcommand)]
    command: RankCommand,

    #[command(flatten)]
    log: LogArgs,
}

#[derive(clap::Subcommand)]
enum RankCommand {
    /// Run a command or a script on the first of the guests, which the ranks share among them
    #[command(after_help = EXAMPLE)]
    Run(run::Args),
}

/// How a rank ends.
pub struct Departure {
    /// The rank's exit code. After an orderly end only rank 0 has the run's, so that the launcher reports that one.
    pub exit_code: u8,
    /// Whether all ranks have said goodbye.
    pub is_orderly: bool,
}

impl RankCli {
    /// Does this rank's share of the run, and takes leave of the others.
    pub fn execute(&self, post: &Post) -> Departure {
        let outcome = self.run(post).map_err(|failure| {
            post.fail(failure.code, &failure);
            // An interruption may be only the echo of another rank's trouble.
            post.trouble().filter(|_| failure.code == INTERRUPTED).map_or(failure, Failure::from)
        });
        if post.leads() {
            let exit_code =
                outcome.inspect_err(|failure| tell(failure)).unwrap_or_else(|failure| failure.code);
            return Departure { exit_code, is_orderly: post.leave().is_empty() };
        }
        let missing = post.leave();
        let trouble = post.trouble().filter(|_| !missing.is_empty());
        if let Some(trouble) = trouble.as_ref().filter(|_| missing.contains(&0)) {
            tell(&trouble.message);
        }
        Departure {
            exit_code: trouble.map_or(0, |trouble| trouble.exit_code),
            is_orderly: missing.is_empty(),
        }
    }

    fn run(&self, post: &Post) -> Result<u8, Failure> {
        self.log.start()?;
        let RankCommand::Run(args) = &self.command;
        let (twin, guests) = args.options(post.leads())?;
        let guests = GuestOptions { program: program_for_guests()?, ..guests };
        run::boot(Machine::of_rank(twin, guests, post)?)
    }
}

impl Departure {
    /// The end of a rank that has broken down for this `reason`, which is told.
    pub fn broken(reason: impl std::fmt::Display) -> Self {
        tell(reason);
        Self { exit_code: TWIN_FAILED, is_orderly: false }
    }
}

/// The guests have no MPI library for this program, so they get the `hfi1-sim` beside it.
fn program_for_guests() -> Result<PathBuf, Failure> {
    let program = std::env::current_exe().map_err(Failure::twin)?.with_file_name("hfi1-sim");
    match Command::new(&program).arg("--version").output() {
        Ok(output) if output.stdout.trim_ascii() == RELEASE.as_bytes() => Ok(program),
        _ => Err(Failure::input(format_args!(
            "the guests need {program:?} to be {RELEASE}; install both programs together"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_parses() {
        let words = EXAMPLE.split_whitespace().skip_while(|&word| word != "hfi1-sim-mpi");
        assert!(RankCli::try_parse_from(words).is_ok());
    }
}
