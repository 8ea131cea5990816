//! Takes one port from Init to Active, with one directed-route request at a time.

use hfi1_bus::World;
use hfi1_csr::{HfiId, Instance};
use hfi1_time::{Alarm, Span, SwitchTimer};
use hfi1_trace::{Event, Node};
use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{Guid, Lid, LogicalState, Packet, RECEIVE_BUFFER_BLOCKS, array_at};

use crate::{MANAGER_LID, lid_of};

const OPA_VERSION: u8 = 0x80;
const DIRECTION: u16 = 0x8000;
const ONE_PORT: u32 = 1 << 24;
/// Without this the driver refuses to arm.
const CONFIGURATION_STARTED: u32 = 1 << 9;
/// The M_Key, the two directed LIDs and the two paths, which lie between the header and the attribute.
const ROUTE_BYTES: usize = 152;
/// 4.096 µs times two to this power, or 0.54 s, as opa-fm's `sm_initialize_port` sets it. The driver repeats a trap
/// after that time. With its initial 0 it does so as the repress arrives, and `hfi1_handle_trap_timer` can then use
/// a trap that the repress has freed.
const SUBNET_TIMEOUT: u8 = 17;

mod attribute {
    pub(super) const NODE_INFO: u16 = 0x11;
    pub(super) const PORT_INFO: u16 = 0x15;
    pub(super) const PORT_STATE_INFO: u16 = 0x87;
    pub(super) const BUFFER_CONTROL: u16 = 0x8a;
}

/// Byte offsets in PortInfo.
mod port_info {
    pub(super) const LID: usize = 0;
    pub(super) const STATES: usize = 19;
    pub(super) const SUBNET_TIMEOUT: usize = 47;
    pub(super) const MANAGER_LID: usize = 108;
    pub(super) const MTUS: usize = 128;
    pub(super) const BYTES: usize = 242;
}

/// The request that has yet to be answered.
enum Step {
    Identify,
    ReadPortInfo,
    /// With the PortInfo that is to follow.
    GrantCredits(Vec<u8>),
    Arm(Vec<u8>),
    /// Asking for Active before the driver has heard the switch's idle message makes it warn.
    AwaitNeighbour,
    Activate,
}

pub(super) struct Activation {
    hfi: HfiId,
    pub(super) lid: Lid,
    guid: Option<Guid>,
    step: Option<Step>,
    /// A repeated request keeps its number, so that a late answer still counts.
    transaction: u64,
    /// How long to wait for the next answer.
    patience: Span,
    alarm: Alarm<SwitchTimer>,
}

impl Activation {
    pub(super) fn new(hfi: HfiId) -> Self {
        let alarm = Alarm::new(SwitchTimer::Manager(hfi));
        Self { hfi, lid: lid_of(hfi), guid: None, step: None, transaction: 0, patience: Span::ZERO, alarm }
    }

    /// The port's GUID, once it has answered since its link came up.
    pub(super) fn guid(&self) -> Option<Guid> {
        self.guid
    }

    pub(super) fn link_changed(&mut self, world: &mut World, up: bool) {
        (self.guid, self.step) = (None, None);
        self.alarm.cancel();
        if up {
            self.begin(world, Step::Identify, world.timing.manager_pause);
            // The first requests come before the driver listens, and it is harmless to repeat them soon.
            self.patience = world.timing.manager_pause;
        }
    }

    fn begin(&mut self, world: &mut World, step: Step, delay: Span) {
        self.step = Some(step);
        self.transaction += 1;
        self.patience = world.timing.manager_timeout;
        let due = world.scheduler.now() + delay;
        self.alarm.set(&mut world.scheduler.switch_clock(), due);
    }

    pub(super) fn wake(&mut self, world: &mut World) -> Option<Packet> {
        if self.alarm.expire(&mut world.scheduler.switch_clock()) { self.send(world) } else { None }
    }

    fn send(&mut self, world: &mut World) -> Option<Packet> {
        let request = self.request(self.step.as_ref()?);
        let due = world.scheduler.now() + self.patience;
        self.alarm.set(&mut world.scheduler.switch_clock(), due);
        self.patience = (self.patience * 2).min(world.timing.manager_timeout);
        Some(Envelope::DIRECTED.seal(&request, &mut world.pool))
    }

