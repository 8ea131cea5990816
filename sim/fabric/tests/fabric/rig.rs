//! A switch, and what it has sent down each cable.

use hfi1_bus::World;
use hfi1_csr::{HfiId, Instance};
use hfi1_fabric::{LidRange, Switch, lid_of};
use hfi1_time::{Span, Wakeup};
use hfi1_wire::mad::{Envelope, MadHeader};
use hfi1_wire::{Line, Packet, Pbc, Signal, Vl};

pub(crate) const PORTS: usize = 4;
pub(crate) const PAUSE: Span = Span::millis(10);
pub(crate) const TIMEOUT: Span = Span::millis(100);

/// What has reached one HFI.
#[derive(Default)]
pub(crate) struct Cable {
    pub(crate) packets: Vec<Packet>,
    /// Blocks of credits, on whatever VL.
    pub(crate) credits: u32,
    pub(crate) others: Vec<Signal>,
}

pub(crate) struct Rig {
    pub(crate) switch: Switch,
    pub(crate) cables: [Cable; PORTS],
    world: World,
}

/// A management datagram from the switch.
pub(crate) struct Mad {
    pub(crate) envelope: Envelope,
    pub(crate) header: MadHeader,
    pub(crate) body: Vec<u8>,
}

impl Rig {
    /// With the first `links` links up.
    pub(crate) fn new(managed: bool, links: usize) -> Self {
        let mut world = World::default();
        world.timing.manager_pause = PAUSE;
        world.timing.manager_timeout = TIMEOUT;
        let switch =
            if managed { Switch::managed(PORTS, LidRange::Standard) } else { Switch::unmanaged(PORTS) };
        let mut rig = Self { switch, cables: Default::default(), world };
        (0..links).for_each(|port| rig.line(port, Line::Up));
        rig
    }

    pub(crate) fn wait(&mut self, span: Span) {
        let until = self.world.scheduler.now() + span;
        while let Some(Wakeup::Switch(timer)) = self.world.scheduler.pop(until) {
            self.switch.wake(&mut self.world, timer);
            while let Some((hfi, signal)) = self.switch.next_transmitted() {
                let cable = &mut self.cables[hfi.index()];
                match signal {
                    Signal::Packet(packet) => cable.packets.push(packet),
                    Signal::Credits(refund) => cable.credits += refund.blocks(),
                    other => cable.others.push(other),
                }
            }
        }
        self.world.scheduler.idle_until(until);
    }

    /// Long enough to empty any queue, and short beside the manager's pause.
    pub(crate) fn settle(&mut self) {
        self.wait(Span::micros(200));
    }

    pub(crate) fn signal(&mut self, port: usize, signal: Signal) {
        self.switch.receive(&mut self.world, HfiId::wrapping(port), signal);
    }

    pub(crate) fn line(&mut self, port: usize, line: Line) {
        self.signal(port, Signal::from(line));
        self.settle();
    }

    pub(crate) fn send_bytes(&mut self, port: usize, vl: u8, bytes: &[u8]) {
        let packet = self.world.pool.filled(Pbc::new().with_vl(Vl::from_bits(vl)), bytes);
        self.signal(port, Signal::Packet(packet));
    }

    /// A packet of exactly `blocks` credits, which [`label`] tells from the others.
    pub(crate) fn send(&mut self, port: usize, dlid: u16, vl: u8, blocks: u32, serial: u8) {
        let mut bytes = [[0, 2], dlid.to_be_bytes(), [0; 2], [0; 2], [port as u8, serial]].concat();
        bytes.resize(64 * blocks as usize - 4, 0xee);
        self.send_bytes(port, vl, &bytes);
    }

    /// Takes the packets that have reached `port`, and returns their credits.
    pub(crate) fn consume(&mut self, port: usize) -> Vec<Packet> {
        let packets = std::mem::take(&mut self.cables[port].packets);
        packets.iter().for_each(|packet| self.signal(port, Signal::credits(packet.vl(), packet.credits())));
        packets
    }

    pub(crate) fn send_mad(&mut self, port: usize, envelope: Envelope, header: MadHeader, body: &[u8]) {
        let packet = envelope.seal(&header.with_body(body), &mut self.world.pool);
        self.signal(port, Signal::Packet(packet));
        self.settle();
    }

    pub(crate) fn mads(&mut self, port: usize) -> Vec<Mad> {
        let open = |packet: &Packet| {
            let (envelope, header, body) = Envelope::open(packet).expect("a management datagram");
            Mad { envelope, header, body: body.to_vec() }
        };
        self.consume(port).iter().map(open).collect()
    }
}

/// The port that sent it, and its serial number.
pub(crate) fn label(packet: &Packet) -> (usize, u8) {
    (packet.contents()[8].into(), packet.contents()[9])
}

pub(crate) fn lid(port: usize) -> u16 {
    lid_of(HfiId::wrapping(port)).0 as u16
}
