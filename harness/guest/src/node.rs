//! One guest of a run.

use std::time::Duration;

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
}
impl Node {
    /// The guests that this one has a serial line to: all others from the first, and the first from any other.
    pub(crate) fn peers(&self) -> impl Iterator<Item = NodeName> {
        self.run.node_names().filter(|other| other.is_first() != self.name.is_first())
    }
}
