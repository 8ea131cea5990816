//! `hfi1-sim run`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use hfi1_guest::{Executable, Guest, Job, ModuleParameter, Outcome, PackageName, PortGoal, Run};
use hfi1_model::{Fabric, Setup};
use tempfile::TempDir;

use super::ENDING_SIGNALS;
use crate::failure::{Failure, tell};
use crate::twin::{ModelArgs, ResultArgs, Twin};

/// Each HFI's driver takes about 100 MiB of the guest's 2 GiB.
const MAX_HFIS: i64 = 8;
const MAX_SCRIPT_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A shell script to run, in place of a command
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    script: Option<PathBuf>,

    /// HFIs in the guest
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=MAX_HFIS))]
    hfis: u8,

    /// A limit on the job, after which the exit code is 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Another Debian package to have in the guest. Repeatable
    #[arg(long = "package", value_name = "NAME")]
    packages: Vec<PackageName>,

    /// A parameter for the hfi1 module. Repeatable
    #[arg(long = "module-param", value_name = "KEY=VALUE")]
    module_parameters: Vec<ModuleParameter>,

    /// A folder of the host that the guest reads and writes at the same path. Repeatable
    #[arg(long = "share", value_name = "DIR")]
    shares: Vec<PathBuf>,

    /// Put the HFIs behind a translating IOMMU
    #[arg(long)]
    iommu: bool,

    #[command(flatten)]
    model: ModelArgs,

    #[command(flatten)]
    results: ResultArgs,

    #[command(flatten)]
    sources: SourceArgs,

    /// The command and its arguments. With neither this nor --script, a shell
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// Where a guest's parts come from.
#[derive(clap::Args)]
pub(crate) struct SourceArgs {
    /// The QEMU to use [default: a suitable one on the PATH, or else Debian's]
    #[arg(long, value_name = "PROGRAM")]
    qemu: Option<PathBuf>,

    /// The Debian mirror to fetch from [default: the one in this machine's apt sources]
    #[arg(long, value_name = "URI")]
    mirror: Option<String>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= YEAR);
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0 and below a year")
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let job = match &args.script {
        Some(path) => Job::Script(read_script(path)?),
        None if args.command.is_empty() => Job::Shell,
        None => Job::Command(args.command.clone()),
    };
    let mut machine = Machine::new(args.model.setup(args.hfis.into())?, &args.results, job)?;
    machine.run.module_parameters.clone_from(&args.module_parameters);
    machine.run.shares.clone_from(&args.shares);
    machine.run.iommu = args.iommu;
    machine.run.timeout = args.timeout;
    machine.boot(&args.sources, &args.packages).map(ExitCode::from)
}

fn read_script(path: &Path) -> Result<Vec<u8>, Failure> {
    let mut text = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_SCRIPT_BYTES + 1).read_to_end(&mut text)) {
        Err(error) => {
            Err(Failure::input(format_args!("cannot read the script {path:?}: {error}; check the path")))
        }
        Ok(bytes) if bytes as u64 > MAX_SCRIPT_BYTES => Err(Failure::input(format_args!(
            "the script {path:?} exceeds {} MiB; bring large files in with --share",
            MAX_SCRIPT_BYTES >> 20
        ))),
        Ok(_) => Ok(text),
    }
}

/// A twin on private sockets, and the guest that is to attach to it.
pub(crate) struct Machine {
    pub(crate) twin: Twin,
    pub(crate) run: Run,
    interrupted: Arc<AtomicBool>,
    _sockets: TempDir,
}

impl Machine {
    pub(crate) fn new(setup: Setup, results: &ResultArgs, job: Job) -> Result<Self, Failure> {
        let interrupted = Arc::<AtomicBool>::default();
        for signal in ENDING_SIGNALS {
            signal_hook::flag::register(signal, Arc::clone(&interrupted)).map_err(Failure::twin)?;
        }
        let folder = TempDir::with_prefix("hfi1-sim.").map_err(|error| {
            Failure::twin(format_args!("cannot make a folder for sockets: {error}; check TMPDIR"))
        })?;
        let sockets: Vec<_> = (0..setup.hfis).map(|hfi| folder.path().join(format!("{hfi}.sock"))).collect();

        let mut run = Run::new(hfi1_guest::machine_arguments(&sockets)?, job);
        run.hfis = setup.hfis;
        run.port_goal = if setup.fabric == Fabric::ManagedSwitch { PortGoal::Active } else { PortGoal::Init };
        let this_program = std::env::current_exe().map_err(Failure::twin)?;
        run.executables.push(Executable { host: this_program, guest: "/usr/local/bin/hfi1-sim".into() });

        let twin = Twin::new(setup, &sockets, results)?;
        run.console_log = twin.results.console_log();
        Ok(Self { twin, run, interrupted, _sockets: folder })
    }

    /// Runs the job, and gives the exit code.
    pub(crate) fn boot(&mut self, sources: &SourceArgs, packages: &[PackageName]) -> Result<u8, Failure> {
        let parts = hfi1_guest::Setup {
            packages: packages.to_vec(),
            qemu: sources.qemu.clone(),
            mirror: sources.mirror.clone(),
        };
        let Self { twin, run, interrupted, .. } = self;
        let guest = Guest::prepare(&parts, Arc::clone(interrupted))?;
        let stopper = twin.stopper();
        let outcome = thread::scope(|scope| {
            let server =
                scope.spawn(|| twin.serve(false).inspect_err(|_| interrupted.store(true, Ordering::Relaxed)));
            let outcome = guest.run(run, io::stdout(), io::stderr());
            stopper.stop();
            server.join().unwrap_or_else(|_| Err(Failure::twin("the twin crashed")))?;
            Ok::<_, Failure>(outcome?)
        })?;

        let advice = match &run.console_log {
            Some(log) => format!("{} has the kernel's messages", log.display()),
            None => "--out DIR keeps the kernel's messages".to_owned(),
        };
        match &outcome {
            Outcome::KernelFault { headline } => {
                tell(format_args!("the kernel logged {headline:?}; {advice}"))
            }
            Outcome::TimedOut => tell(format_args!("the job ran out of time; {advice}")),
            Outcome::Exited(_) => {}
        }
        Ok(outcome.exit_code())
    }
}
