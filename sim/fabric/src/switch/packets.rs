//! A packet's way from port to port.

use hfi1_time::PacketTiming;
use hfi1_trace::{DropReason, Event};
use hfi1_wire::{Destination, Lid, LogicalState, Packet, RECEIVE_BUFFER_BLOCKS, Signal, Vl};

use super::Switch;
use super::faults::PACKET_FAULTS;
use crate::port::{Origin, Port, PortNumber};
use crate::site::{Peer, Site};

impl Switch {
    #[inline]
    pub(super) fn packet_arrived(&mut self, site: &mut Site, from: PortNumber, packet: Packet) {
        let (packet, is_lost) = if self.faults.is_active(PACKET_FAULTS) {
            self.apply_faults(site, from, packet)
        } else {
            (packet, false)
        };
        let port = &mut self.ports[from];
        port.buffered_blocks += packet.credits();
        port.counters.count_received(&packet);
        let origin = Origin::Port(from, packet.vl(), port.link.generation);
        let admitted = if is_lost { Err(DropReason::Fault) } else { admit(port, &packet) };
        let to = admitted.ok().and_then(|destination| self.forwarding.port_of(destination.lid));
        if let Some(to) = to.filter(|&to| to != PortNumber::OWN) {
            return self.enqueue(site, from, to, packet, origin);
        }
        self.release_buffer(site, from, &packet, origin);
        match admitted {
            Err(reason) => self.drop_packet(site, packet, reason),
            Ok(Destination { is_multicast: true, lid }) => self.copy_to_members(site, from, lid, packet),
            Ok(Destination { lid, .. })
                if to.is_some() || [Lid::PERMISSIVE, Lid::PERMISSIVE_16B].contains(&lid) =>
            {
                self.deliver_to_own_port(site, from, lid, packet)
            }
            Ok(Destination { lid, .. }) => {
                self.ports[from].counters.relay_errors += 1;
                self.drop_packet(site, packet, DropReason::NoRoute(lid));
            }
        }
    }

    fn copy_to_members(&mut self, site: &mut Site, from: PortNumber, group: Lid, packet: Packet) {
        for to in self.forwarding.members_of(group) {
            if to != from && self.ports[to].link.is_up() {
                let copy = site.world.pool.copy(&packet);
                self.enqueue(site, from, to, copy, Origin::Switch);
            }
        }
        site.world.pool.recycle(packet);
    }

    /// Sends a packet of port 0 out of the port `to`, or with port 0 itself to the built-in manager.
    pub(super) fn send_own(&mut self, site: &mut Site, to: PortNumber, packet: Packet) {
        if to == PortNumber::OWN {
            return self.transmit(site, to, Signal::Packet(packet));
        }
        self.ports[PortNumber::OWN].counters.count_sent(&packet);
        self.enqueue(site, PortNumber::OWN, to, packet, Origin::Switch);
    }

    #[inline(always)]
    fn enqueue(
        &mut self,
        site: &mut Site,
        from: PortNumber,
        to: PortNumber,
        mut packet: Packet,
        origin: Origin,
    ) {
        let port = &mut self.ports[to];
        if let Err(reason) = prepare_to_leave(port, from, &mut packet, origin) {
            if let Origin::Port(..) = origin {
                self.release_buffer(site, to, &packet, origin);
            }
            if let DropReason::PartitionKey(_) = reason {
                self.ports[to].counters.outbound_violations += 1;
                return self.drop_packet(site, packet, reason);
            }
            return self.discard(site, to, packet, reason);
        }
        if let Origin::Switch = origin {
            port.egress.own_blocks += packet.credits();
        }
        let now = site.now();
        if port.egress.cut_through(now, &packet) {
            port.egress.wire_free =
                now + PacketTiming::of(&packet, &site.world.timing).on_wire(port.link.width, 0);
            return self.forward(site, to, packet, origin);
        }
        port.egress.count_waits(now, &mut port.counters);
        port.egress.enqueue(now, packet, origin);
        self.send_waiting(site, to);
    }

    #[inline]
    pub(super) fn send_next(&mut self, site: &mut Site, to: PortNumber) {
        if self.ports[to].egress.has_packets() {
            self.send_waiting(site, to);
        }
    }

