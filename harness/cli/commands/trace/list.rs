//! `hfi1-sim trace list`.

use std::process::ExitCode;

use hfi1_model::EventKind;
use hfi1_report::field_names;

use crate::exit::Failure;
use crate::stdout::print;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn execute(Args {}: &Args) -> Result<ExitCode, Failure> {
    row("EVENT", "GROUP", "WHAT IT SHOWS")?;
    for &kind in EventKind::ALL {
        row(kind.name(), kind.group(), kind.summary())?;
        row("", "", &format!("fields: {}", field_names(kind).collect::<Vec<_>>().join(" ")))?;
        if let Some(subsystem) = kind.kernel_subsystem() {
            row("", "", &format!("kernel: {subsystem}:{}", kind.name()))?;
        }
        if let Some(inference) = kind.inference() {
            row("", "", &format!("inferred: {inference}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn row(name: &str, group: &str, text: &str) -> Result<(), Failure> {
    print(format_args!("{name:<27}{group:<8}{text}"))
}
