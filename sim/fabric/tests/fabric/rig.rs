//! Switches, and what they have sent down each HFI's cable.

use hfi1_bus::World;
use hfi1_csr::{HfiId, Instance};
use hfi1_fabric::{LidRange, Network, Topology, lid_of};
use hfi1_time::{Span, Wakeup};
use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{IdleMessage, Lid, Line, Packet, Pbc, Signal, Vl};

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
    pub(crate) network: Network,
    pub(crate) cables: [Cable; PORTS],
    pub(crate) world: World,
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
        Self::on(Topology::default(), managed, links)
    }

    pub(crate) fn on(topology: Topology, managed: bool, links: usize) -> Self {
        let mut world = World::default();
        world.timing.manager_pause = PAUSE;
        world.timing.manager_timeout = TIMEOUT;
        let network = Network::new(&mut world, topology, PORTS, managed.then_some(LidRange::Standard));
        let mut rig = Self { network, cables: Default::default(), world };
        // The manager first takes its switch over.
        rig.wait(PAUSE * 2);
        (0..links).for_each(|port| rig.line(port, Line::Up));
        rig
    }

    pub(crate) fn wait(&mut self, span: Span) {
        let until = self.world.scheduler.now() + span;
        loop {
            while let Some((hfi, signal)) = self.network.next_transmitted(&mut self.world) {
                let cable = &mut self.cables[hfi.index()];
                match signal {
                    Signal::Packet(packet) => cable.packets.push(packet),
                    Signal::Credits(refund) => cable.credits += refund.blocks(),
                    other => cable.others.push(other),
                }
            }
            match self.world.scheduler.pop(until) {
                Some(Wakeup::Switch(switch, timer)) => self.network.wake(&mut self.world, switch, timer),
                Some(Wakeup::Manager(timer)) => self.network.wake_manager(&mut self.world, timer),
                Some(Wakeup::Hfi(..)) | None => break,
            }
        }
        self.world.scheduler.idle_until(until);
    }

    /// Long enough to empty any queue, and short beside the manager's pause.
    pub(crate) fn settle(&mut self) {
        self.wait(Span::micros(200));
    }

    pub(crate) fn signal(&mut self, port: usize, signal: Signal) {
        self.network.receive(&mut self.world, HfiId::wrapping(port), signal);
    }

    pub(crate) fn line(&mut self, port: usize, line: Line) {
        self.signal(port, Signal::from(line));
        self.settle();
    }

    pub(crate) fn send_bytes(&mut self, port: usize, vl: u8, bytes: &[u8]) {
        let packet = self.world.pool.filled(Pbc::new().with_vl(Vl::from_bits(vl)), bytes);
        self.signal(port, Signal::Packet(packet));
    }

    /// A packet of exactly `blocks` credits in the default partition, which [`label`] tells from the others.
    pub(crate) fn send(&mut self, port: usize, dlid: u16, vl: u8, blocks: u32, serial: u8) {
        let mut bytes =
            [[vl << 4, 2], dlid.to_be_bytes(), [0; 2], [0; 2], [port as u8, serial], [0x80, 1], [0; 2]]
                .concat();
        bytes.resize(64 * blocks as usize - 4, 0xee);
        self.send_bytes(port, vl, &bytes);
    }

    /// Takes the packets that have reached `port`, and returns their credits.
    pub(crate) fn consume(&mut self, port: usize) -> Vec<Packet> {
        let packets = std::mem::take(&mut self.cables[port].packets);
        packets.iter().for_each(|packet| self.signal(port, Signal::credits(packet.vl(), packet.credits())));
        packets
    }

    pub(crate) fn inject(&mut self, number: u32, text: &str) {
        let fault: hfi1_fault::Fault = text.parse().unwrap();
        let switch = self.network.topology().find_switch(fault.switch.as_ref().unwrap()).unwrap();
        self.network.inject(&mut self.world, switch, hfi1_fault::FaultId(number), fault.into());
        self.settle();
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

/// A manager on the first port, which reaches the switch's agents.
impl Rig {
    /// The reply's status and data.
    pub(crate) fn ask_switch(
        &mut self,
        method: u8,
        attribute: u16,
        modifier: u32,
        data: &[u8],
    ) -> (u16, Vec<u8>) {
        let (header, route) = directed(method, attribute, modifier, &[1]);
        self.send_mad(0, Envelope::DIRECTED, header, &[&route, data].concat());
        let is_reply =
            |mad: &Mad| mad.header.attribute == attribute && mad.header.status & MadHeader::RETURNING != 0;
        let reply = self.mads(0).into_iter().rfind(is_reply).expect("a reply");
        (reply.header.status & !MadHeader::RETURNING, reply.body[route.len()..].to_vec())
    }

    #[track_caller]
    pub(crate) fn get(&mut self, attribute: u16, modifier: u32) -> Vec<u8> {
        let (status, data) = self.ask_switch(method::GET, attribute, modifier, &[]);
        assert_eq!(status, 0);
        data
    }

    #[track_caller]
    pub(crate) fn set(&mut self, attribute: u16, modifier: u32, data: &[u8]) {
        assert_eq!(self.ask_switch(method::SET, attribute, modifier, data).0, 0);
    }

    /// Changes these bytes of the PortInfo of the switch's port `number`, and no state but what they ask for.
    #[track_caller]
    pub(crate) fn edit_port(&mut self, number: u32, edits: &[(usize, u8)]) {
        let mut info = self.get(0x15, ONE | number);
        [(19, 0)].iter().chain(edits).for_each(|&(offset, byte)| info[offset] = byte);
        self.set(0x15, ONE | number, &info);
    }

    /// The counter with this index in PortStatus, after its masks.
    pub(crate) fn counter(&mut self, number: u8, index: usize) -> u64 {
        let envelope = Envelope {
            slid: Lid(lid(0).into()),
            dlid: Lid(1),
            source_qp: 1,
            dest_qp: 1,
            ..Envelope::DIRECTED
        };
        let header = MadHeader { class: class::PERFORMANCE, ..directed(method::GET, 0x40, ONE, &[]).0 };
        self.send_mad(0, envelope, header, &[number, 0, 0, 0, 0, 0, 0x80, 0xff]);
        let reply = self.mads(0).pop().expect("a reply");
        assert_eq!((reply.header.status, reply.body.len()), (0, 216 + 9 * 112));
        u64::from_be_bytes(reply.body[8 + 8 * index..][..8].try_into().unwrap())
    }

    /// A switch whose ports have followed their HFIs to Active.
    pub(crate) fn active() -> Self {
        let mut rig = Self::new(false, PORTS);
        for (port, message) in
            (0..PORTS).flat_map(|port| [IdleMessage::ARMED, IdleMessage::ACTIVE].map(|idle| (port, idle)))
        {
            rig.signal(port, Signal::Idle(message));
        }
        rig.settle();
        rig
    }
}

/// The count in a modifier for one port or block.
pub(crate) const ONE: u32 = 1 << 24;

/// The header and the route of an SMP that has just left an HFI along `path`.
pub(crate) fn directed(method: u8, attribute: u16, modifier: u32, path: &[u8]) -> (MadHeader, Vec<u8>) {
    let blank = MadHeader::parse(&[0; MadHeader::BYTES]).unwrap();
    let hops = [1, path.len() as u8];
    let mut route = [&[0; 8][..], &[0xff; 8], &[0], path].concat();
    route.resize(152, 0);
    (MadHeader { class: class::DIRECTED_SUBNET, method, attribute, modifier, hops, ..blank }, route)
}

/// The port that sent it, and its serial number.
pub(crate) fn label(packet: &Packet) -> (usize, u8) {
    (packet.contents()[8].into(), packet.contents()[9])
}

pub(crate) fn lid(port: usize) -> u16 {
    lid_of(HfiId::wrapping(port)).0 as u16
}
