//! `hfi1-sim scenario`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{ArgGroup, value_parser};
use hfi1_model::{HfiId, Instance};
use hfi1_report::{JunitPlace, OutFolder, OutputError, Outputs, ResultOptions, Results, tell};
use hfi1_scenario::{Attachment, Limits, Report, Script, Settings, Verdict};

use crate::args::result::ResultArgs;
use crate::args::timing::TimingArgs;
use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("what").required(true))]
#[command(group = ArgGroup::new("devices").conflicts_with_all(["trace", "out", "timing", "strict"]))]
pub(crate) struct Args {
    /// Scripts to run: files, or names from --list
    #[arg(value_name = "FILE", group = "what")]
    files: Vec<PathBuf>,

    /// Run all the scenarios that ship inside the binary
    #[arg(long, group = "what")]
    all: bool,

    /// List them
    #[arg(long, group = "what")]
    list: bool,

    /// Print one of them
    #[arg(long, value_name = "NAME", group = "what")]
    show: Option<String>,

    /// Also write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    #[command(flatten)]
    timing: TimingArgs,

    #[command(flatten)]
    results: ResultArgs,

    /// Drive the HFI behind this vfio-user socket instead of a model in process. Repeatable
    #[arg(long, value_name = "PATH", group = "devices")]
    socket: Vec<PathBuf>,

    /// Reset and drive the HFI at this PCI address, which is bound to vfio-pci. Repeatable
    #[arg(long, value_name = "ADDRESS", group = "devices")]
    vfio: Vec<String>,

    /// The wall time after which a script is stopped
    #[arg(long, value_name = "SECONDS", default_value_t = 20, value_parser = value_parser!(u32).range(1..))]
    time_limit: u32,

    /// The memory at which a script is stopped
    #[arg(long, value_name = "MIB", default_value_t = 512, value_parser = value_parser!(u32).range(1..))]
    memory_limit: u32,

    /// The deepest nesting of a script's calls, and of its expressions and blocks
    #[arg(long, value_name = "LEVELS", default_value_t = 256, value_parser = value_parser!(u32).range(1..=100_000))]
    depth_limit: u32,
}

impl Args {
    fn settings(&self) -> Result<Settings, Failure> {
        let sockets = self.socket.iter().cloned().map(Attachment::Socket);
        let attachments: Vec<_> = sockets.chain(self.vfio.iter().cloned().map(Attachment::Pci)).collect();
        if attachments.len() > HfiId::COUNT {
            return Err(Failure::input(format_args!("too many HFIs; give {} at most", HfiId::COUNT)));
        }
        let limits = Limits {
            time: Duration::from_secs(self.time_limit.into()),
            memory: (self.memory_limit as usize) << 20,
            depth: self.depth_limit as usize,
        };
        let ResultOptions { traced, strict, .. } = self.results.options();
        Ok(Settings {
            attachments,
            timing: self.timing.timing()?,
            traced,
            strict,
            seed: self.timing.seed,
            limits,
        })
    }

    /// The scripts to run. Their names differ, since each may name a folder.
    fn scripts(&self) -> Result<Vec<Script>, Failure> {
        if self.all {
            return Ok(Script::all_shipped().collect());
        }
        let mut names = BTreeSet::from([".".to_owned(), "..".to_owned()]);
        let load = |file: &PathBuf| {
            let mut script = Script::load(file).map_err(Failure::input)?;
            let stem = script.name.clone();
            let mut copies = 1;
            while !names.insert(script.name.clone()) {
                copies += 1;
                script.name = format!("{stem}-{copies}");
            }
            Ok(script)
        };
        self.files.iter().map(load).collect()
    }
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    if args.list {
        Script::all_shipped()
            .try_for_each(|script| print(format_args!("{:23}{}", script.name, script.summary())))?;
    } else if let Some(name) = &args.show {
        print(Script::shipped(name).map_err(Failure::input)?.text.trim_end())?;
    } else {
        run_all(args)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn run_all(args: &Args) -> Result<(), Failure> {
    let settings = args.settings()?;
    let scripts = args.scripts()?;
    let options = args.results.options();
    let junit = args.junit.clone().map_or(JunitPlace::Nowhere, JunitPlace::At);
    let outputs = Outputs::claim(options.folder.as_deref(), None, &junit).map_err(Failure::input)?;
    let create_results = |script: &Script| -> Result<_, OutputError> {
        let claim =
            |out: &OutFolder| if scripts.len() == 1 { Ok(out.clone()) } else { out.claim_part(&script.name) };
        let folder = outputs.folder.as_ref().map(claim).transpose()?;
        Ok((Results::create(folder.as_ref(), options.extras, &settings.timing)?, folder))
    };
    // A trial for every script, so that a refusal comes before anything is replaced.
    scripts.iter().try_for_each(|script| create_results(script).map(drop)).map_err(Failure::input)?;
    outputs.start().map_err(Failure::twin)?;

    let mut reports = Vec::new();
    for script in &scripts {
        let (results, folder) = create_results(script).map_err(Failure::twin)?;
        folder.iter().try_for_each(OutFolder::start).map_err(Failure::twin)?;
        let report = hfi1_scenario::run(script, &settings, results);
        report.idle_faults.iter().for_each(|line| tell(format_args!("{}: {line}", script.file)));
        announce(&report, scripts.len() > 1)?;
        let ends_all = matches!(report.verdict, Verdict::Stuck(_) | Verdict::Broken(_));
        reports.push(report);
        if ends_all {
            break;
        }
    }
    if let Some(file) = outputs.junit.clone() {
        file.finish(hfi1_scenario::junit(&reports).as_bytes()).map_err(Failure::twin)?;
    }
    conclude(&reports, scripts.len())
}

/// Prints the verdict on one script. The cause of a lone script's failure is left to [`conclude`].
fn announce(Report { name, verdict, .. }: &Report, among_others: bool) -> Result<(), Failure> {
    match verdict {
        Verdict::Passed(checks) => print(format_args!("ok    {name} (assertions: {checks})")),
        Verdict::Skipped(reason) => print(format_args!("skip  {name}: {reason}")),
        Verdict::Failed(cause) | Verdict::Stuck(cause) if among_others => {
            print(format_args!("FAIL  {name}")).inspect(|()| tell(cause))
        }
        Verdict::Failed(_) | Verdict::Stuck(_) | Verdict::Broken(_) => print(format_args!("FAIL  {name}")),
    }
}

fn conclude(reports: &[Report], scripts: usize) -> Result<(), Failure> {
    let count =
        |wanted: fn(&Verdict) -> bool| reports.iter().filter(|report| wanted(&report.verdict)).count();
    let passed = count(|verdict| matches!(verdict, Verdict::Passed(_)));
    let skipped = count(|verdict| matches!(verdict, Verdict::Skipped(_))) + scripts - reports.len();
    let failed = scripts - passed - skipped;
    let summary = format!("{passed} passed, {failed} failed, {skipped} skipped");
    match reports.last().map(|report| &report.verdict) {
        Some(Verdict::Broken(cause)) => Err(Failure::twin(cause)),
        Some(Verdict::Failed(cause) | Verdict::Stuck(cause)) if scripts == 1 => Err(Failure::check(cause)),
        _ if failed != 0 => Err(Failure::check(summary)),
        _ if scripts > 1 => print(summary),
        _ => Ok(()),
    }
}
