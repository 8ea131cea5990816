//! `hfi1-sim serve`.

use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread;

use clap::ArgGroup;
use hfi1_report::tell;
use hfi1_twin::{StatusLog, Twin, ending_signals};
use hfi1_vfio_user::{Inherited, Server};
use signal_hook::iterator::Signals;

use crate::args::experiment::ExperimentArgs;
use crate::args::model::ModelArgs;
use crate::args::result::ResultArgs;
use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("where").required(true))]
pub(crate) struct Args {
    /// Where to listen. Each socket serves one HFI
    #[arg(long = "socket", visible_alias = "socket-path", value_name = "PATH", num_args = 1.., group = "where")]
    sockets: Vec<PathBuf>,

    /// Serve an HFI on this inherited socket, which listens or is connected. Repeatable
    #[arg(long = "fd", value_name = "NUMBER", group = "where")]
    descriptors: Vec<RawFd>,

    #[command(flatten)]
    model: ModelArgs,

    #[command(flatten)]
    results: ResultArgs,

    #[command(flatten)]
    experiment: ExperimentArgs,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let inherited = Inherited::take_all(&args.descriptors).map_err(Failure::input)?;
    let setup = args.model.setup(args.sockets.len() + inherited.len())?;
    let arguments = hfi1_guest::machine_arguments(&args.sockets, args.model.slots())?;
    let arguments = shlex::try_join(arguments.iter().map(String::as_str)).map_err(Failure::input)?;
    let mut signals = Signals::new(ending_signals()).map_err(Failure::twin)?;
    let listen = || if inherited.is_empty() { Server::bind(&args.sockets) } else { Server::adopt(inherited) };
    let mut twin = Twin::new(args.experiment.options(setup, &args.results), listen)?;
    twin.start_outputs()?;

    let handle = twin.handle();
    thread::spawn(move || signals.forever().for_each(|_| handle.stop()));
    if !args.sockets.is_empty() {
        tell("listening until Ctrl-C. Add these arguments to qemu-system-x86_64, version 10.1.1 or later:");
        print(arguments)?;
    }
    let served = twin.serve(&mut StatusLog::verbose());
    served.and(twin.finish())?;
    twin.check_strictly()?;
    Ok(ExitCode::SUCCESS)
}
