//! The way out for events.

use hfi1_csr::RcvContext;
use hfi1_time::Time;
use hfi1_trace::{Event, EventKind, EventSet, Filter, Node, Place, RpcObserver, RsmHistogram, Side};
use hfi1_wire::Packet;

use crate::serial::Serials;

/// The events that are worked out from RC connections.
pub(crate) const RPC_EVENTS: EventSet = EventSet::of(&[
    EventKind::SvcrdmaDecodeRseg,
    EventKind::SvcrdmaDecodeWseg,
    EventKind::SvcrdmaEncodeWseg,
    EventKind::SvcrdmaPostReadChunk,
    EventKind::SvcrdmaPostWriteChunk,
    EventKind::SvcrdmaPostReplyChunk,
]);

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

struct Tap {
    filter: Filter,
    sink: Box<dyn Sink>,
}

#[derive(Default)]
struct Taps {
    /// The one whose filter can be changed.
    trace: Option<Tap>,
    others: Vec<Tap>,
}

impl Taps {
    fn all(&mut self) -> impl Iterator<Item = &mut Tap> {
        self.trace.iter_mut().chain(&mut self.others)
    }

    #[inline(never)]
    fn record(&mut self, time: Time, node: Node, place: Option<Place>, event: &Event) {
        for tap in self.all().filter(|tap| tap.filter.passes(node, place, event)) {
            tap.sink.record(time, node, event);
        }
    }
}

/// Sinks, each with the events that it wants.
#[derive(Default)]
pub struct Tracer {
    /// What any of them wants.
    enabled: EventSet,
    taps: Taps,
    rsm_histogram: RsmHistogram,
    rpc: RpcObserver,
    pub(crate) serials: Serials,
}

impl Tracer {
    /// Sends the `enabled` events to `sink`.
    pub fn new(enabled: EventSet, sink: impl Sink + 'static) -> Self {
        let mut tracer = Self::default();
        tracer.trace(enabled.into(), Box::new(sink));
        tracer
    }

    /// Replaces the trace's sink and filter.
    pub fn trace(&mut self, filter: Filter, sink: Box<dyn Sink>) {
        self.taps.trace = Some(Tap { filter, sink });
        self.follow_taps();
    }

    /// Replaces the trace's filter.
    pub fn select(&mut self, filter: Filter) {
        if let Some(tap) = &mut self.taps.trace {
            tap.filter = filter;
        }
        self.follow_taps();
    }

    /// Adds a sink beside the trace's.
    pub fn add(&mut self, filter: Filter, sink: Box<dyn Sink>) {
        self.taps.others.push(Tap { filter, sink });
        self.follow_taps();
    }

    fn follow_taps(&mut self) {
        self.enabled = self.taps.all().fold(EventSet::default(), |all, tap| all.union(tap.filter.kinds()));
        // The packets that it is about to miss would look lost for ever.
        if !self.wants_any(RPC_EVENTS) {
            self.rpc = RpcObserver::default();
        }
    }

    /// Whether it is worth working out an event of this kind.
    #[inline]
    pub fn wants(&self, kind: EventKind) -> bool {
        self.wants_any(EventSet::of(&[kind]))
    }

    /// The same for several, at the cost of one.
    #[inline]
    pub fn wants_any(&self, kinds: EventSet) -> bool {
        let wanted = self.enabled.intersects(kinds);
        if wanted {
            std::hint::cold_path();
        }
        wanted
    }

    /// Passes `event` on if it is enabled.
    #[inline(always)]
    pub fn emit(&mut self, time: Time, node: Node, event: Event) {
        if self.wants(event.kind()) {
            self.taps.record(time, node, None, &{ event });
        }
    }

    /// The same for an event that does not name the place that it is about.
    pub(crate) fn emit_at(&mut self, time: Time, node: Node, place: Place, event: Event) {
        self.taps.record(time, node, Some(place), &event);
    }

    /// Shows the RSM histogram and then adds a packet to it, as the kernel does.
    pub fn count_rsm(&mut self, time: Time, node: Node, context: RcvContext) {
        if self.wants(EventKind::CtxtRsmHist) {
            self.rsm_histogram.newest = context;
            self.taps.record(time, node, Some(context.into()), &Event::RsmHistogram(&self.rsm_histogram));
            self.rsm_histogram.packets[context] += 1;
        }
    }

    pub(crate) fn observe_rpc(&mut self, time: Time, node: Node, place: Place, side: Side, packet: &Packet) {
        if self.wants_any(RPC_EVENTS) {
            self.rpc.observe(side, packet, &mut |event| self.taps.record(time, node, Some(place), &event));
        }
    }
}
