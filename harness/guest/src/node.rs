//! One guest of a run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::clock::Clock;
use crate::node_name::NodeName;
use crate::process::Interrupt;
use crate::run::Run;

/// How long a guest may take to power off once its job has ended.
pub(crate) const POWER_OFF_LIMIT: Duration = Duration::from_secs(60);

/// One guest's part of a run.
pub(crate) struct Node {
    pub(crate) name: NodeName,
    /// The run, with this guest's own machine and job.
    pub(crate) run: Run,
    pub(crate) interrupt: Interrupt,
    pub(crate) clock: Clock,
    /// Set for all guests once the job's time is up, so that each shows where it is.
    pub(crate) is_time_up: Arc<AtomicBool>,
}

impl Node {
    /// The first guest of `run`.
    pub(crate) fn first(run: Run, interrupt: Interrupt) -> Self {
        Self { name: NodeName(0), run, interrupt, clock: Clock::running(), is_time_up: Arc::default() }
    }

    /// The guests that this one has cables to: all others from the first, and the first from any other.
    pub(crate) fn peers(&self) -> impl Iterator<Item = NodeName> {
        self.run.node_names().filter(|other| other.is_first() != self.name.is_first())
    }
}
