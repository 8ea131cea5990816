//! `hfi1-sim smoke`.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use hfi1_guest::{Job, KernelUse, Outcome, Script};
use hfi1_model::Fabric;
use hfi1_report::JunitPlace;
use hfi1_smoke::{Reach, Steps, Verdict};
use hfi1_twin::{Machine, TwinOptions};

use crate::args::experiment::ExperimentArgs;
use crate::args::guest::{GuestArgs, MAX_HFIS};
use crate::args::model::ModelArgs;
use crate::args::result::ResultArgs;
use crate::exit::Failure;
use crate::stdout::print;

/// The limit on all steps together, for a guest that hangs whole. Each step has a limit of its own.
const TIME_LIMIT: Duration = Duration::from_secs(1800);
const SUITE_TIME_LIMIT: Duration = Duration::from_secs(3 * 3600);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the steps, with the commands that each runs in the guest
    #[arg(long)]
    list: bool,

    /// The steps to run, comma-separated, or all [default: the first six]
    #[arg(long, value_name = "NAME,...")]
    steps: Option<Steps>,

    /// HFIs in the guest. The steps send between the first two
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(2..=MAX_HFIS))]
    hfis: u8,

    /// Where to write the verdicts as JUnit XML [default: junit.xml under --out]
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    #[command(flatten)]
    guest: GuestArgs,

    #[command(flatten)]
    model: ModelArgs,

    #[command(flatten)]
    results: ResultArgs,

    #[command(flatten)]
    experiment: ExperimentArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    if args.list {
        return print(args.steps.clone().unwrap_or_else(Steps::all)).map(|()| ExitCode::SUCCESS);
    }
    let steps = args.steps.clone().unwrap_or_default();
    let setup = args.model.setup(args.hfis.into())?;
    if setup.fabric != Fabric::ManagedSwitch {
        return Err(Failure::input(
            "the steps need the built-in subnet manager; leave out --fabric and --sm",
        ));
    }
    let mut guest =
        args.guest.options(Job::Script(Script::for_sh(steps.job())), &args.model, &args.results)?;
    guest.timeout.get_or_insert(if steps.has_further() { SUITE_TIME_LIMIT } else { TIME_LIMIT });
    for package in steps.packages() {
        guest.parts.packages.push(package.parse()?);
    }
    guest.parts.uses.push(KernelUse::Smoke);
    let junit = args.junit.clone().map_or(JunitPlace::InFolder, JunitPlace::At);
    let twin = TwinOptions { junit, ..args.experiment.options(setup, &args.results) };
    let mut machine = Machine::new(twin, guest)?;

    let (output, writer) = io::pipe().map_err(Failure::twin)?;
    let reader = thread::spawn(move || {
        let mut printed = Ok(());
        let verdict = Verdict::read(&steps, BufReader::new(output), |case| {
            if printed.is_ok() {
                printed = print(case);
            }
        });
        (verdict, printed)
    });
    let outcome = machine.boot(writer);
    let (mut verdict, printed) =
        reader.join().map_err(|_| Failure::twin("the reader of the job's output crashed"))?;
    verdict.note_guest(match &outcome {
        Ok(Outcome::Exited(_)) if !machine.observed.oom_kills.is_empty() => {
            Some("the guest ran out of memory".to_owned())
        }
        Ok(Outcome::Exited(_)) => None,
        Ok(Outcome::KernelBug(report)) => Some(format!("{}\n\n{report}", report.headline)),
        Ok(Outcome::TimedOut) => Some("the guest ran out of time".to_owned()),
        Err(failure) => Some(failure.to_string()),
    });
    write_junit(&machine, &verdict)?;

    let patch = machine.coverage.as_ref().and_then(|coverage| coverage.patch.as_ref());
    let sentence = verdict.sentence(&machine.observed, patch);
    let mut closing: Vec<_> = patch.iter().flat_map(|patch| patch.listing()).collect();
    closing.extend(
        machine
            .coverage
            .as_ref()
            .filter(|_| patch.is_some())
            .and_then(|coverage| Reach::measured().advice(verdict.steps(), coverage)),
    );
    closing.extend(sentence.clone().or(patch.map(ToString::to_string)));
    let printed = if closing.is_empty() {
        printed
    } else {
        printed.and(print(format_args!("\n{}", closing.join("\n"))))
    };
    match (outcome?, sentence) {
        (_, Some(_)) => printed.map(|()| ExitCode::SUCCESS),
        (Outcome::Exited(_), None) => printed.and(Err(Failure::check("the smoke test has failed"))),
        (outcome, None) => Ok(outcome.exit_code().into()),
    }
}

/// A run that never started says why in its report, unless that would replace an earlier one.
fn write_junit(machine: &Machine, verdict: &Verdict) -> Result<(), Failure> {
    let outputs = machine.twin.outputs();
    let Some(file) = outputs.junit.clone().filter(|file| outputs.has_started() || file.is_empty()) else {
        return Ok(());
    };
    let mut remarks = machine.remarks();
    if outputs.has_started() {
        remarks.extend(hfi1_report::idle_faults(&machine.twin.simulation));
    }
    file.finish(verdict.junit(&remarks).as_bytes()).map_err(Failure::twin)
}
