//! Faults of a switch's links, and of the packets that come in by them.

use std::fmt;
use std::sync::Arc;

use hfi1_bus::{FaultSite, Faults, Firing, describe_packet};
use hfi1_fault::{Fault, FaultId, Kind};
use hfi1_time::SwitchTimer;
use hfi1_trace::Node;
use hfi1_wire::{Packet, Vl};

use super::Switch;
use crate::port::{Break, Port, PortNumber};
use crate::site::Site;

pub(super) const PACKET_FAULTS: &[Kind] = &[Kind::Drop, Kind::Corrupt, Kind::Fecn];
/// The top byte of the QP of a KDETH packet, as the driver sets it.
const KDETH_PREFIX: u8 = 0x80;

fn is_for(fault: &Fault, port: PortNumber) -> bool {
    fault.port.map_or(port != PortNumber::OWN, |only| only == port.0)
}

fn data_packets(port: &Port) -> u64 {
    let management = port.counters.lanes[Vl::MANAGEMENT.slot()];
    let all: u64 = port.counters.loads().iter().map(|load| load.packets).sum();
    all - management.sent_packets - management.received_packets
}

impl Switch {
    fn with_faults<R>(
        &mut self,
        site: &mut Site,
        act: impl FnOnce(&mut Faults<SwitchTimer>, &mut FaultSite<SwitchTimer>) -> R,
    ) -> R {
        let ports = |fault: &Fault| {
            PortNumber::all()
                .filter(|&port| is_for(fault, port))
                .map(|port| data_packets(&self.ports[port]))
                .sum()
        };
        let mut fault_site = FaultSite {
            clock: &mut site.world.scheduler.switch_clock(site.switch),
            tracer: &mut site.world.tracer,
            node: Node::Switch(site.switch),
            data_packets: &ports,
        };
        act(&mut self.faults, &mut fault_site)
    }

    pub(crate) fn inject(&mut self, site: &mut Site, id: FaultId, fault: Arc<Fault>) {
        let seed = site.world.timing.seed;
        self.with_faults(site, |faults, site| faults.inject(site, id, fault, seed));
    }

    pub(crate) fn lift(&mut self, site: &mut Site, id: Option<FaultId>) {
        self.with_faults(site, |faults, site| faults.clear(site, id));
        self.follow_faults(site);
    }

    #[cold]
    pub(crate) fn poll_faults(&mut self, site: &mut Site, fabric_came_up: bool) {
        if self.with_faults(site, |faults, site| faults.advance(site, fabric_came_up, |_| true)) {
            self.follow_faults(site);
        }
    }

    /// Breaks and mends the cables as the faults in force say.
    fn follow_faults(&mut self, site: &mut Site) {
        let breaks = self.faults.in_force().filter_map(|(id, fault)| match fault.kind() {
            Kind::LinkDown => Some((id, fault.clone(), Break::NoSignal)),
            Kind::CablePull => Some((id, fault.clone(), Break::Pulled)),
            _ => None,
        });
        let breaks: Vec<_> = breaks.collect();
        let losses: Vec<_> =
            self.faults.lane_losses().map(|(id, fault, left)| (id, fault.clone(), left)).collect();
        let of_losses = losses.iter().map(|(id, fault, _)| (id, fault));
        for (id, fault) in breaks.iter().map(|(id, fault, _)| (id, fault)).chain(of_losses) {
            let target = fault.port.map_or("every port".to_owned(), |port| format!("port {port}"));
            self.with_faults(site, |faults, site| faults.fire(site, *id, &target));
        }
        for port in PortNumber::all() {
            let left = losses.iter().filter(|(_, fault, _)| is_for(fault, port)).map(|&(.., left)| left);
            self.set_usable_width(site, port, left.min().unwrap_or_default());
            let link = &mut self.ports[port].link;
            let broken =
                breaks.iter().filter(|(_, fault, _)| is_for(fault, port)).map(|&(.., kind)| kind).max();
            match (std::mem::replace(&mut link.broken, broken), broken) {
                (None, Some(_)) => self.take_down(site, port, None),
                (Some(_), None) => self.resume_training(site, port),
                (None, None) | (Some(_), Some(_)) => {}
            }
        }
    }

    /// Lets the faults change a packet that has come in by `port`, and tells whether one loses it.
    #[cold]
    pub(super) fn apply_faults(
        &mut self,
        site: &mut Site,
        port: PortNumber,
        mut packet: Packet,
    ) -> (Packet, bool) {
        if self.try_fire(site, Kind::Drop, port, &packet).is_some() {
            return (packet, true);
        }
        if let Some(firing) = self.try_fire(site, Kind::Corrupt, port, &packet) {
            firing.corrupt(&mut packet, KDETH_PREFIX);
        }
        if self.try_fire(site, Kind::Fecn, port, &packet).is_some() {
            packet.mark_fecn();
        }
        (packet, false)
    }

    fn try_fire(&mut self, site: &mut Site, kind: Kind, port: PortNumber, packet: &Packet) -> Option<Firing> {
        let picks = |fault: &Fault| {
            is_for(fault, port) && fault.effect.packets().is_some_and(|packets| packets.passes(packet))
        };
        let target = fmt::from_fn(|f| write!(f, "port {}: {}", port.0, describe_packet(packet)));
        self.with_faults(site, |faults, site| faults.try_fire(site, kind, &picks, &target))
    }
}
