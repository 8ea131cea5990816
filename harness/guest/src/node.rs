//! One guest of a run.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use hfi1_ring::{Attendant, Ring};

use crate::clock::Clock;
use crate::error::{IoContext, Result};
use crate::node_name::NodeName;
use crate::process::{Interrupt, POLL_INTERVAL};
use crate::run::Run;
use crate::timebase::StartConditions;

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

    pub(crate) fn start_conditions(&self) -> StartConditions {
        StartConditions {
            time: self.run.time,
            guest: self.name.index(),
            has_shares: !self.run.shares.is_empty(),
        }
    }

    pub(crate) fn ring(&self) -> Option<&Ring> {
        self.run.rings.as_ref().map(|rings| &rings.of_each_guest[&self.name.index()])
    }

    /// Only the virtual clock asks anything of it.
    pub(crate) fn attendant(&self) -> Attendant {
        self.ring().map(|ring| ring.attendant.clone()).unwrap_or_default()
    }

    /// Under the virtual clock, waits until the guest before this one has attached its HFIs. The trace then has the
    /// same order in every run.
    pub(crate) fn await_predecessor(&self) -> Result<()> {
        let rings = self.run.rings.iter().filter(|_| self.run.time.is_virtual());
        let Some((_, earlier)) =
            rings.flat_map(|rings| rings.of_each_guest.range(..self.name.index())).last()
        else {
            return Ok(());
        };
        while !earlier.has_begun().trying_to("map a ring")? && !earlier.attendant.has_left() {
            self.interrupt.check()?;
            std::thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    /// The guests that this one has cables to: all others from the first, and the first from any other.
    pub(crate) fn peers(&self) -> impl Iterator<Item = NodeName> {
        self.run.node_names().filter(|other| other.is_first() != self.name.is_first())
    }
}
