//! What a twin simulates, and what it keeps of that.

use std::path::PathBuf;

use hfi1_model::{Fault, Setup};
use hfi1_report::{JunitPlace, ResultOptions};

/// The options of a twin, whoever starts its guests.
#[derive(Clone, Debug)]
pub struct TwinOptions {
    /// The HFIs and their fabric.
    pub setup: Setup,
    /// The faults to inject from the start.
    pub faults: Vec<Fault>,
    /// The trace and the other results.
    pub results: ResultOptions,
    /// The file to record the inputs in.
    pub recording: Option<PathBuf>,
    /// A JUnit report to claim with the other outputs. The caller writes it.
    pub junit: JunitPlace,
}
