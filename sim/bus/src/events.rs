//! How a unit reports events.

use hfi1_csr::reg::RCV_CTXT_CTRL;
use hfi1_csr::{RcvContext, Sender};
use hfi1_mirror::{Mirror, Output, RECEIVED_EVENTS, SENT_EVENTS};
use hfi1_trace::{Event, EventKind, EventSet, Fate, Level, Node, Received, Sent};
use hfi1_wire::Packet;
use hfi1_wire::Serial;

use crate::Bus;

impl Bus<'_> {
    /// Reports an event.
    #[inline(always)]
    pub fn trace(&mut self, event: Event) {
        if self.tracer.wants(event.kind()) {
            self.tracer.emit(self.clock.now(), Node::Hfi(self.hfi), event);
        }
    }

    /// The imitation of Linux's tracepoints, with a read-only view of this chip.
    #[inline(always)]
    pub fn mirror(&mut self) -> Mirror<'_, impl Output> {
        self.tracer.mirror(self.clock.now(), self.hfi, self.regs)
    }

    /// Reports how full a context's header queue is, if the context is enabled.
    #[inline]
    pub fn trace_header_queue(&mut self, context: RcvContext) {
        if self.tracer.wants(EventKind::HeaderQueue) && self.regs.get(RCV_CTXT_CTRL, context).enable() {
            self.trace(Event::HeaderQueue(context, Level::of_header_queue(self.regs, context)));
        }
    }

    /// Numbers and reports a packet that leaves.
    #[inline]
    pub fn trace_sent(&mut self, sender: Sender, packet: &mut Packet) {
        self.tracer.last_serial += 1;
        let serial = Serial(self.tracer.last_serial);
        packet.set_serial(serial);
        const KINDS: EventSet = SENT_EVENTS.union(EventSet::of(&[EventKind::PacketSent]));
        if self.tracer.wants_any(KINDS) {
            self.report_sent(serial, sender, packet);
        }
    }

    #[inline(never)]
    fn report_sent(&mut self, serial: Serial, sender: Sender, packet: &Packet) {
        self.trace(Event::PacketSent(Sent { serial, sender, packet }));
        self.mirror().packet_sent(sender, packet);
    }

    /// Reports what became of a packet that arrived.
    #[inline]
    pub fn trace_received(&mut self, packet: &Packet, fate: impl FnOnce() -> Fate) {
        const KINDS: EventSet = RECEIVED_EVENTS.union(EventSet::of(&[EventKind::PacketReceived]));
        if self.tracer.wants_any(KINDS) {
            self.report_received(packet, fate());
        }
    }

    #[inline(never)]
    fn report_received(&mut self, packet: &Packet, fate: Fate) {
        self.trace(Event::PacketReceived(Received { serial: packet.serial(), fate, packet }));
        self.mirror().packet_received(packet, fate);
    }
}
