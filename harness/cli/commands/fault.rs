//! `hfi1-sim fault`.

use std::fmt::{self, Formatter};
use std::process::ExitCode;

use hfi1_fault::{Key, Kind, Stage, State, Words};
use hfi1_model::Fault;
use hfi1_twin::control::Request;

use super::inspect::TwinChoice;
use crate::exit::Failure;
use crate::help::example;
use crate::stdout::print;

const NAME_WIDTH: usize = 18;

#[derive(clap::Args)]
#[command(arg_required_else_help = true, subcommand_precedence_over_arg = true)]
pub(crate) struct Args {
    /// Faults to set now, as for --fault: for example drop,rate=0.02
    #[arg(value_name = "NAME[,KEY=VALUE]")]
    faults: Vec<Fault>,

    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    target: TwinChoice,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Explain every fault and its keys
    #[command(after_help = example!("fault list"))]
    List,
    /// Show the faults that have been set, and how often each has fired
    #[command(after_help = example!("fault show"))]
    Show,
    /// End a fault, or all
    #[command(after_help = example!("fault clear 2"))]
    Clear {
        /// The number that it got when it was set
        number: Option<u32>,
    },
}

pub(crate) fn execute(args: &Args) -> Result<ExitCode, Failure> {
    args.target.ask_and_print(&match (&args.command, &args.faults[..]) {
        (Some(Command::List), []) => return print(fmt::from_fn(catalogue)).map(|()| ExitCode::SUCCESS),
        (Some(Command::Show) | None, []) => Request::ShowFaults,
        (Some(Command::Clear { number }), []) => Request::ClearFaults(*number),
        (None, faults) => Request::SetFaults(faults.iter().map(Fault::to_string).collect()),
        (Some(_), _) => return Err(Failure::input("give either faults to set, or list, show or clear")),
    })
}

fn catalogue(f: &mut Formatter<'_>) -> fmt::Result {
    let names = |keys: &[Key]| keys.iter().map(|key| key.word()).collect::<Vec<_>>().join(" ");
    write!(f, "{:NAME_WIDTH$}WHAT HAPPENS", "FAULT")?;
    for kind in Kind::words() {
        write!(f, "\n{:NAME_WIDTH$}{}", kind.name(), kind.meaning())?;
        let keys = Some(names(kind.own_keys())).filter(|keys| !keys.is_empty());
        let message =
            kind.kernel_message().map_or("logs nothing".to_owned(), |message| format!("{message:?}"));
        let reaction = kind.effect().map_or(message.clone(), |effect| format!("{message}; {effect}"));
        keys.iter().try_for_each(|keys| write!(f, "\n{:NAME_WIDTH$}keys: {keys}", ""))?;
        write!(f, "\n{:NAME_WIDTH$}kernel: {reaction}", "")?;
    }
    write!(f, "\n\nEvery fault also takes: {}", names(Key::COMMON))?;
    glossary::<Key>(f, "KEY")?;
    glossary::<State>(f, "WHEN")?;
    glossary::<Stage>(f, "STAGE")
}

fn glossary<W: Words>(f: &mut Formatter<'_>, title: &str) -> fmt::Result {
    write!(f, "\n\n{title:NAME_WIDTH$}MEANING")?;
    W::words().try_for_each(|word| write!(f, "\n{:NAME_WIDTH$}{}", word.word(), word.meaning()))
}
