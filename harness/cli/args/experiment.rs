//! The options that disturb a twin, and keep what was done to it.

use std::path::PathBuf;

use hfi1_model::{Fault, Setup};
use hfi1_report::JunitPlace;
use hfi1_twin::TwinOptions;

use crate::args::result::ResultArgs;

#[derive(Default, clap::Args)]
pub(crate) struct ExperimentArgs {
    /// A fault to inject, as in drop,rate=0.02 or link-down,hfi=0,after-packets=500,for=2s; see `fault list`.
    /// Repeatable
    #[arg(long = "fault", value_name = "NAME[,KEY=VALUE]...")]
    faults: Vec<Fault>,

    /// Keep all that enters the model in this file, for `hfi1-sim replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

impl ExperimentArgs {
    pub(crate) fn options(&self, setup: Setup, results: &ResultArgs) -> TwinOptions {
        TwinOptions {
            setup,
            faults: self.faults.clone(),
            results: results.options(),
            recording: self.record.clone(),
            junit: JunitPlace::Nowhere,
        }
    }
}
