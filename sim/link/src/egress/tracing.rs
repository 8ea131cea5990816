//! The events that show link credits, and senders that cannot send.

use hfi1_bus::Bus;
use hfi1_csr::Sender;
use hfi1_trace::{Event, EventKind, Wait};
use hfi1_wire::LogicalState;
use hfi1_wire::Vl;

use super::Egress;

impl Egress {
    #[inline]
    pub(super) fn trace_credits(&self, bus: &mut Bus, vl: Vl) {
        if bus.tracer.wants(EventKind::LinkCredits) {
            bus.trace(Event::LinkCredits(vl, self.affordable_blocks(vl)));
        }
    }

    /// Traces the senders that still wait after an arbitration that `chosen` won.
    #[inline]
    pub(super) fn trace_waits(&mut self, bus: &mut Bus, chosen: Option<Vl>) {
        if bus.tracer.wants(EventKind::SenderWaits) {
            self.report_waits(bus, chosen);
        }
    }

    #[inline(never)]
    fn report_waits(&mut self, bus: &mut Bus, chosen: Option<Vl>) {
        for vl in Vl::all() {
            let waiting = self.first_waiting(bus, vl, chosen);
            if std::mem::replace(&mut self.traced_waits[vl.slot()], waiting) != waiting
                && let Some((sender, wait)) = waiting
            {
                bus.trace(Event::SenderWaits(sender, vl, wait));
            }
        }
    }

    /// The first sender on `vl` and why it waits. Waiting for another VL's turn to end does not count.
    fn first_waiting(&self, bus: &Bus, vl: Vl, chosen: Option<Vl>) -> Option<(Sender, Wait)> {
        let &sender = self.lanes.front(vl)?;
        let (packet, _) = self.queues[sender].front()?;
        let wait = match chosen {
            _ if self.state == LogicalState::Down => Wait::LinkDown,
            _ if !self.may_send(bus.regs) => Wait::SendDisabled,
            _ if !self.affords(packet) => Wait::LinkCredits,
            None => Wait::Arbiter,
            Some(_) => return None,
        };
        Some((sender, wait))
    }
}
