//! The harness's own log, on standard error.

use std::io;

use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::Uptime;

use crate::exit::Failure;

const FILTER_VARIABLE: &str = "HFI1_SIM_LOG";

#[derive(clap::Args)]
pub(crate) struct LogArgs {
    /// Log the harness's own work; twice, also every vfio-user message. HFI1_SIM_LOG takes a filter instead, such as
    /// hfi1_guest=debug
    #[arg(short, long, action = clap::ArgAction::Count, global = true, display_order = 900)]
    verbose: u8,
}

impl LogArgs {
    /// Installs a subscriber if a log is wanted. Without one, each log point costs one comparison.
    pub(crate) fn start(&self) -> Result<(), Failure> {
        let filter = match self.verbose {
            0 => std::env::var_os(FILTER_VARIABLE).unwrap_or_default().to_string_lossy().into_owned(),
            1 => "debug".to_owned(),
            2.. => "trace".to_owned(),
        };
        if filter.trim().is_empty() {
            return Ok(());
        }
        let filter = EnvFilter::try_new(filter.trim()).map_err(|cause| {
            Failure::input(format_args!(
                "{FILTER_VARIABLE} is not a filter: {cause}; give a level such as debug, or TARGET=LEVEL"
            ))
        })?;
        tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_timer(Uptime::default())
            .with_span_events(FmtSpan::CLOSE)
            .with_writer(io::stderr)
            // It would report a closed standard error on standard error, and panic.
            .log_internal_errors(false)
            .init();
        Ok(())
    }
}
