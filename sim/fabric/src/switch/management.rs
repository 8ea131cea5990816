//! Port 0: passing each management packet to its agent, to the built-in manager, or on along its directed route.

use hfi1_trace::DropReason;
use hfi1_wire::attributes::table;
use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{Lid, Packet, Vl};

use super::Switch;
use crate::agent::{self, DirectedPacket, Hop, Refusal, Request, Visit};
use crate::port::PortNumber;
use crate::site::{Peer, Site};

/// A LID-routed SMP has only its M_Key between its header and its attribute.
const M_KEY_BYTES: usize = 8;

/// A management packet that has come in by a port.
#[derive(Clone, Copy)]
struct Arrival<'a> {
    port: PortNumber,
    envelope: Envelope,
    header: MadHeader,
    body: &'a [u8],
}

impl Switch {
    /// Takes a packet from the built-in manager.
    pub(super) fn manager_sent(&mut self, site: &mut Site, packet: Packet) {
        match packet.destination().map(|destination| destination.lid) {
            Some(lid) if lid == Lid::PERMISSIVE || lid == self.own_lid() => {
                self.deliver_to_own_port(site, PortNumber::OWN, lid, packet)
            }
            Some(lid) => self.route_own(site, lid, packet),
            None => self.drop_packet(site, packet, DropReason::TooShort),
        }
    }

    pub(super) fn deliver_to_own_port(
        &mut self,
        site: &mut Site,
        port: PortNumber,
        lid: Lid,
        packet: Packet,
    ) {
        self.ports[PortNumber::OWN].counters.count_received(&packet);
        let outcome = match Envelope::open(&packet) {
            Some((envelope, header, body)) => self.dispatch(site, Arrival { port, envelope, header, body }),
            None => Err(DropReason::NoRoute(lid)),
        };
        match outcome {
            Ok(()) => site.world.pool.recycle(packet),
            Err(reason) => self.drop_packet(site, packet, reason),
        }
    }

    fn dispatch(&mut self, site: &mut Site, arrival: Arrival) -> Result<(), DropReason> {
        let Arrival { envelope, header, body, .. } = arrival;
        let is_smp = [class::SUBNET, class::DIRECTED_SUBNET].contains(&header.class);
        match (header.class, header.method) {
            _ if is_smp && envelope.vl != Vl::MANAGEMENT => {
                return Err(DropReason::UnsupportedVl(envelope.vl));
            }
            (class::DIRECTED_SUBNET, _) => return self.follow_route(site, arrival),
            (class::SUBNET, _) if header.attribute == table::SM_INFO && self.has_manager() => {
                self.ask_manager(site, arrival)
            }
            (class::SUBNET, method::GET | method::SET) => {
                let (key, data) = body.split_at_checked(M_KEY_BYTES).ok_or(DropReason::TooShort)?;
                self.ask_subnet_agent(site, arrival, key.len(), data, |switch, site, header, data| {
                    switch.send_by_lid(site, envelope.reversed(), header, &[key, data].concat());
                });
            }
            (class::SUBNET, method::TRAP_REPRESS) => self.trap.repress(header),
            (class::PERFORMANCE, method::GET | method::SET) => {
                let answer =
                    agent::answer_for_counters(&mut self.ports, site.world, &Request::new(header, body, 0));
                let (header, body) = Self::conclude(site, header, body, answer);
                self.send_by_lid(site, envelope.reversed(), header, &body);
            }
            _ => self.ask_manager(site, arrival),
        }
        Ok(())
    }

