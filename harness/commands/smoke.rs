//! `hfi1-sim smoke`.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use hfi1_guest::{Job, KernelUse, Outcome, Slots};
use hfi1_model::Setup;
use hfi1_smoke::Verdict;

use crate::failure::{Failure, print};
use crate::guest_args::GuestArgs;
use crate::junit_file::JunitFile;
use crate::machine::Machine;
use crate::result_args::ResultArgs;

/// For a guest that hangs whole. Each step has a limit of its own.
const TIME_LIMIT: Duration = Duration::from_secs(1800);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write the verdicts as JUnit XML [default: junit.xml under --out]
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    #[command(flatten)]
    guest: GuestArgs,

    #[command(flatten)]
    results: ResultArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let job = Job::Script(hfi1_smoke::job().into());
    let mut machine =
        Machine::new(Setup::default(), 1, Slots::RootPorts, &args.results, &Default::default(), job)?;
    let junit = args.junit.clone().or_else(|| Some(args.results.out.as_ref()?.join("junit.xml")));
    let junit = junit.as_deref().map(JunitFile::create).transpose()?;
    let mut parts = args.guest.configure(&mut machine.run);
    machine.run.timeout.get_or_insert(TIME_LIMIT);
    parts.packages.push(hfi1_smoke::PACKAGE.parse()?);
    parts.uses.push(KernelUse::Smoke);

    let (output, writer) = io::pipe().map_err(Failure::twin)?;
    let reader = thread::spawn(|| Verdict::read(BufReader::new(output), |case| drop(print(case))));
    let outcome = machine.boot(&parts, writer);
    let mut verdict = reader.join().map_err(|_| Failure::twin("the reader of the job's output crashed"))?;
    verdict.note_guest(match &outcome {
        Ok(Outcome::Exited(_)) => None,
        Ok(Outcome::KernelFault { headline, report }) => Some(format!("{headline}\n{}", report.join("\n"))),
        Ok(Outcome::TimedOut) => Some("the guest ran out of time".to_owned()),
        Err(failure) => Some(failure.to_string()),
    });
    junit.map(|junit| junit.fill(|file| verdict.junit(file))).transpose()?;

    let names =
        parts.modules.iter().filter_map(|file| Some(file.file_name()?.to_string_lossy().into_owned()));
    match (outcome?, verdict.sentence(&names.collect::<Vec<_>>())) {
        (_, Some(sentence)) => print(format_args!("\n{sentence}")).map(|()| ExitCode::SUCCESS),
        (Outcome::Exited(_), None) => Err(Failure::check("the smoke test has failed")),
        (outcome, None) => Ok(outcome.exit_code().into()),
    }
}
