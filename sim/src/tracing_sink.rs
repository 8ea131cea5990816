//! The sink that feeds the `tracing` crate.

use hfi1_trace::FieldBuffer;

use crate::{Event, Node, Sink, Time};

/// A [`Sink`] that emits each event through `tracing`, under the target `hfi1` at level `INFO`.
///
/// Each has the fields `event` (its name), `time_ps` (model time in picoseconds) and `node`, followed by those that
/// [`visit_fields`](crate::visit_fields) gives. Numbers are recorded as `u64`, and text as `str`.
#[derive(Debug, Default)]
pub struct TracingSink(FieldBuffer);

impl Sink for TracingSink {
    fn record(&mut self, time: Time, node: Node, event: &Event) {
        self.0.emit(time.elapsed().as_picos(), node, event);
    }
}
