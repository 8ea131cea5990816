//! A port, the steps that bring it up, and what it has told the other units.

use hfi1_bus::testbench::{Testbench, Unit};
use hfi1_bus::{Bus, Departure, Release, Transfer};
use hfi1_csr::fields::{Mailbox, PortConfig, SendCtrl, VlCredit};
use hfi1_csr::flags::HostMessages;
use hfi1_csr::reg::*;
use hfi1_csr::{Instance, Location, Register, Sender, Slot, Value, Write};
use hfi1_link::Link;
use hfi1_time::{Span, Timer};
use hfi1_wire::LogicalState;
use hfi1_wire::{Capabilities, Guid, Line, NodeType, Packet, Signal};

use crate::frames::Frame;

pub(crate) const GUID: Guid = Guid(0x0011_7501_0100_0042);
pub(crate) const NEIGHBOUR: Capabilities = Capabilities {
    guid: Guid(0x0011_7501_0200_0007),
    node_type: NodeType::Switch,
    port: 9,
    management_allowed: true,
    phy_frame: 0x10,
    fabric_frame: 0x0030_440b,
    width_frame: 0x0002_000b,
    device_frame: 0x00ab_c010,
};
pub(crate) const SENDING: SendCtrl = SendCtrl::new().with_enable(true);
pub(crate) const QUIET: [&str; 0] = [];

/// The physical states, by the 8051's codes.
pub(crate) const POLLING: u64 = 0x20;
pub(crate) const DISABLED: u64 = 0x30;
pub(crate) const VERIFY_CAP: u64 = 0x46;
pub(crate) const LINK_UP: u64 = 0x50;
pub(crate) const OFFLINE: u64 = 0x90;

pub(crate) struct Port(pub(crate) Link);

impl Unit for Port {
    fn written(&mut self, bus: &mut Bus, write: &Write) {
        self.0.written(bus, write);
    }

    fn wake(&mut self, bus: &mut Bus, timer: Timer) {
        let Timer::Link(timer) = timer else { panic!("{timer:?} belongs to another unit") };
        self.0.wake(bus, timer);
    }
}

pub(crate) struct Rig {
    pub(crate) bench: Testbench<Port>,
}

impl Rig {
    pub(crate) fn powered_on() -> Self {
        let mut bench = Testbench::new(Port(Link::new(GUID)), 0);
        bench.call(|port, bus| port.0.reset(bus));
        Self { bench }
    }

    pub(crate) fn with_firmware() -> Self {
        let mut rig = Self::powered_on();
        rig.download_firmware();
        rig.authenticate_firmware();
        rig.set(DC_DC8051_CFG_RST, 0);
        rig.finish();
        rig
    }

    /// A port in `state` that sends, with more link credits on every VL than a test uses.
    pub(crate) fn in_state(state: LogicalState) -> Self {
        let mut rig = Self::with_firmware();
        rig.bench.write(SEND_CTRL, (), SENDING);
        rig.set(SEND_CM_GLOBAL_CREDIT, 0xffff << 32 | 3 << 16);
        (0..8).chain([15]).for_each(|vl| rig.grant(vl, 0xffff, 0));
        rig.bring_up(state);
        rig.bench.mail.clear();
        rig.signals();
        rig
    }

    pub(crate) fn active() -> Self {
        Self::in_state(LogicalState::Active)
    }

    pub(crate) fn bring_up(&mut self, state: LogicalState) {
        if state > LogicalState::Down {
            self.train();
            self.messages();
        }
        for next in [LogicalState::Armed, LogicalState::Active].into_iter().filter(|&next| next <= state) {
            self.ask_logical(next);
        }
    }

    pub(crate) fn download_firmware(&mut self) {
        self.set(DC_DC8051_CFG_RST, 1);
        self.set(DC_DC8051_CFG_RAM_ACCESS_SETUP, 0x101);
        self.set(DC_DC8051_CFG_RAM_ACCESS_CTRL, 1 << 24);
        self.set(DC_DC8051_CFG_RAM_ACCESS_WR_DATA, 0x8051);
        self.set(DC_DC8051_CFG_RAM_ACCESS_CTRL, 0);
        self.set(DC_DC8051_CFG_RAM_ACCESS_SETUP, 0);
    }

    pub(crate) fn authenticate_firmware(&mut self) {
        self.set(MISC_CFG_FW_CTRL, 2);
        self.set(MISC_CFG_RSA_CMD, 1);
        self.set(MISC_CFG_RSA_CMD, 2);
        self.finish();
    }

    pub(crate) fn train(&mut self) {
        self.ask_physical(POLLING);
        self.receive(Signal::from(Line::Offering(NEIGHBOUR)));
        self.ask_physical(LINK_UP);
        self.receive(Signal::from(Line::Accepted));
        self.receive(Signal::from(Line::Up));
    }

    /// Waits for longer than any step of the link takes.
    pub(crate) fn finish(&mut self) {
        self.bench.wait(Span::millis(20_000));
    }

    pub(crate) fn set<V: Value>(&mut self, register: Register<(), V>, raw: u64) {
        self.bench.write(register, (), V::from_raw(raw));
    }

