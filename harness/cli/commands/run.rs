//! `hfi1-sim run`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hfi1_guest::{GuestFile, Job, Script, is_unshared_program};
use hfi1_report::tell;
use hfi1_twin::{GuestOptions, Machine, TwinOptions};
use hfi1_vfio_user::Server;

use crate::args::experiment::ExperimentArgs;
use crate::args::guest::{GuestArgs, MAX_HFIS};
use crate::args::model::ModelArgs;
use crate::args::result::ResultArgs;
use crate::exit::Failure;

/// A twin serves so many HFIs. The host's memory usually allows fewer guests.
const MAX_NODES: i64 = Server::MAX_HFIS as i64;
const MAX_FILE_BYTES: u64 = 16 << 20;
const OPA_FM_SETTINGS: &str = "/etc/opa-fm/opafm.xml";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A script to run in place of a command, under the interpreter of its #! line or else sh
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    script: Option<PathBuf>,

    /// HFIs in each guest [default: 2 with one guest, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=MAX_HFIS))]
    hfis: Option<u8>,

    /// Guests, named n0, n1 and so on. The job runs on n0, where `on NAME COMMAND...` reaches the others
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=MAX_NODES))]
    nodes: u16,

    /// Give this command's standard input to the command or the script, as a shell always gets it
    #[arg(long)]
    stdin: bool,

    /// An opafm.xml for --sm opa-fm, in place of its stock settings
    #[arg(long, value_name = "FILE")]
    opa_fm_config: Option<PathBuf>,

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

impl Args {
    /// A process that does not start the first guest needs none of the files that only that one gets.
    pub(crate) fn options(&self, has_first_guest: bool) -> Result<(TwinOptions, GuestOptions), Failure> {
        let job = if has_first_guest { self.job()? } else { Job::Shell };
        let nodes = usize::from(self.nodes);
        let hfis = self.hfis.map_or(if nodes == 1 { 2 } else { 1 }, usize::from);
        let mut guests = GuestOptions {
            nodes,
            reads_stdin: self.stdin,
            ..self.guest.options(job, &self.model, &self.results)?
        };
        if guests.runs_opa_fm && hfis == 0 {
            return Err(Failure::input("opa-fm needs an HFI; give --hfis 1 or more"));
        }
        if let Some(path) = self.opa_fm_config.as_ref().filter(|_| has_first_guest) {
            if !guests.runs_opa_fm {
                return Err(Failure::input("--opa-fm-config is for a run with opa-fm; add --sm opa-fm"));
            }
            guests.files.push(GuestFile::new(OPA_FM_SETTINGS, read_file("settings file", path)?));
        }
        Ok((self.experiment.options(self.model.setup(nodes * hfis)?, &self.results), guests))
    }

    fn job(&self) -> Result<Job, Failure> {
        Ok(match (&self.script, &self.command[..]) {
            (Some(path), _) => Job::Script(Script::parse(&read_file("script", path)?)?),
            (None, []) => Job::Shell,
            (None, [program, parameters @ ..])
                if is_unshared_program(program.as_ref(), &self.guest.shares) =>
            {
                let file = read_file("script", program.as_ref())?;
                if file.starts_with(b"\x7fELF") {
                    return Err(Failure::input(format_args!(
                        "{program:?} is a program of the host, which the guest lacks; add --share ."
                    )));
                }
                Job::Script(Script::parse(&file)?.with_parameters(parameters))
            }
            (None, command) => Job::Command(command.to_vec()),
        })
    }
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let (twin, guests) = args.options(true)?;
    boot(Machine::new(twin, guests)?).map(ExitCode::from)
}

/// Runs the job, and returns the exit code.
pub(crate) fn boot(mut machine: Machine) -> Result<u8, Failure> {
    let outcome = machine.boot(io::stdout());
    if let Some(patch) = machine.coverage.and_then(|coverage| coverage.patch) {
        patch.listing().chain([patch.to_string()]).for_each(tell);
    }
    Ok(outcome?.exit_code())
}

fn read_file(kind: &str, path: &Path) -> Result<Vec<u8>, Failure> {
    let mut text = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut text)) {
        Err(error) => {
            Err(Failure::input(format_args!("cannot read the {kind} {path:?}: {error}; check the path")))
        }
        Ok(bytes) if bytes as u64 > MAX_FILE_BYTES => Err(Failure::input(format_args!(
            "the {kind} {path:?} exceeds {} MiB; bring large files in with --share",
            MAX_FILE_BYTES >> 20
        ))),
        Ok(_) => Ok(text),
    }
}
