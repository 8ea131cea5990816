//! `hfi1-sim exec`.

use std::ffi::OsString;
use std::process::ExitCode;

use hfi1_twin::control::SocketFolder;

use crate::commands::inspect::TwinChoice;
use crate::exit::Failure;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: TwinChoice,

    /// The command and its arguments. Without one, a shell
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub(crate) fn execute(args: Args) -> Result<ExitCode, Failure> {
    let socket = SocketFolder::of_this_user()?.connect_for_exec(args.target.twin)?;
    Ok(hfi1_guest::exec(socket, args.command)?.into())
}

pub(crate) fn serve_as_agent() -> Result<ExitCode, Failure> {
    hfi1_guest::serve_as_agent()?;
    Ok(ExitCode::SUCCESS)
}
