//! The commands that ask a running twin: `status`, `regs` and `trace set`.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use hfi1_twin::control::{self, Answer, Error, Request};

use crate::exit::Failure;
use crate::stdout::{is_read, print};

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub(crate) struct TwinChoice {
    /// The process number of the twin, if several are running
    #[arg(long, value_name = "PID", global = true)]
    pub(crate) twin: Option<u32>,
}

impl TwinChoice {
    fn ask(&self, request: &Request) -> Result<Answer, Error> {
        control::ask(self.twin, request)
    }

    /// Prints the twin's answer, if that has any text.
    pub(crate) fn ask_and_print(&self, request: &Request) -> Result<ExitCode, Failure> {
        let text = text_of(self.ask(request)?, false)?;
        if !text.is_empty() {
            print(text)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn text_of(answer: Answer, json: bool) -> Result<String, Failure> {
    match answer {
        Answer::Status(status) if json => serde_json::to_string(&status).map_err(Failure::twin),
        Answer::Status(status) => Ok(status.to_string()),
        Answer::Text(text) => Ok(text),
        Answer::Refusal(reason) => Err(Failure::input(reason)),
    }
}

#[derive(clap::Args)]
pub(crate) struct StatusArgs {
    /// Show it again every second, until the twin ends
    #[arg(long)]
    watch: bool,

    /// Print it as one line of JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    target: TwinChoice,
}

pub(crate) fn status(args: &StatusArgs) -> Result<ExitCode, Failure> {
    let clear = if args.watch && !args.json && io::stdout().is_terminal() { CLEAR_SCREEN } else { "" };
    print(format_args!("{clear}{}", text_of(args.target.ask(&Request::Status)?, args.json)?))?;
    if args.watch {
        thread::sleep(WATCH_INTERVAL);
        while let Ok(answer) = args.target.ask(&Request::Status)
            && is_read(writeln!(io::stdout(), "{clear}{}", text_of(answer, args.json)?))?
        {
            thread::sleep(WATCH_INTERVAL);
        }
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(clap::Args)]
pub(crate) struct RegsArgs {
    /// A register by the driver's name, or a glob; perhaps with an instance, as in `SEND_CTXT_CTRL[143]`
    #[arg(required_unless_present = "table")]
    name: Option<String>,

    /// Print the table of all registers instead, as Markdown. This needs no twin
    #[arg(long, exclusive = true)]
    table: bool,

    /// Only this HFI
    #[arg(long, value_name = "N")]
    hfi: Option<usize>,

    #[command(flatten)]
    target: TwinChoice,
}

pub(crate) fn regs(args: &RegsArgs) -> Result<ExitCode, Failure> {
    match &args.name {
        Some(name) => args.target.ask_and_print(&Request::Registers { glob: name.clone(), hfi: args.hfi }),
        None => print(std::fmt::from_fn(hfi1_twin::status::register_table)).map(|()| ExitCode::SUCCESS),
    }
}

#[derive(clap::Args)]
pub(crate) struct SetTraceArgs {
    /// The events, as for --trace. An empty list turns tracing off
    events: String,

    #[command(flatten)]
    target: TwinChoice,
}

pub(crate) fn set_trace(args: &SetTraceArgs) -> Result<ExitCode, Failure> {
    args.target.ask_and_print(&Request::SetTrace(args.events.clone()))
}
