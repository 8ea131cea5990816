//! The sinks that events go to, each with its filter.

use hfi1_csr::{HfiId, RegisterFile};
use hfi1_mirror::{Mirror, MirrorState, Output};
use hfi1_time::Time;
use hfi1_trace::{Event, EventKind, EventSet, Filter, Node, Place};

/// Takes the events that are enabled.
pub trait Sink: Send {
    /// Takes one event. Events come in order of time.
    fn record(&mut self, time: Time, node: Node, event: &Event);
}

impl<F: FnMut(Time, Node, &Event) + Send> Sink for F {
    fn record(&mut self, time: Time, node: Node, event: &Event) {
        self(time, node, event);
    }
}

struct Subscriber {
    filter: Filter,
    sink: Box<dyn Sink>,
}

#[derive(Default)]
struct Subscribers {
    /// The kinds of event that any tap wants.
    enabled: EventSet,
    /// The trace's own subscriber, whose filter can be changed.
    trace: Option<Subscriber>,
    others: Vec<Subscriber>,
}

impl Subscribers {
    fn all(&mut self) -> impl Iterator<Item = &mut Subscriber> {
        self.trace.iter_mut().chain(&mut self.others)
    }

    #[inline]
    fn wants_any(&self, kinds: EventSet) -> bool {
        let wanted = self.enabled.intersects(kinds);
        if wanted {
            std::hint::cold_path();
        }
        wanted
    }

    #[inline(never)]
    fn record(&mut self, time: Time, node: Node, place: Option<Place>, event: &Event) {
        for subscriber in self.all().filter(|subscriber| subscriber.filter.passes(node, place, event)) {
            subscriber.sink.record(time, node, event);
        }
    }
}

/// Sinks, each with the events that it wants.
#[derive(Default)]
pub struct Tracer {
    subscribers: Subscribers,
    mirror: MirrorState,
    /// The serial number of the newest packet, of all HFIs.
    pub last_serial: u64,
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
        self.subscribers.trace = Some(Subscriber { filter, sink });
        self.update_enabled();
    }

    /// Replaces the trace's filter.
    pub fn select(&mut self, filter: Filter) {
        if let Some(subscriber) = &mut self.subscribers.trace {
            subscriber.filter = filter;
        }
        self.update_enabled();
    }

    /// Adds a sink beside the trace's.
    pub fn add(&mut self, filter: Filter, sink: Box<dyn Sink>) {
        self.subscribers.others.push(Subscriber { filter, sink });
        self.update_enabled();
    }

    fn update_enabled(&mut self) {
        self.subscribers.enabled = self
            .subscribers
            .all()
            .fold(EventSet::default(), |all, subscriber| all.union(subscriber.filter.kinds()));
        self.mirror.selection_changed(self.subscribers.enabled);
    }

    /// Whether it is worth working out an event of this kind.
    #[inline]
    pub fn wants(&self, kind: EventKind) -> bool {
        self.wants_any(EventSet::of(&[kind]))
    }

    /// Whether any of `kinds` is wanted, at the cost of one test.
    #[inline]
    pub fn wants_any(&self, kinds: EventSet) -> bool {
        self.subscribers.wants_any(kinds)
    }

    /// Gives `event` to the sinks that want it.
    #[inline(always)]
    pub fn emit(&mut self, time: Time, node: Node, event: Event) {
        if self.wants(event.kind()) {
            self.subscribers.record(time, node, None, &{ event });
        }
    }

    #[inline(always)]
    pub(crate) fn mirror<'a>(
        &'a mut self,
        time: Time,
        hfi: HfiId,
        regs: &'a RegisterFile,
    ) -> Mirror<'a, impl Output + 'a> {
        Mirror::new(
            hfi,
            regs,
            &mut self.mirror,
            MirrorOutput { subscribers: &mut self.subscribers, time, hfi },
        )
    }
}

/// Gives the mirror's events their time and their HFI.
struct MirrorOutput<'a> {
    subscribers: &'a mut Subscribers,
    time: Time,
    hfi: HfiId,
}

impl Output for MirrorOutput<'_> {
    #[inline]
    fn wants_any(&self, kinds: EventSet) -> bool {
        self.subscribers.wants_any(kinds)
    }

    fn emit(&mut self, place: Option<Place>, event: Event) {
        if self.subscribers.enabled.contains(event.kind()) {
            self.subscribers.record(self.time, Node::Hfi(self.hfi), place, &event);
        }
    }
}
