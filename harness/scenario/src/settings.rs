//! The settings of a run of scripts.

use hfi1_model::{Selection, Timing};

use crate::backend::Attachment;
use crate::limits::Limits;

/// The back end, trace and limits that scripts run with.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The HFIs to use. With none, the model runs in process.
    pub attachments: Vec<Attachment>,
    /// The model's delays and rates.
    pub timing: Timing,
    /// The events that go to the trace.
    pub traced: Selection,
    /// Whether a report of the checker, or a fault that never fired, fails a script.
    pub strict: bool,
    /// The seed of the script's random numbers.
    pub seed: u64,
    /// The limits on each script's time, memory and nesting.
    pub limits: Limits,
}
