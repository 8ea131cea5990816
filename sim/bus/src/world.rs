//! What all the nodes of a simulation have in common.

use hfi1_trace::{Event, EventKind, EventSet, Node, RsmHistogram};
use hfi1_wire::Pool;

use crate::serial::Serials;
use crate::{Agenda, Time, Timing};

/// The clock, the timing profile, the packet buffers and the way out for events.
#[derive(Default)]
pub struct World {
    /// The clock and the event queue.
    pub agenda: Agenda,
    /// Delays and rates.
    pub timing: Timing,
    /// Packet buffers.
    pub pool: Pool,
    /// Events.
    pub tracer: Tracer,
}

/// Takes the events that are enabled.
pub trait Sink: Send {
    /// Called for each, in order of time.
    fn record(&mut self, time: Time, node: Node, event: &Event);
}

impl<F: FnMut(Time, Node, &Event) + Send> Sink for F {
    fn record(&mut self, time: Time, node: Node, event: &Event) {
        self(time, node, event);
    }
}

/// A sink with the kinds of event that it wants.
#[derive(Default)]
pub struct Tracer {
    enabled: EventSet,
    sink: Option<Box<dyn Sink>>,
    rsm_histogram: RsmHistogram,
    pub(crate) serials: Serials,
}

impl Tracer {
    /// Sends the `enabled` events to `sink`.
    pub fn new(enabled: EventSet, sink: impl Sink + 'static) -> Self {
        Self { enabled, sink: Some(Box::new(sink)), ..Self::default() }
    }

    /// Whether it is worth working out an event of this kind.
    #[inline]
    pub fn wants(&self, kind: EventKind) -> bool {
        self.enabled.contains(kind)
    }

    /// Passes `event` on if it is enabled.
    #[inline]
    pub fn emit(&mut self, time: Time, node: Node, event: Event) {
        if self.wants(event.kind())
            && let Some(sink) = &mut self.sink
        {
            sink.record(time, node, &event);
        }
    }

    /// Shows the RSM histogram and then adds a packet to it, as the kernel does.
    pub fn count_rsm(&mut self, time: Time, node: Node, context: hfi1_csr::RcvContext) {
        if self.wants(EventKind::CtxtRsmHist)
            && let Some(sink) = &mut self.sink
        {
            sink.record(time, node, &Event::RsmHistogram(&self.rsm_histogram));
            self.rsm_histogram.packets[context] += 1;
        }
    }
}
