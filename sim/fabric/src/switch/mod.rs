//! Forwarding packets between the switch's ports.

use std::collections::VecDeque;

use hfi1_bus::World;
use hfi1_csr::{HfiId, Instance};
use hfi1_time::{PacketTiming, SwitchTimer};
use hfi1_trace::{DropReason, Event, Gap, Node};
use hfi1_wire::mad::Envelope;
use hfi1_wire::{CreditLedger, Destination, Lid, Line, Packet, RECEIVE_BUFFER_BLOCKS, Signal, Vl};
use serde::Serialize;

use crate::lids::{LidRange, MANAGER_LID, hfi_with, lid_of};
use crate::manager::{Manager, Unanswerable};
use crate::port::{self, Origin, Port};

/// What the switch has done since the simulation began.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SwitchCounters {
    /// Packets sent to an HFI, the manager's among them.
    pub forwarded: u64,
    /// Packets that had no route or found no room.
    pub dropped: u64,
    /// Management packets that the switch has no agent for.
    pub not_modelled: u64,
}

/// A cut-through switch with a port for each HFI.
pub struct Switch {
    ports: Vec<Port>,
    manager: Option<Manager>,
    counters: SwitchCounters,
    transmitted: VecDeque<(HfiId, Signal)>,
}

impl Switch {
    /// A switch with a port for each of the first `hfis` HFIs, and no manager.
    pub fn unmanaged(hfis: usize) -> Self {
        Self {
            ports: HfiId::all().take(hfis).map(Port::new).collect(),
            manager: None,
            counters: SwitchCounters::default(),
            transmitted: VecDeque::new(),
        }
    }

    /// A switch whose built-in manager activates the ports of `hfis` HFIs, and assigns them `lids`.
    pub fn managed(hfis: usize, lids: LidRange) -> Self {
        Self { manager: Some(Manager::new(lids)), ..Self::unmanaged(hfis) }
    }

    /// The switch's counters.
    pub fn counters(&self) -> &SwitchCounters {
        &self.counters
    }

    /// Accepts a signal that `hfi` has just transmitted.
    #[inline(always)]
    pub fn receive(&mut self, world: &mut World, hfi: HfiId, signal: Signal) {
        let due = world.scheduler.now() + world.timing.cable_latency + world.timing.switch_hop;
        self.ports[hfi.index()].incoming.push(&mut world.scheduler.switch_clock(), due, signal);
    }

    /// The oldest signal that the switch has transmitted. The caller must deliver all before time moves on.
    #[inline]
    pub fn next_transmitted(&mut self) -> Option<(HfiId, Signal)> {
        self.transmitted.pop_front()
    }

    /// Handles an expired timer.
    #[inline]
    pub fn wake(&mut self, world: &mut World, timer: SwitchTimer) {
        match timer {
            SwitchTimer::Input(hfi) => {
                while let Some(signal) =
                    self.ports[hfi.index()].incoming.pop(&mut world.scheduler.switch_clock())
                {
                    self.signal_arrived(world, hfi, signal);
                }
            }
            SwitchTimer::Output(hfi) => {
                self.ports[hfi.index()].wire_free_alarm.expire(&mut world.scheduler.switch_clock());
                self.send_next(world, hfi);
            }
            SwitchTimer::Manager(hfi) => {
                if let Some(request) = self.manager.as_mut().and_then(|manager| manager.wake(world, hfi)) {
                    self.enqueue(world, hfi, request, Origin::Switch);
                }
            }
        }
    }

    #[inline]
    fn signal_arrived(&mut self, world: &mut World, hfi: HfiId, signal: Signal) {
        match signal {
            Signal::Packet(packet) => self.packet_arrived(world, hfi, packet),
            Signal::Credits(refund) => {
                self.ports[hfi.index()].ledger.refund(refund.vl(), refund.blocks());
                self.send_next(world, hfi);
            }
            // Seen on a card: the switch follows the HFI to Armed and to Active.
            Signal::Idle(message) => self.transmitted.push_back((hfi, Signal::Idle(message))),
            Signal::Line(line) => self.line_changed(world, hfi, *line),
        }
    }

    fn line_changed(&mut self, world: &mut World, hfi: HfiId, line: Line) {
        self.transmitted.push_back((hfi, Signal::from(port::answer(hfi, line))));
        let port = &mut self.ports[hfi.index()];
        let up = line == Line::Up;
        if std::mem::replace(&mut port.up, up) == up {
            return;
        }
        port.link_ups = port.link_ups.wrapping_add(1);
        port.buffered_blocks = 0;
        port.ledger = CreditLedger::default();
        for (packet, origin) in port.take_all() {
            self.release_buffer(hfi, &packet, origin);
            self.drop_packet(world, packet, DropReason::NoRoute(lid_of(hfi)));
        }
        if let Some(manager) = &mut self.manager {
            manager.link_changed(world, hfi, up);
        }
    }

