//! What the sending side does under a time scale: PIO credits come late, while drains and VL15 keep their speed.

use hfi1_bus::{Bus, Departure, Transfer};
use hfi1_csr::Sender;
use hfi1_csr::reg::SEND_CTXT_CTRL;
use hfi1_time::{PacketTiming, Span};
use hfi1_wire::{Pbc, Vl};

use crate::cable::Cable;

use super::Egress;

/// A departure that has yet to be reported to its sender, and the delay that the time scale adds to the report.
#[derive(Clone, Copy)]
pub(super) struct PendingDeparture {
    pbc: Pbc,
    lag: Span,
}

impl PendingDeparture {
    #[inline]
    pub(super) fn new(sender: Sender, pbc: Pbc, timing: PacketTiming) -> Self {
        Self { pbc, lag: if matches!(sender, Sender::Pio(_)) { timing.credit_lag() } else { Span::ZERO } }
    }
}

/// The value of an egress status register, when `queued` packets have yet to leave.
///
/// The driver polls it a fixed number of times. So under a time scale it reads 0, and [`Egress::finish_drain`] sends
/// what the driver then takes to have left.
#[inline]
pub(super) fn published_occupancy(bus: &Bus, queued: u64) -> u64 {
    if bus.timing.is_scaled() { 0 } else { queued }
}

impl Egress {
    /// Reports a departure, now or after its lag. One report may pass another: a PIO ring frees its oldest blocks,
    /// whichever packet they are counted for.
    #[inline]
    pub(super) fn report_departure(
        &mut self,
        bus: &mut Bus,
        sender: Sender,
        PendingDeparture { pbc, lag }: PendingDeparture,
    ) {
        if lag == Span::ZERO {
            bus.hand_over(Transfer::Departed(sender, pbc, Departure::Gone));
        } else {
            let due = bus.now() + lag;
            self.lagging.push(&mut bus.clock, due, (sender, pbc));
        }
    }

    #[inline]
    pub(super) fn report_lagging_departures(&mut self, bus: &mut Bus) {
        while let Some((sender, pbc)) = self.lagging.pop(&mut bus.clock) {
            bus.hand_over(Transfer::Departed(sender, pbc, Departure::Gone));
        }
    }

    /// Sends the packets of VL15 without waiting for the wire, which a slowed packet may hold for long.
    #[inline]
    pub(super) fn send_overtaking(&mut self, bus: &mut Bus, cable: &mut Cable) {
        if bus.timing.overtakes(Vl::MANAGEMENT) {
            self.send_management(bus, cable);
        }
    }

    #[cold]
    fn send_management(&mut self, bus: &mut Bus, cable: &mut Cable) {
        while self.may_send(bus.regs)
            && let Some(&sender) = self.lanes.front(Vl::MANAGEMENT)
            && self.queues[sender].front().is_some_and(|(packet, _)| self.affords(packet))
            && let Some((packet, _)) = self.queues[sender].pop_front()
        {
            self.lanes.pop(Vl::MANAGEMENT);
            let pbc = packet.pbc();
            self.put_on_wire(bus, cable, sender, packet);
            bus.hand_over(Transfer::Departed(sender, pbc, Departure::Gone));
            self.check_oldest(bus, sender);
        }
        self.waits.keep_only(bus, self.lanes.occupied());
    }

    /// `sc_disable` has been told that the context is empty, so what it still holds leaves now, as far as the
    /// link's credits reach. An engine needs no such help: its drain begins by dropping the data VLs' packets.
    pub(super) fn finish_drain(&mut self, bus: &mut Bus, cable: &mut Cable, sender: Sender) {
        if !bus.timing.is_scaled() {
            return;
        }
        self.lagging.remove(|&(owner, _)| owner == sender, drop);
        let disabled =
            matches!(sender, Sender::Pio(context) if !bus.regs.get(SEND_CTXT_CTRL, context).enable());
        while disabled
            && self.may_send(bus.regs)
            && let Some((packet, _)) = self.queues[sender].front()
            && self.drop_reason(bus.regs, sender, packet).is_none()
            && self.affords(packet)
            && let Some((packet, _)) = self.queues[sender].pop_front()
        {
            self.put_on_wire(bus, cable, sender, packet);
        }
    }
}
