//! Takes one HFI's port from Init to Active, with one request at a time.

use hfi1_csr::{HfiId, Instance};
use hfi1_time::{Alarm, ManagerTimer, Span};
use hfi1_trace::Event;
use hfi1_wire::attributes::{Attribute, NodeInfo, PortInfo, PortStateInfo};
use hfi1_wire::{Guid, Lid, LogicalState};
use zerocopy::FromZeros;

use super::policy;
use super::smp::{CONFIGURATION_STARTED, ONE, Path, Smp};
use crate::site::Site;

/// The request that has yet to be answered.
enum Step {
    Identify,
    ReadPortInfo,
    /// This step and the next hold the PortInfo that the port reported.
    SetTables(Box<PortInfo>),
    Arm(Box<PortInfo>),
    /// Asking for Active before the driver has heard the switch's idle message makes it warn.
    AwaitNeighbour,
    Activate,
}

pub(super) struct Activation {
    hfi: HfiId,
    pub(super) lid: Lid,
    /// The way to the HFI, as of the last sweep that found it.
    pub(super) path: Path,
    guid: Option<Guid>,
    step: Option<Step>,
    /// A repeated request keeps its number, so that a late answer still counts.
    number: u32,
    /// How long to wait for the next answer.
    timeout: Span,
    alarm: Alarm<ManagerTimer>,
}

impl Activation {
    pub(super) fn new(hfi: HfiId, lid: Lid) -> Self {
        let alarm = Alarm::new(ManagerTimer::Activation(hfi));
        Self { hfi, lid, path: Path::new(), guid: None, step: None, number: 0, timeout: Span::ZERO, alarm }
    }

    /// The number of the HFI whose request had this transaction. Those of a sweep have none.
    pub(super) fn owner_of(transaction: u64) -> Option<usize> {
        ((transaction >> 32) as usize).checked_sub(1)
    }

    fn transaction(&self) -> u64 {
        (self.hfi.index() as u64 + 1) << 32 | u64::from(self.number)
    }

    /// The port's GUID, once it has answered since its link came up.
    pub(super) fn guid(&self) -> Option<Guid> {
        self.guid
    }

    pub(super) fn stop(&mut self) {
        (self.guid, self.step) = (None, None);
        self.alarm.cancel();
    }

    pub(super) fn start(&mut self, site: &mut Site) {
        self.stop();
        self.begin(site, Step::Identify, Span::ZERO);
        // The first requests come before the driver listens, and it is harmless to repeat them soon.
        self.timeout = site.world.timing.manager_pause;
    }

    fn begin(&mut self, site: &mut Site, step: Step, delay: Span) {
        self.step = Some(step);
        self.number = self.number.wrapping_add(1);
        self.timeout = site.world.timing.manager_timeout;
        let due = site.now() + delay;
        self.alarm.set(&mut site.world.scheduler.manager_clock(), due);
    }

    pub(super) fn wake(&mut self, site: &mut Site) {
        let (true, Some(step)) = (self.alarm.expire(&mut site.world.scheduler.manager_clock()), &self.step)
        else {
            return;
        };
        self.request(step).send(site, &self.path, self.transaction());
        let due = site.now() + self.timeout;
        self.alarm.set(&mut site.world.scheduler.manager_clock(), due);
        self.timeout = (self.timeout * 2).min(site.world.timing.manager_timeout);
    }

    fn request(&self, step: &Step) -> Smp {
        match step {
            Step::Identify => Smp::get::<NodeInfo>(0),
            Step::ReadPortInfo => Smp::get::<PortInfo>(ONE | CONFIGURATION_STARTED),
            Step::SetTables(_) => policy::hfi_tables(),
            Step::Arm(info) => policy::arm_hfi(**info, self.lid),
            Step::AwaitNeighbour => Smp::get::<PortStateInfo>(ONE),
            Step::Activate => activate(0),
        }
    }

    /// Takes an answer, which has no `data` if it is a refusal.
    pub(super) fn answered(&mut self, site: &mut Site, transaction: u64, data: Option<&[u8]>) {
        let is_awaited = transaction == self.transaction();
        let Some(step) = self.step.take_if(|_| is_awaited) else { return };
        let port_info = data.and_then(PortInfo::parse);
        let states = data.and_then(PortStateInfo::parse).map(|info| info.states);
        let (next, progress) = match step {
            Step::Identify if let Some(node) = data.and_then(NodeInfo::parse) => {
                self.guid = Some(Guid(node.port_guid.get()));
                (Step::ReadPortInfo, "found")
            }
            Step::ReadPortInfo if let Some(info) = port_info => match info.states {
                states if states.is(LogicalState::Active) => return self.finish(site),
                // The driver refuses the maps of SCs to VLs from then on.
                states if states.is(LogicalState::Armed) => (Step::AwaitNeighbour, "armed"),
                _ => (Step::SetTables(Box::new(info)), "configuration read"),
            },
            Step::SetTables(info) if data.is_some() => (Step::Arm(info), "credits granted"),
            // The status is good even where arming failed.
            Step::Arm(_) if port_info.is_some_and(|info| info.states.is(LogicalState::Armed)) => {
                (Step::AwaitNeighbour, "armed")
            }
            Step::AwaitNeighbour
                if let Some(states) = states.filter(|states| states.is(LogicalState::Armed)) =>
            {
                if !states.neighbor_normal() {
                    return self.begin(site, Step::AwaitNeighbour, site.world.timing.manager_pause);
                }
                (Step::Activate, "has heard its neighbour")
            }
            Step::AwaitNeighbour | Step::Activate
                if states.is_some_and(|states| states.is(LogicalState::Active)) =>
            {
                return self.finish(site);
            }
            Step::Identify
            | Step::ReadPortInfo
            | Step::SetTables(_)
            | Step::Arm(_)
            | Step::AwaitNeighbour
            | Step::Activate => {
                self.report(site, "refused; starting again");
                return self.begin(site, Step::Identify, site.world.timing.manager_timeout);
            }
        };
        self.report(site, progress);
        self.begin(site, next, Span::ZERO);
    }

    fn finish(&mut self, site: &mut Site) {
        self.alarm.cancel();
        self.report(site, "active");
    }

    fn report(&self, site: &mut Site, progress: &'static str) {
        site.trace(Event::SubnetManager(self.hfi, self.lid, progress));
    }
}

/// The request that takes an Armed port to Active.
pub(super) fn activate(port: u8) -> Smp {
    let mut info = PortStateInfo::new_zeroed();
    info.states.request(LogicalState::Active);
    Smp::set(ONE | u32::from(port), &info)
}