    #[inline]
    fn packet_arrived(&mut self, world: &mut World, from: HfiId, packet: Packet) {
        let port = &mut self.ports[from.index()];
        port.buffered_blocks += packet.credits();
        let origin = Origin::Port(from, port.link_ups);
        let overflows = port.buffered_blocks > RECEIVE_BUFFER_BLOCKS;
        let destination = packet.destination();
        if !overflows && let Some(to) = destination.and_then(|destination| hfi_with(destination.lid)) {
            return self.enqueue(world, to, packet, origin);
        }
        self.release_buffer(from, &packet, origin);
        match destination {
            _ if overflows => self.drop_packet(world, packet, DropReason::BufferOverflow),
            None => self.drop_packet(world, packet, DropReason::TooShort),
            Some(Destination { is_multicast: true, .. }) => self.flood(world, from, packet),
            Some(Destination {
                lid: lid @ (MANAGER_LID | Lid::PERMISSIVE | Lid::PERMISSIVE_16B), ..
            }) => self.deliver_to_manager(world, from, lid, packet),
            Some(Destination { lid, .. }) => self.drop_packet(world, packet, DropReason::NoRoute(lid)),
        }
    }

    /// Copies a multicast packet to every other port, member or not: `rvt_mcast_find` filters.
    fn flood(&mut self, world: &mut World, from: HfiId, packet: Packet) {
        for to in HfiId::all().take(self.ports.len()) {
            if to != from && self.ports[to.index()].up {
                let copy = world.pool.copy(&packet);
                self.enqueue(world, to, copy, Origin::Switch);
            }
        }
        world.pool.recycle(packet);
    }

    fn deliver_to_manager(&mut self, world: &mut World, from: HfiId, lid: Lid, packet: Packet) {
        let Some((envelope, header, body)) = Envelope::open(&packet) else {
            return self.drop_packet(world, packet, DropReason::NoRoute(lid));
        };
        let manager = self.manager.as_mut().ok_or(Unanswerable);
        match manager.and_then(|manager| manager.receive(world, from, envelope, header, body)) {
            Ok(Some(reply)) => self.enqueue(world, from, reply, Origin::Switch),
            Ok(None) => {}
            Err(Unanswerable) => {
                self.counters.not_modelled += 1;
                let gap = Gap::Management {
                    class: header.class,
                    method: header.method,
                    attribute: header.attribute,
                };
                world.tracer.emit(world.scheduler.now(), Node::Switch, Event::NotModelled(gap));
            }
        }
        world.pool.recycle(packet);
    }

    #[inline(always)]
    fn enqueue(&mut self, world: &mut World, to: HfiId, packet: Packet, origin: Origin) {
        let reason = match (self.ports.get_mut(to.index()).filter(|port| port.up), origin) {
            (None, _) => DropReason::NoRoute(lid_of(to)),
            (Some(port), Origin::Switch) if port.own_blocks + packet.credits() > RECEIVE_BUFFER_BLOCKS => {
                DropReason::BufferOverflow
            }
            // A packet on a VL that does not exist would never get credits.
            _ if !packet.vl().exists() => DropReason::UnsupportedVl(packet.vl()),
            (Some(port), _) => {
                if let Origin::Switch = origin {
                    port.own_blocks += packet.credits();
                }
                let now = world.scheduler.now();
                if port.cut_through(now, &packet) {
                    port.wire_free = now + PacketTiming::of(&packet, &world.timing).on_wire(0);
                    return self.forward(to, packet, origin);
                }
                port.enqueue(packet, origin);
                return self.send_next(world, to);
            }
        };
        if let Origin::Port(..) = origin {
            self.release_buffer(to, &packet, origin);
        }
        self.drop_packet(world, packet, reason);
    }

    #[inline]
    fn send_next(&mut self, world: &mut World, to: HfiId) {
        if self.ports[to.index()].has_packets() {
            self.send_waiting(world, to);
        }
    }

    #[inline(never)]
    fn send_waiting(&mut self, world: &mut World, to: HfiId) {
        let port = &mut self.ports[to.index()];
        let mut clock = world.scheduler.switch_clock();
        let next = if port.wire_free <= clock.now() { port.dequeue() } else { None };
        if let Some((packet, _)) = &next {
            port.wire_free = clock.now() + PacketTiming::of(packet, &world.timing).on_wire(0);
        }
        if port.has_packets() && port.wire_free > clock.now() {
            port.wire_free_alarm.set(&mut clock, port.wire_free);
        }
        if let Some((packet, origin)) = next {
            self.forward(to, packet, origin);
        }
        // The manager keeps its speed, so its packets do not wait for one that the time scale has stretched.
        while world.timing.overtakes(Vl::MANAGEMENT)
            && let Some((packet, origin)) = self.ports[to.index()].dequeue_management()
        {
            self.forward(to, packet, origin);
        }
    }

    #[inline]
    fn forward(&mut self, to: HfiId, packet: Packet, origin: Origin) {
        self.release_buffer(to, &packet, origin);
        self.counters.forwarded += 1;
        self.transmitted.push_back((to, Signal::Packet(packet)));
    }

    /// Frees the buffer space of a packet that no longer waits for the port to `to`, and returns its credits.
    #[inline]
    fn release_buffer(&mut self, to: HfiId, packet: &Packet, origin: Origin) {
        let blocks = packet.credits();
        match origin {
            Origin::Switch => self.ports[to.index()].own_blocks -= blocks,
            Origin::Port(from, link_up) if self.ports[from.index()].link_ups == link_up => {
                self.ports[from.index()].buffered_blocks -= blocks;
                self.transmitted.push_back((from, Signal::credits(packet.vl(), blocks)));
            }
            Origin::Port(..) => {}
        }
    }

    #[cold]
    fn drop_packet(&mut self, world: &mut World, packet: Packet, reason: DropReason) {
        self.counters.dropped += 1;
        world.tracer.emit(world.scheduler.now(), Node::Switch, Event::Dropped(packet.wire_bytes(), reason));
        world.pool.recycle(packet);
    }
}
