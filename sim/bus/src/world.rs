//! What all the nodes of a simulation have in common.

use hfi1_time::{Scheduler, Timing};
use hfi1_wire::Pool;

use crate::Tracer;

/// The clock, the timing profile, the packet buffers and the sinks for events.
#[derive(Default)]
pub struct World {
    /// The clock and the event queue.
    pub scheduler: Scheduler,
    /// The timing profile.
    pub timing: Timing,
    /// Packet buffers.
    pub pool: Pool,
    /// The sinks for events.
    pub tracer: Tracer,
}
