//! `hfi1-sim run`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hfi1_guest::{EventGlob, Job, Script};
use hfi1_model::EventKind;
use hfi1_twin::{GuestOptions, Machine};

use crate::args::experiment::ExperimentArgs;
use crate::args::guest::GuestArgs;
use crate::args::model::ModelArgs;
use crate::args::result::ResultArgs;
use crate::exit::Failure;

/// Each HFI's driver takes about 100 MiB of the guest's 2 GiB.
const MAX_HFIS: i64 = 8;
/// The first guest has a serial port for each other one, and a controller has 31.
const MAX_NODES: i64 = 24;
const MAX_SCRIPT_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A script to run in place of a command, under the interpreter of its #! line or else sh
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    script: Option<PathBuf>,

    /// HFIs in each guest [default: 2 with one guest, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=MAX_HFIS))]
    hfis: Option<u8>,

    /// Guests, named n0, n1 and so on. The job runs on n0, where `on NAME COMMAND...` reaches the others
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=MAX_NODES))]
    nodes: u8,

    /// A folder of the host that the guest reads and writes at the same path. Repeatable
    #[arg(long = "share", value_name = "DIR")]
    shares: Vec<PathBuf>,

    /// Guest kernel events to collect into guest.trace under --out: comma-separated globs, with or without
    /// `subsystem:`, and the groups of --trace
    #[arg(long, value_name = "EVENTS", value_parser = kernel_events)]
    ftrace: Vec<KernelEvents>,

    #[command(flatten)]
    guest: GuestArgs,

    #[command(flatten)]
    model: ModelArgs,

    #[command(flatten)]
    results: ResultArgs,

    #[command(flatten)]
    experiment: ExperimentArgs,

    /// The command and its arguments. With neither this nor --script, a shell
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(Clone)]
struct KernelEvents(Vec<EventGlob>);

/// A group of `--trace` stands for the kernel events that it mirrors, so that one list serves both options.
fn kernel_events(list: &str) -> Result<KernelEvents, hfi1_guest::Error> {
    let mut words = Vec::new();
    for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
        let group = EventKind::ALL.iter().filter(|kind| word.eq_ignore_ascii_case(kind.group()));
        let mirrored: Vec<_> =
            group.filter(|kind| kind.kernel_subsystem().is_some()).map(|kind| kind.name()).collect();
        words.extend(if mirrored.is_empty() { vec![word] } else { mirrored });
    }
    if words.is_empty() {
        return Err(hfi1_guest::Error::EventSyntax(list.to_owned()));
    }
    words.into_iter().map(str::parse).collect::<Result<_, _>>().map(KernelEvents)
}

impl Args {
    fn kernel_events(&self) -> Result<Vec<EventGlob>, Failure> {
        if !self.ftrace.is_empty() && self.results.out.is_none() {
            return Err(Failure::input("--ftrace needs a folder for guest.trace; add --out DIR"));
        }
        Ok(self.ftrace.iter().flat_map(|list| list.0.clone()).collect())
    }
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let job = match &args.script {
        Some(path) => Job::Script(Script::parse(&read_script(path)?)?),
        None if args.command.is_empty() => Job::Shell,
        None => Job::Command(args.command.clone()),
    };
    let nodes = usize::from(args.nodes);
    let hfis = args.hfis.map_or(if nodes == 1 { 2 } else { 1 }, usize::from);
    let guests = GuestOptions {
        nodes,
        slots: args.model.slots(),
        shares: args.shares.clone(),
        kernel_events: args.kernel_events()?,
        ..args.guest.options(job)
    };
    let twin = args.experiment.options(args.model.setup(nodes * hfis)?, &args.results);
    Ok(Machine::new(twin, guests)?.boot(io::stdout())?.exit_code().into())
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
