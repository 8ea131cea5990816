//! `hfi1-sim serve`.

use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::thread;

use clap::ArgGroup;
use hfi1_guest::{Hardware, OwnGuest};
use hfi1_report::tell;
use hfi1_twin::{PrivateSockets, StatusLog, Twin, ending_signals};
use hfi1_vfio_user::{Inherited, Server};
use signal_hook::iterator::Signals;

use crate::args::experiment::ExperimentArgs;
use crate::args::guest::MAX_HFIS;
use crate::args::hardware::HardwareArgs;
use crate::args::model::ModelArgs;
use crate::args::parts::QemuArgs;
use crate::args::result::ResultArgs;
use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
#[command(group = ArgGroup::new("where"))]
pub(crate) struct Args {
    /// Where to listen. Each socket serves one HFI
    #[arg(long = "socket", visible_alias = "socket-path", value_name = "PATH", num_args = 1.., group = "where", required_unless_present_any = ["descriptors", "hfis", "qemu_arguments"])]
    sockets: Vec<PathBuf>,

    /// Serve an HFI on this inherited socket, which listens or is connected. Repeatable
    #[arg(long = "fd", value_name = "NUMBER", group = "where", conflicts_with = "qemu_arguments")]
    descriptors: Vec<RawFd>,

    /// Serve so many HFIs to the QEMU that this command starts [default: 2]
    #[arg(long, value_name = "N", group = "where", requires = "qemu_arguments", value_parser = clap::value_parser!(u8).range(1..=MAX_HFIS))]
    hfis: Option<u8>,

    #[command(flatten)]
    hardware: HardwareArgs,

    #[command(flatten)]
    qemu: QemuArgs,

    #[command(flatten)]
    model: ModelArgs,

    #[command(flatten)]
    results: ResultArgs,

    #[command(flatten)]
    experiment: ExperimentArgs,

    /// Start QEMU with the HFIs and these arguments, and end when it does
    #[arg(last = true, value_name = "QEMU-ARGUMENT")]
    qemu_arguments: Vec<String>,
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    let hardware = args.hardware.hardware(args.model.slots(), &args.qemu_arguments);
    let twin = if args.qemu_arguments.is_empty() {
        serve_any_client(args, &hardware)
    } else {
        serve_own_qemu(args, &hardware)
    };
    twin?.check_strictly()?;
    Ok(ExitCode::SUCCESS)
}

fn serve_any_client(args: &Args, hardware: &Hardware) -> Result<Twin, Failure> {
    let inherited = Inherited::take_all(&args.descriptors).map_err(Failure::input)?;
    let setup = args.model.setup_for_own_guest(args.sockets.len() + inherited.len())?;
    let arguments = hardware.arguments(&args.sockets)?;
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
    Ok(twin)
}

fn serve_own_qemu(args: &Args, hardware: &Hardware) -> Result<Twin, Failure> {
    let private = PrivateSockets::new(args.hfis.map_or(2, usize::from))?;
    let sockets = if args.sockets.is_empty() { &private.paths } else { &args.sockets };
    let arguments = hardware.arguments(sockets)?;
    let interrupted = hfi1_twin::interruption()?;
    let options = args.experiment.options(args.model.setup_for_own_guest(sockets.len())?, &args.results);
    let mut twin = Twin::new(options, || Server::bind(sockets))?;
    let guest = OwnGuest::prepare(args.qemu.qemu.as_deref(), args.qemu.mirror.uri(), interrupted.clone())?;
    twin.start_outputs()?;

    let on_failure = |_: &_| interrupted.store(true, Ordering::Relaxed);
    let (served, ended) =
        twin.serve_during(&mut StatusLog::default(), on_failure, || guest.run(hardware, &arguments));
    served.and(twin.finish())?;
    ended?;
    Ok(twin)
}
