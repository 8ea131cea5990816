//! What the sending side does under a time scale: PIO credits come late, while drains and VL15 keep their speed.

use hfi1_bus::{Bus, Departure, Passage, Transfer};
use hfi1_csr::Sender;
use hfi1_csr::reg::SEND_CTXT_CTRL;
use hfi1_time::Span;
use hfi1_wire::{Pbc, Vl};

use super::Egress;

#[inline]
pub(super) fn is_scaled(bus: &Bus) -> bool {
    bus.timing.time_scale.get() > 1
}

/// What a sender is to hear of a packet that has left, and how much later.
#[derive(Clone, Copy)]
pub(super) struct Notice {
    pbc: Pbc,
    lag: Span,
}

impl Notice {
    #[inline]
    pub(super) fn new(sender: Sender, pbc: Pbc, passage: Passage) -> Self {
        Self { pbc, lag: if matches!(sender, Sender::Pio(_)) { passage.credit_lag() } else { Span::ZERO } }
    }
}

impl Egress {
    /// A notice may pass one that lags. A ring frees its oldest blocks, whichever packet they are counted for.
    #[inline]
    pub(super) fn notify(&mut self, bus: &mut Bus, sender: Sender, Notice { pbc, lag }: Notice) {
        if lag == Span::ZERO {
            bus.hand_over(Transfer::Departed(sender, pbc, Departure::Gone));
        } else {
            let due = bus.now() + lag;
            self.lagging.push(&mut bus.clock, due, (sender, pbc));
        }
    }

    #[inline]
    pub(super) fn end_lags(&mut self, bus: &mut Bus) {
        while let Some((sender, pbc)) = self.lagging.pop(&mut bus.clock) {
            bus.hand_over(Transfer::Departed(sender, pbc, Departure::Gone));
        }
    }

    /// Sends the packets of VL15 without waiting for the wire, which a stretched packet may hold for long.
    #[cold]
    pub(super) fn overtake(&mut self, bus: &mut Bus) {
        while self.may_send(bus.regs)
            && let Some(&sender) = self.lanes.front(Vl::MANAGEMENT)
            && self.queues[sender].front().is_some_and(|(packet, _)| self.affords(packet))
            && let Some((packet, _)) = self.queues[sender].pop_front()
        {
            self.lanes.pop(Vl::MANAGEMENT);
            let pbc = packet.pbc();
            self.put_on_wire(bus, sender, packet);
            bus.hand_over(Transfer::Departed(sender, pbc, Departure::Gone));
            self.present_oldest(bus, sender);
        }
    }

    /// `sc_disable` has been told that the context is empty, so what it still holds leaves now, as far as the
    /// link's credits reach. An engine needs no such help: its drain begins by dropping the data VLs' packets.
    pub(super) fn finish_drain(&mut self, bus: &mut Bus, sender: Sender) {
        self.lagging.remove(|&(owner, _)| owner == sender, drop);
        let disabled =
            matches!(sender, Sender::Pio(context) if !bus.regs.get(SEND_CTXT_CTRL, context).enable());
        while disabled
            && self.may_send(bus.regs)
            && let Some((packet, _)) = self.queues[sender].front()
            && self.objection(bus.regs, sender, packet).is_none()
            && self.affords(packet)
            && let Some((packet, _)) = self.queues[sender].pop_front()
        {
            self.put_on_wire(bus, sender, packet);
        }
    }
}
