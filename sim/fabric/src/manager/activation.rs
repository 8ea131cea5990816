//! Takes one port from Init to Active, with one directed-route request at a time.

use hfi1_bus::World;
use hfi1_csr::{HfiId, Instance};
use hfi1_time::{Alarm, Span, SwitchTimer};
use hfi1_trace::{Event, Node};
use hfi1_wire::attributes::{Attribute, BufferControl, DirectedRoute, NodeInfo, PortInfo, PortStateInfo};
use hfi1_wire::mad::{Envelope, MadHeader, class, method};
use hfi1_wire::{Guid, Lid, LogicalState, Packet, RECEIVE_BUFFER_BLOCKS};
use zerocopy::{FromZeros, IntoBytes};

use crate::MANAGER_LID;
use crate::port::SWITCH_VL15_BLOCKS;

const OPA_VERSION: u8 = 0x80;
const DIRECTION: u16 = 0x8000;
const ONE_PORT: u32 = 1 << 24;
/// The modifier bit without which the driver refuses to arm the port.
const CONFIGURATION_STARTED: u32 = 1 << 9;
const PERMISSIVE_LID: u32 = u32::MAX;
/// 4.096 µs times two to this power, or 0.54 s, as opa-fm's `sm_initialize_port` sets it. The driver repeats a trap
/// after that time. With its initial 0 it does so as the repress arrives, and `hfi1_handle_trap_timer` can then use
/// a trap that the repress has freed.
const SUBNET_TIMEOUT: u8 = 17;

/// The request that has yet to be answered.
enum Step {
    Identify,
    ReadPortInfo,
    /// Setting BufferControl. Holds the PortInfo that the next step sets.
    GrantCredits(Box<PortInfo>),
    Arm(Box<PortInfo>),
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
    timeout: Span,
    alarm: Alarm<SwitchTimer>,
}

impl Activation {
    pub(super) fn new(hfi: HfiId, lid: Lid) -> Self {
        let alarm = Alarm::new(SwitchTimer::Manager(hfi));
        Self { hfi, lid, guid: None, step: None, transaction: 0, timeout: Span::ZERO, alarm }
    }

    /// The port's GUID, once it has answered since its link came up.
    pub(super) fn guid(&self) -> Option<Guid> {
        self.guid
    }

    pub(super) fn link_changed(&mut self, world: &mut World, up: bool) {
        self.guid = None;
        self.step = None;
        self.alarm.cancel();
        if up {
            self.begin(world, Step::Identify, world.timing.manager_pause);
            // The first requests come before the driver listens, and it is harmless to repeat them soon.
            self.timeout = world.timing.manager_pause;
        }
    }

    fn begin(&mut self, world: &mut World, step: Step, delay: Span) {
        self.step = Some(step);
        self.transaction += 1;
        self.timeout = world.timing.manager_timeout;
        let due = world.scheduler.now() + delay;
        self.alarm.set(&mut world.scheduler.switch_clock(), due);
    }

    pub(super) fn wake(&mut self, world: &mut World) -> Option<Packet> {
        if self.alarm.expire(&mut world.scheduler.switch_clock()) { self.send(world) } else { None }
    }

    fn send(&mut self, world: &mut World) -> Option<Packet> {
        let request = self.request(self.step.as_ref()?);
        let due = world.scheduler.now() + self.timeout;
        self.alarm.set(&mut world.scheduler.switch_clock(), due);
        self.timeout = (self.timeout * 2).min(world.timing.manager_timeout);
        Some(Envelope::DIRECTED.seal(&request, &mut world.pool))
    }

    fn request(&self, step: &Step) -> Vec<u8> {
        let configuring = ONE_PORT | CONFIGURATION_STARTED;
        match step {
            Step::Identify => self.get::<NodeInfo>(0),
            Step::ReadPortInfo => self.get::<PortInfo>(configuring),
            Step::GrantCredits(_) => self.set(ONE_PORT, &buffer_control()),
            Step::Arm(info) => self.set::<PortInfo>(configuring, info),
            Step::AwaitNeighbour => self.get::<PortStateInfo>(ONE_PORT),
            Step::Activate => {
                let mut info = PortStateInfo::new_zeroed();
                info.states.request(LogicalState::Active);
                self.set(ONE_PORT, &info)
            }
        }
    }

    fn get<A: Attribute>(&self, modifier: u32) -> Vec<u8> {
        self.smp(method::GET, A::ID, modifier, &[])
    }