    pub(crate) fn get<V: Value>(&mut self, register: Register<(), V>) -> u64 {
        self.read(register.at(()))
    }

    /// Reads as the host does, side effects included.
    pub(crate) fn read(&mut self, at: Location) -> u64 {
        self.bench.call(|port, bus| port.0.read(bus, at.csr()).unwrap_or_else(|| bus.regs.host_read(at)))
    }

    /// The 8051's reply, if it reports success.
    pub(crate) fn command(&mut self, code: u8, data: u64) -> Option<u64> {
        let request = Mailbox::new().with_code(code).with_data(data);
        self.bench.write(DC_DC8051_CFG_HOST_CMD_0, (), request);
        self.bench.write(DC_DC8051_CFG_HOST_CMD_0, (), request.with_flag(true));
        self.finish();
        let reply = self.bench.read(DC_DC8051_CFG_HOST_CMD_1, ());
        (reply.flag() && reply.code() == 2).then(|| reply.data())
    }

    /// A general configuration field of the 8051.
    pub(crate) fn field(&mut self, number: u64) -> u64 {
        self.command(2, number << 40 | 4 << 32).expect("a running 8051")
    }

    pub(crate) fn load_field(&mut self, number: u64, value: u64) {
        assert_eq!(self.command(1, number << 40 | 4 << 32 | value), Some(0));
    }

    pub(crate) fn ask_physical(&mut self, state: u64) {
        assert_eq!(self.command(3, state), Some(0));
    }

    pub(crate) fn ask_logical(&mut self, state: LogicalState) {
        self.bench.write(DCC_CFG_PORT_CONFIG, (), PortConfig::new().with_link_state(state as u8));
    }

    /// The physical and the logical state, as the registers show them.
    pub(crate) fn states(&mut self) -> (u64, u64) {
        (self.get(DC_DC8051_STS_CUR_STATE) & 0xff, self.get(DCC_CFG_PORT_CONFIG) >> 48 & 7)
    }

    pub(crate) fn messages(&mut self) -> HostMessages {
        HostMessages::from_raw(self.get(DC_DC8051_DBG_ERR_INFO_SET_BY_8051))
    }

    pub(crate) fn grant(&mut self, vl: u8, dedicated: u32, shared: u32) {
        let credit = VlCredit::new().with_dedicated(dedicated).with_shared(shared);
        match Slot::new(vl.into()) {
            Some(lane) => self.bench.write(SEND_CM_CREDIT_VL, lane, credit),
            None => self.bench.write(SEND_CM_CREDIT_VL15, (), credit),
        }
    }

    /// The neighbour sends `signal`, and all that follows from it happens.
    pub(crate) fn receive(&mut self, signal: Signal) {
        self.bench.call(|port, bus| port.0.receive(&mut bus.clock, bus.timing, signal));
        self.finish();
    }

    pub(crate) fn packet(&mut self, frame: &Frame) -> Packet {
        self.bench.world.pool.filled(frame.pbc, &frame.bytes)
    }

    pub(crate) fn launch_with(&mut self, sender: Sender, frame: &Frame, release: Release) {
        let packet = self.packet(frame);
        self.bench.call(|port, bus| port.0.launch(bus, sender, packet, release));
    }

    pub(crate) fn launch(&mut self, sender: Sender, frame: &Frame) {
        self.launch_with(sender, frame, Release::Late);
    }

    fn take_mail<T>(&mut self, mut open: impl FnMut(Transfer) -> Result<T, Transfer>) -> Vec<T> {
        let mail = std::mem::take(&mut self.bench.mail).into_iter();
        mail.filter_map(|item| open(item).map_err(|other| self.bench.mail.push(other)).ok()).collect()
    }

    /// What has gone into the cable since the last call.
    pub(crate) fn signals(&mut self) -> Vec<Signal> {
        std::iter::from_fn(|| self.bench.backplane.next_transmitted()).collect()
    }

    pub(crate) fn lines(&mut self) -> Vec<Line> {
        let line = |signal| if let Signal::Line(line) = signal { Some(*line) } else { None };
        self.signals().into_iter().filter_map(line).collect()
    }

    /// Waits for all that can leave, and gives it.
    pub(crate) fn sent(&mut self) -> Vec<Packet> {
        self.bench.settle();
        let packet = |signal| if let Signal::Packet(packet) = signal { Some(packet) } else { None };
        self.signals().into_iter().filter_map(packet).collect()
    }

    pub(crate) fn sent_vls(&mut self) -> Vec<u8> {
        self.sent().iter().map(|packet| packet.vl().into_bits()).collect()
    }

    pub(crate) fn departures(&mut self) -> Vec<Departure> {
        self.take_mail(|item| if let Transfer::Departed(.., how) = item { Ok(how) } else { Err(item) })
    }

    pub(crate) fn arrivals(&mut self) -> Vec<Packet> {
        self.take_mail(|item| if let Transfer::Arrived(packet) = item { Ok(packet) } else { Err(item) })
    }
}

pub(crate) fn context(number: usize) -> Sender {
    Sender::Pio(Instance::wrapping(number))
}

pub(crate) fn engine(number: usize) -> Sender {
    Sender::Sdma(Instance::wrapping(number))
}
