//! The first half of a sweep: reading every port of every switch, breadth first.

use std::collections::{BTreeMap, VecDeque};

use hfi1_csr::{HfiId, Instance, SwitchId};
use hfi1_wire::attributes::{Attribute, PortInfo};
use hfi1_wire::{Lid, LogicalState, NodeType};

use super::activation::activate;
use super::policy;
use super::smp::{MAX_DATA_BYTES, Path, Smp};
use crate::lids::{LidRange, lid_of_switch};
use crate::port::PortNumber;
use crate::routing::Graph;
use crate::topology::{PortId, Topology};

const RECORD_BYTES: usize = size_of::<PortInfo>().next_multiple_of(8);
const MAX_HOPS: usize = 62;

/// Requests that have yet to be answered, each with its switch.
pub(super) type Requests = VecDeque<(SwitchId, Smp)>;

/// All that the manager is told beforehand: which LIDs to give out.
pub(super) struct AddressPlan {
    switches: BTreeMap<u64, SwitchId>,
    hfis: BTreeMap<PortId, HfiId>,
    pub(super) lids: LidRange,
}

impl AddressPlan {
    pub(super) fn new(topology: &Topology, hfis: usize, lids: LidRange) -> Self {
        Self {
            switches: topology.switches().map(|switch| (topology.plan_of(switch).guid, switch)).collect(),
            hfis: topology.graph(hfis).hfis.into_iter().flatten().zip(HfiId::all()).collect(),
            lids,
        }
    }
}

/// What a switch's port says of the HFI on it.
pub(super) enum Sighting {
    Down,
    /// Its link has come up since the last sweep.
    New(Path),
    Known(Path),
}

pub(super) struct Discovery {
    pub(super) graph: Graph,
    pub(super) paths: Vec<Option<Path>>,
    /// The requests that set up and arm the ports that need it.
    pub(super) arming: Requests,
    /// Those that then activate the links between switches. A link to an HFI follows that to Active.
    pub(super) activating: Requests,
    /// Whether a switch had no LID, and so could not have sent a trap.
    pub(super) has_new_switch: bool,
}

impl Discovery {
    /// Starts with the manager's own switch.
    pub(super) fn new(plan: &AddressPlan, requests: &mut Requests) -> Self {
        let count = plan.switches.len();
        let mut discovery = Self {
            graph: Graph { trunks: vec![Vec::new(); count], hfis: vec![None; plan.hfis.len()] },
            paths: vec![None; count],
            arming: Requests::new(),
            activating: Requests::new(),
            has_new_switch: false,
        };
        discovery.visit(SwitchId::default(), Path::new(), requests);
        discovery
    }

    fn visit(&mut self, switch: SwitchId, path: Path, requests: &mut Requests) {
        const AT_ONCE: usize = MAX_DATA_BYTES / RECORD_BYTES;
        self.paths[switch.index()] = Some(path);
        requests.extend((0..PortNumber::COUNT).step_by(AT_ONCE).map(|first| {
            (switch, Smp::get::<PortInfo>((AT_ONCE.min(PortNumber::COUNT - first) << 24 | first) as u32))
        }));
    }

    /// Takes the `data` with which `switch` has answered `request`, and gives what it says of HFIs.
    pub(super) fn read(
        &mut self,
        plan: &AddressPlan,
        (switch, request): (SwitchId, Smp),
        data: &[u8],
        requests: &mut Requests,
    ) -> Vec<(HfiId, Sighting)> {
        let ports = PortNumber::all().skip((request.modifier & 0xff) as usize);
        let records =
            data.chunks(RECORD_BYTES).map_while(PortInfo::parse).take((request.modifier >> 24) as usize);
        ports
            .zip(records)
            .filter_map(|(port, info)| self.read_port(plan, PortId { switch, port }, info, requests))
            .collect()
    }

    fn read_port(
        &mut self,
        plan: &AddressPlan,
        place @ PortId { switch, port }: PortId,
        info: PortInfo,
        requests: &mut Requests,
    ) -> Option<(HfiId, Sighting)> {
        if port == PortNumber::OWN {
            let lid = lid_of_switch(switch, plan.hfis.len());
            if Lid(info.lid.get()) != lid {
                self.arming.push_front((switch, policy::set_up_own_port(info, lid)));
                self.has_new_switch = true;
            }
            return None;
        }
        let hfi = plan.hfis.get(&place).copied();
        if info.states.is(LogicalState::Down) {
            return hfi.map(|hfi| (hfi, Sighting::Down));
        }
        let is_new = info.states.is(LogicalState::Init);
        if is_new {
            self.arming.push_back((
                switch,
                policy::arm_switch_port(port, info, hfi.map(|hfi| plan.lids.lid_of(hfi))),
            ));
        }
        let path = [self.paths[switch.index()].as_deref()?, &[port.0]].concat();
        if info.neighbor_mode & 3 != NodeType::Switch as u8 {
            self.graph.hfis[hfi?.index()] = Some(place);
            return Some((hfi?, if is_new { Sighting::New(path) } else { Sighting::Known(path) }));
        }
        let far = PortId {
            switch: *plan.switches.get(&info.neighbor_guid.get())?,
            port: PortNumber::new(info.neighbor_port)?,
        };
        if self.paths[far.switch.index()].is_none() && path.len() <= MAX_HOPS {
            self.visit(far.switch, path, requests);
        }
        if self.paths[far.switch.index()].is_some() {
            self.graph.trunks[switch.index()].push((port, far));
        }
        if !info.states.is(LogicalState::Active) {
            // The farthest go first, which gives the idle messages of the last to be armed time to arrive.
            self.activating.push_front((switch, activate(port.0)));
        }
        None
    }
}