    fn set<A: Attribute>(&self, modifier: u32, attribute: &A) -> Vec<u8> {
        self.smp(method::SET, A::ID, modifier, attribute.as_bytes())
    }

    /// A directed-route SMP for the one hop from the switch to this port.
    fn smp(&self, method: u8, attribute: u16, modifier: u32, data: &[u8]) -> Vec<u8> {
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
        let mut route = DirectedRoute::new_zeroed();
        route.slid.set(PERMISSIVE_LID);
        route.dlid.set(PERMISSIVE_LID);
        route.initial_path[1] = self.hfi.index() as u8 + 1;
        let mut body = [route.as_bytes(), data].concat();
        body.resize(body.len().next_multiple_of(8), 0);
        header.with_body(&body)
    }

    /// Takes an answer, and gives the next request if it can follow at once.
    pub(super) fn answered(&mut self, world: &mut World, header: MadHeader, body: &[u8]) -> Option<Packet> {
        let step = self.step.take_if(|_| header.transaction == self.transaction)?;
        let succeeded = header.status & !DIRECTION == 0;
        let data = body.get(size_of::<DirectedRoute>()..).filter(|_| succeeded).unwrap_or_default();
        let states = PortStateInfo::parse(data).map(|info| info.states);
        let (next, progress) = match step {
            Step::Identify if let Some(node) = NodeInfo::parse(data) => {
                self.guid = Some(Guid(node.port_guid.get()));
                (Step::ReadPortInfo, "found")
            }
            Step::ReadPortInfo if let Some(info) = PortInfo::parse(data) => {
                if info.states.is(LogicalState::Active) {
                    return self.finish(world);
                }
                (Step::GrantCredits(Box::new(self.armed(info))), "configuration read")
            }
            Step::GrantCredits(info) if !data.is_empty() => (Step::Arm(info), "credits granted"),
            // The status is good even where arming failed.
            Step::Arm(_) if PortInfo::parse(data).is_some_and(|info| info.states.is(LogicalState::Armed)) => {
                (Step::AwaitNeighbour, "armed")
            }
            Step::AwaitNeighbour
                if let Some(states) = states.filter(|states| states.is(LogicalState::Armed)) =>
            {
                if !states.neighbor_normal() {
                    self.begin(world, Step::AwaitNeighbour, world.timing.manager_pause);
                    return None;
                }
                (Step::Activate, "has heard its neighbour")
            }
            Step::AwaitNeighbour | Step::Activate
                if states.is_some_and(|states| states.is(LogicalState::Active)) =>
            {
                return self.finish(world);
            }
            Step::Identify
            | Step::ReadPortInfo
            | Step::GrantCredits(_)
            | Step::Arm(_)
            | Step::AwaitNeighbour
            | Step::Activate => {
                self.report(world, "refused; starting again");
                self.begin(world, Step::Identify, world.timing.manager_timeout);
                return None;
            }
        };
        self.report(world, progress);
        self.begin(world, next, world.timing.manager_timeout);
        self.send(world)
    }

    fn finish(&mut self, world: &mut World) -> Option<Packet> {
        self.alarm.cancel();
        self.report(world, "active");
        None
    }

    fn report(&self, world: &mut World, progress: &'static str) {
        world.tracer.emit(
            world.scheduler.now(),
            Node::Switch,
            Event::SubnetManager(self.hfi, self.lid, progress),
        );
    }

    /// The PortInfo that arms the port. A Set applies nearly every field, so it starts from what the port reported.
    fn armed(&self, mut info: PortInfo) -> PortInfo {
        info.lid.set(self.lid.0);
        info.sm_lid.set(MANAGER_LID.0);
        info.states.request(LogicalState::Armed);
        info.subnet_timeout = SUBNET_TIMEOUT;
        // `data_vls_operational` wants an MTU on exactly the VLs that have credits, so VL1 to VL7 get none.
        info.neighbor_mtus[0] &= 0xf0;
        info.neighbor_mtus[1..4].fill(0);
        info
    }
}

/// Gives VL15 what the switch offered in training, and VL0 the rest of its buffer.
fn buffer_control() -> BufferControl {
    let mut table = BufferControl::new_zeroed();
    table.vls[0].dedicated.set((RECEIVE_BUFFER_BLOCKS - SWITCH_VL15_BLOCKS) as u16);
    table.vls[15].dedicated.set(SWITCH_VL15_BLOCKS as u16);
    table
}