    fn request(&self, step: &Step) -> Vec<u8> {
        let configuring = ONE_PORT | CONFIGURATION_STARTED;
        let (method, attribute, modifier, data): (_, _, _, &[u8]) = match step {
            Step::Identify => (method::GET, attribute::NODE_INFO, 0, &[]),
            Step::ReadPortInfo => (method::GET, attribute::PORT_INFO, configuring, &[]),
            Step::GrantCredits(_) => (method::SET, attribute::BUFFER_CONTROL, ONE_PORT, &buffer_control()),
            Step::Arm(info) => (method::SET, attribute::PORT_INFO, configuring, info),
            Step::AwaitNeighbour => (method::GET, attribute::PORT_STATE_INFO, ONE_PORT, &[]),
            Step::Activate => (
                method::SET,
                attribute::PORT_STATE_INFO,
                ONE_PORT,
                &[0, 0, 0, LogicalState::Active as u8, 0, 0, 0, 0],
            ),
        };
        let header = MadHeader {
            base_version: OPA_VERSION,
            class: class::DIRECTED_SUBNET,
            class_version: OPA_VERSION,
            method,
            status: 0,
            hops: [1, 1],
            transaction: self.transaction,
            attribute,
            modifier,
        };
        let mut body = vec![0; ROUTE_BYTES];
        body[8..16].fill(0xff);
        body[17] = self.hfi.index() as u8 + 1;
        body.extend(data);
        body.resize(body.len().next_multiple_of(8), 0);
        header.with_body(&body)
    }

    /// Takes an answer, and gives the next request if it can follow at once.
    pub(super) fn answered(&mut self, world: &mut World, header: MadHeader, body: &[u8]) -> Option<Packet> {
        let step = self.step.take_if(|_| header.transaction == self.transaction)?;
        let data = body.get(ROUTE_BYTES..).filter(|_| header.status & !DIRECTION == 0).unwrap_or_default();
        let state_is = |offset, state| data.get(offset).is_some_and(|states| states & 0xf == state as u8);
        let (next, news) = match step {
            Step::Identify if data.len() >= 32 => {
                self.guid = array_at(data, 24).map(|guid| Guid(u64::from_be_bytes(guid)));
                (Step::ReadPortInfo, "found")
            }
            Step::ReadPortInfo if data.len() >= port_info::BYTES => {
                if state_is(port_info::STATES, LogicalState::Active) {
                    return self.finish(world);
                }
                (Step::GrantCredits(self.armed(&data[..port_info::BYTES])), "configuration read")
            }
            Step::GrantCredits(info) if !data.is_empty() => (Step::Arm(info), "credits granted"),
            // The status is good even where arming failed.
            Step::Arm(_) if state_is(port_info::STATES, LogicalState::Armed) => {
                (Step::AwaitNeighbour, "armed")
            }
            Step::AwaitNeighbour if state_is(3, LogicalState::Armed) => {
                if data[1] & 1 << 4 == 0 {
                    self.begin(world, Step::AwaitNeighbour, world.timing.manager_pause);
                    return None;
                }
                (Step::Activate, "has heard its neighbour")
            }
            Step::AwaitNeighbour | Step::Activate if state_is(3, LogicalState::Active) => {
                return self.finish(world);
            }
            _ => {
                self.report(world, "refused; starting again");
                self.begin(world, Step::Identify, world.timing.manager_timeout);
                return None;
            }
        };
        self.report(world, news);
        self.begin(world, next, world.timing.manager_timeout);
        self.send(world)
    }

    fn finish(&mut self, world: &mut World) -> Option<Packet> {
        self.alarm.cancel();
        self.report(world, "active");
        None
    }

    fn report(&self, world: &mut World, news: &'static str) {
        world.tracer.emit(
            world.scheduler.now(),
            Node::Switch,
            Event::SubnetManager(self.hfi, self.lid, news),
        );
    }

    /// A set applies nearly every field, so this starts from what the port reported.
    fn armed(&self, reported: &[u8]) -> Vec<u8> {
        let mut info = reported.to_vec();
        info[port_info::LID..][..4].copy_from_slice(&self.lid.0.to_be_bytes());
        info[port_info::MANAGER_LID..][..4].copy_from_slice(&MANAGER_LID.0.to_be_bytes());
        info[port_info::STATES] = LogicalState::Armed as u8;
        info[port_info::SUBNET_TIMEOUT] = SUBNET_TIMEOUT;
        // `data_vls_operational` wants an MTU on exactly the VLs that have credits.
        info[port_info::MTUS] &= 0xf0;
        info[port_info::MTUS + 1..][..3].fill(0);
        info
    }
}

/// Gives VL15 what the switch offered in training, and VL0 the rest of its buffer.
fn buffer_control() -> [u8; 132] {
    const MANAGEMENT_BLOCKS: u16 = 0x44;
    let mut table = [0; 132];
    for (vl, dedicated) in [(0, RECEIVE_BUFFER_BLOCKS as u16 - MANAGEMENT_BLOCKS), (15, MANAGEMENT_BLOCKS)] {
        table[4 + 4 * vl..][..2].copy_from_slice(&dedicated.to_be_bytes());
    }
    table
}
