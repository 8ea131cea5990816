//! How a unit reports events.

use hfi1_csr::Sender;
use hfi1_trace::{Event, EventKind, EventSet, Fate, Mad, Node, Place, Received, Sent, Serial, Side};
use hfi1_wire::Packet;

use crate::Bus;
use crate::serial::Serials;
use crate::tracer::RPC_EVENTS;

impl Bus<'_> {
    /// Reports an event.
    #[inline(always)]
    pub fn trace(&mut self, event: Event) {
        if self.tracer.wants(event.kind()) {
            self.tracer.emit(self.clock.now(), Node::Hfi(self.hfi), event);
        }
    }

    /// Reports an event that does not name the place that it is about.
    pub fn trace_at(&mut self, place: impl Into<Place>, event: Event) {
        self.tracer.emit_at(self.clock.now(), Node::Hfi(self.hfi), place.into(), event);
    }

    /// Numbers and reports a packet that leaves.
    #[inline]
    pub fn trace_sent(&mut self, sender: Sender, packet: &mut Packet) {
        let serial = self.tracer.serials.issue();
        if self.tracer.wants_any(RPC_EVENTS.union(EventSet::of(&[EventKind::PacketSent]))) {
            self.report_sent(serial, sender, packet);
        }
        Serials::stamp(packet, serial);
    }

    #[inline(never)]
    fn report_sent(&mut self, serial: Serial, sender: Sender, packet: &Packet) {
        self.trace(Event::PacketSent(Sent { serial, sender, packet }));
        self.tracer.observe_rpc(self.clock.now(), Node::Hfi(self.hfi), sender.into(), Side::Sender, packet);
    }

    /// Reports what became of a packet that arrived.
    #[inline]
    pub fn trace_received(&mut self, packet: &Packet, fate: impl FnOnce() -> Fate) {
        const OWN: EventSet = EventSet::of(&[EventKind::PacketReceived, EventKind::IbMadRecvDoneHandler]);
        if self.tracer.wants_any(RPC_EVENTS.union(OWN)) {
            self.report_received(packet, fate());
        }
    }

    #[inline(never)]
    fn report_received(&mut self, packet: &Packet, fate: Fate) {
        let serial = self.tracer.serials.read(packet);
        self.trace(Event::PacketReceived(Received { serial, fate, packet }));
        if let Fate::Posted(context, rhf) = fate
            && !rhf.has_errors()
        {
            if let Some(mad) = Mad::of(packet) {
                self.trace_at(context, Event::MadReceived(&mad));
            }
            self.tracer.observe_rpc(
                self.clock.now(),
                Node::Hfi(self.hfi),
                context.into(),
                Side::Receiver,
                packet,
            );
        }
    }
}