    fn follow_route(&mut self, site: &mut Site, arrival: Arrival) -> Result<(), DropReason> {
        let mut packet = DirectedPacket::parse(arrival.header, arrival.body).ok_or(DropReason::TooShort)?;
        match packet.next_hop(arrival.port).ok_or(DropReason::BrokenRoute)? {
            Hop::Out(port) => self.send_directed(site, port, arrival.envelope.pkey, &packet),
            Hop::ToLid(dlid) => {
                let envelope = Envelope {
                    slid: self.own_lid(),
                    dlid,
                    pkey: arrival.envelope.pkey,
                    ..Envelope::DIRECTED
                };
                self.send_by_lid(site, envelope, packet.header, &packet.body());
            }
            Hop::Here if matches!(packet.header.method, method::GET | method::SET) => {
                let (prefix, data) = (DirectedPacket::PREFIX_BYTES, packet.data);
                self.ask_subnet_agent(site, arrival, prefix, data, |switch, site, header, data| {
                    let reply = packet.reply(header, data);
                    match reply.way_back().or(Some(arrival.port).filter(|&port| port == PortNumber::OWN)) {
                        Some(port) => switch.send_directed(site, port, Envelope::DIRECTED.pkey, &reply),
                        None => {
                            switch.send_by_lid(site, arrival.envelope.reversed(), reply.header, &reply.body())
                        }
                    }
                });
            }
            Hop::Here => self.ask_manager(site, arrival),
        }
        Ok(())
    }

    /// The SMP has `prefix_bytes` between its header and its `data`. The reply leaves before a link is taken down.
    fn ask_subnet_agent(
        &mut self,
        site: &mut Site,
        Arrival { port, header, .. }: Arrival,
        prefix_bytes: usize,
        data: &[u8],
        send_reply: impl FnOnce(&mut Self, &mut Site, MadHeader, &[u8]),
    ) {
        let Self { ports, forwarding, agent, .. } = self;
        let mut visit = Visit { agent, ports, forwarding, ingress: port, actions: Vec::new() };
        let answer = visit.answer(&Request::new(header, data, prefix_bytes));
        let actions = visit.actions;
        let (header, data) = Self::conclude(site, header, data, answer);
        send_reply(self, site, header, &data);
        actions.into_iter().for_each(|(port, action)| self.act(site, port, action));
    }

    fn ask_manager(&mut self, site: &mut Site, Arrival { envelope, header, body, .. }: Arrival) {
        if !self.has_manager() {
            return site.report_gap(header);
        }
        let packet = envelope.seal(&header.with_body(body), &mut site.world.pool);
        self.send_own(site, PortNumber::OWN, packet);
    }

    /// The header and the data of the reply to a `request` that had this `data`.
    fn conclude(
        site: &mut Site,
        request: MadHeader,
        data: &[u8],
        answer: agent::Answer,
    ) -> (MadHeader, Vec<u8>) {
        let (status, mut data) = match answer {
            Ok(data) => (0, data),
            Err(failure) => {
                if failure.refusal == Refusal::NotModelled {
                    site.report_gap(request);
                }
                (failure.refusal as u16, failure.data.unwrap_or_else(|| data.to_vec()))
            }
        };
        data.resize(data.len().next_multiple_of(8), 0);
        (request.response(status), data)
    }

    pub(super) fn repeat_trap(&mut self, site: &mut Site) {
        if let Some((envelope, header, body)) =
            self.trap.wake(site, &self.ports[PortNumber::OWN].settings.info)
        {
            self.send_by_lid(site, envelope, header, &body);
        }
    }

    fn send_directed(&mut self, site: &mut Site, to: PortNumber, pkey: u16, packet: &DirectedPacket) {
        let mad = packet.header.with_body(&packet.body());
        let packet = Envelope { pkey, ..Envelope::DIRECTED }.seal(&mad, &mut site.world.pool);
        self.send_own(site, to, packet);
    }

    fn send_by_lid(&mut self, site: &mut Site, envelope: Envelope, header: MadHeader, body: &[u8]) {
        let packet = envelope.seal(&header.with_body(body), &mut site.world.pool);
        self.route_own(site, envelope.dlid, packet);
    }

    fn route_own(&mut self, site: &mut Site, lid: Lid, packet: Packet) {
        match self.forwarding.port_of(lid).filter(|&to| to != PortNumber::OWN || self.has_manager()) {
            Some(to) => self.send_own(site, to, packet),
            None => self.drop_packet(site, packet, DropReason::NoRoute(lid)),
        }
    }

    fn has_manager(&self) -> bool {
        self.ports[PortNumber::OWN].peer == Peer::Manager
    }

    fn own_lid(&self) -> Lid {
        Lid(self.ports[PortNumber::OWN].settings.info.lid.get())
    }
}