    #[inline(never)]
    fn send_waiting(&mut self, site: &mut Site, to: PortNumber) {
        let now = site.now();
        let Port { egress, counters, settings, link, .. } = &mut self.ports[to];
        egress.count_waits(now, counters);
        if egress.wire_free <= now
            && let Some((mut packet, origin)) = egress.dequeue(now, settings)
        {
            if egress.marks(&packet) {
                packet.mark_fecn();
                counters.lanes[packet.vl().slot()].marks += 1;
                site.shared.counters.marked += 1;
            }
            egress.wire_free = now + PacketTiming::of(&packet, &site.world.timing).on_wire(link.width, 0);
            self.forward(site, to, packet, origin);
        }
        // The manager keeps its speed, so its packets do not wait for one that the time scale has stretched.
        while site.world.timing.overtakes(Vl::MANAGEMENT)
            && let Some((packet, origin)) = self.ports[to].egress.dequeue_management(now)
        {
            self.forward(site, to, packet, origin);
        }

        let Port { egress, settings, is_configured, counters, .. } = &mut self.ports[to];
        let scale = site.world.timing.time_scale.max(site.world.timing.host_slowdown).get().into();
        let expiry = if *is_configured { egress.next_expiry(settings, scale) } else { None };
        if let Some((_, vl)) = expiry.filter(|&(time, _)| time <= now)
            && let Some((packet, origin)) = egress.remove(now, vl)
        {
            counters.lanes[vl.slot()].congestion_discards += 1;
            self.release_buffer(site, to, &packet, origin);
            self.discard(site, to, packet, DropReason::Lifetime(vl));
            return self.send_next(site, to);
        }
        let wire = Some(egress.wire_free).filter(|&free| free > now && egress.has_packets());
        if let Some(due) = wire.into_iter().chain(expiry.map(|(time, _)| time)).min() {
            egress.alarm.set(&mut site.clock(), due);
        }
    }

    #[inline]
    fn forward(&mut self, site: &mut Site, to: PortNumber, packet: Packet, origin: Origin) {
        self.release_buffer(site, to, &packet, origin);
        match self.ports[to].peer {
            Peer::Switch(_) => site.shared.counters.between_switches += 1,
            Peer::Hfi(_) | Peer::Manager | Peer::Nothing => site.shared.counters.forwarded += 1,
        }
        self.ports[to].counters.count_sent(&packet);
        self.transmit(site, to, Signal::Packet(packet));
    }

    /// Frees the buffer space of a packet that no longer waits for the port `to`, and returns its credits.
    #[inline]
    pub(super) fn release_buffer(
        &mut self,
        site: &mut Site,
        to: PortNumber,
        packet: &Packet,
        origin: Origin,
    ) {
        let blocks = packet.credits();
        match origin {
            Origin::Switch => self.ports[to].egress.own_blocks -= blocks,
            Origin::Port(from, vl, generation) if self.ports[from].link.generation == generation => {
                self.ports[from].buffered_blocks -= blocks;
                self.transmit(site, from, Signal::credits(vl, blocks));
            }
            Origin::Port(..) => {}
        }
    }

    /// Drops a packet that was to leave by the port `to`.
    #[cold]
    pub(super) fn discard(&mut self, site: &mut Site, to: PortNumber, packet: Packet, reason: DropReason) {
        self.ports[to].counters.lanes[packet.vl().slot()].discards += 1;
        self.drop_packet(site, packet, reason);
    }

    #[cold]
    pub(super) fn drop_packet(&mut self, site: &mut Site, packet: Packet, reason: DropReason) {
        site.shared.counters.dropped += 1;
        site.trace(Event::Dropped(packet.wire_bytes(), reason));
        site.world.pool.recycle(packet);
    }
}

/// Checks a packet that has come in by `port`, and gives its destination.
#[inline]
fn admit(port: &mut Port, packet: &Packet) -> Result<Destination, DropReason> {
    if port.buffered_blocks > RECEIVE_BUFFER_BLOCKS {
        port.counters.overruns += 1;
        return Err(DropReason::BufferOverflow);
    }
    if port.is_configured {
        check_state(port, packet, LogicalState::Armed)?;
        port.settings.check_inbound(packet).inspect_err(|_| port.counters.inbound_violations += 1)?;
    }
    packet.destination().ok_or(DropReason::TooShort)
}

/// Gives a packet from the port `from` its SC and VL at `port`, and checks that it may leave there.
#[inline]
fn prepare_to_leave(
    port: &Port,
    from: PortNumber,
    packet: &mut Packet,
    origin: Origin,
) -> Result<(), DropReason> {
    if !port.link.is_up() {
        return Err(packet.destination().map_or(DropReason::TooShort, |to| DropReason::NoRoute(to.lid)));
    }
    if matches!(origin, Origin::Switch) && port.egress.own_blocks + packet.credits() > RECEIVE_BUFFER_BLOCKS {
        return Err(DropReason::BufferOverflow);
    }
    if port.is_configured {
        port.settings.map(from, packet)?;
        check_state(port, packet, LogicalState::Active)?;
        port.settings.check_outbound(packet)?;
    }
    // A packet on a VL that does not exist would never get credits.
    if packet.vl().exists() { Ok(()) } else { Err(DropReason::UnsupportedVl(packet.vl())) }
}

/// VL15 passes in any state, and data from the state `least` on.
fn check_state(port: &Port, packet: &Packet, least: LogicalState) -> Result<(), DropReason> {
    let state = port.link.state;
    if state >= least || packet.vl() == Vl::MANAGEMENT { Ok(()) } else { Err(DropReason::PortState(state)) }
}
