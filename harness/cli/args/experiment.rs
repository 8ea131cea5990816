//! The options that disturb a twin, and keep what was done to it.

use std::path::PathBuf;

use hfi1_model::Fault;

#[derive(Default, clap::Args)]
pub(crate) struct ExperimentArgs {
    /// A fault to inject, as in drop,rate=0.02 or link-down,hfi=0,after-packets=500,for=2s; see `fault list`.
    /// Repeatable
    #[arg(long = "fault", value_name = "NAME[,KEY=VALUE]...")]
    pub(crate) faults: Vec<Fault>,

    /// Keep all that enters the model in this file, for `hfi1-sim replay`
    #[arg(long, value_name = "FILE")]
    pub(crate) record: Option<PathBuf>,
}
