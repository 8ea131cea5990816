//! How switches and HFIs are cabled.

mod error;
mod fat_tree;
mod xml;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hfi1_csr::{HfiId, Instance, SwitchId};
use hfi1_wire::Guid;
use serde::{Deserialize, Serialize};

pub use self::error::BadTopology;
use self::error::{Flaw, Part};
use crate::port::PortNumber;
use crate::routing::Graph;

/// Intel's prefix, as seen on a card. Bits 31:30 stay clear for opa-fm, and bit 39 or two HFIs would be one ASIC.
const FIRST_HFI_GUID: u64 = 0x0011_7501_0100_0001;
const FIRST_SWITCH_GUID: u64 = 0x0011_7501_0200_0001;
/// A directed route has 63 hops, and a manager may start from any HFI.
const MAX_DEPTH: usize = 30;
const MAX_NAME_BYTES: usize = 64;

/// The GUID of an HFI that no topology has given one.
pub fn default_guid(hfi: HfiId) -> Guid {
    Guid(FIRST_HFI_GUID + hfi.index() as u64)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PortId {
    pub(crate) switch: SwitchId,
    pub(crate) port: PortNumber,
}

/// A switch's place in [`Parts::switches`], and its port.
type Socket = (usize, PortNumber);

fn port_id((switch, port): Socket) -> PortId {
    PortId { switch: SwitchId::wrapping(switch), port }
}

/// In [`Parts`] that have yet to be checked, a GUID of 0 and an empty name stand for the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SwitchPlan {
    pub(crate) guid: u64,
    pub(crate) name: String,
}

impl SwitchPlan {
    pub(crate) fn guid(&self) -> Guid {
        Guid(self.guid)
    }

    /// Seen on switches: the GUID of the box has 0xff where that of the chip has 0x02.
    pub(crate) fn system_guid(&self) -> u64 {
        self.guid | 0xff00_0000
    }
}

/// An HFI's name stays empty if its host is to choose one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct HfiPlan {
    guid: u64,
    name: String,
    socket: Socket,
    /// Whether the subnet manager runs on it. It then comes first, as does its switch.
    is_manager: bool,
}

impl HfiPlan {
    fn on(socket: Socket) -> Self {
        Self { guid: 0, name: String::new(), socket, is_manager: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Parts {
    switches: Vec<SwitchPlan>,
    hfis: Vec<HfiPlan>,
    trunks: Vec<[Socket; 2]>,
}

/// Switches of 48 ports, the cables between them, and the ports that have room for an HFI.
///
/// The switches with HFIs come first. The HFIs of a simulation take one port of each of those in turn, and the ports
/// that are left over stay empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology(Arc<Parts>);

/// One switch, with HFI `n` on port `n + 1`.
impl Default for Topology {
    fn default() -> Self {
        let hfi = |port| HfiPlan::on((0, port));
        let hfis = PortNumber::all().skip(1).map(hfi).collect();
        Parts { switches: vec![SwitchPlan::default()], hfis, trunks: Vec::new() }.complete()
    }
}

impl Topology {
    /// The number of ports that have room for an HFI.
    pub fn hfi_ports(&self) -> usize {
        self.0.hfis.len()
    }

    /// The switches, in order.
    pub fn switches(&self) -> impl ExactSizeIterator<Item = SwitchId> + use<> {
        (0..self.0.switches.len()).map(SwitchId::wrapping)
    }

    /// The node description of a switch. Panics if it is not one of [`Self::switches`].
    pub fn switch_name(&self, switch: SwitchId) -> &str {
        &self.plan_of(switch).name
    }

    /// The node description that the topology has for an HFI, if any.
    pub fn hfi_name(&self, hfi: HfiId) -> Option<&str> {
        self.0.hfis.get(hfi.index()).map(|plan| &*plan.name).filter(|name| !name.is_empty())
    }

    /// Panics if the topology has no port for `hfi`. Not part of the stable interface.
    #[doc(hidden)]
    pub fn hfi_guid(&self, hfi: HfiId) -> Guid {
        Guid(self.0.hfis[hfi.index()].guid)
    }

    /// The one switch with this number, GUID or name. Blanks and the case of letters make no difference.
    pub fn find_switch(&self, text: &str) -> Option<SwitchId> {
        let plain = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
        let text = plain(text);
        if let Some(switch) = text.parse().ok().and_then(|number| self.switches().nth(number)) {
            return Some(switch);
        }
        let guid = text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let is_meant = |plan: &SwitchPlan| guid == Some(plan.guid) || plain(&plan.name) == text;
        let mut found = self.switches().filter(|&switch| is_meant(self.plan_of(switch)));
        found.next().filter(|_| found.next().is_none())
    }

    /// Whether a port has a cable in a simulation of so many `hfis`. Not part of the stable interface.
    #[doc(hidden)]
    pub fn is_cabled(&self, switch: SwitchId, port: u8, hfis: usize) -> bool {
        let used = self.0.hfis.iter().take(hfis).map(|hfi| &hfi.socket);
        used.chain(self.0.trunks.as_flattened()).any(|&socket| socket == (switch.index(), PortNumber(port)))
    }

    pub(crate) fn plan_of(&self, switch: SwitchId) -> &SwitchPlan {
        &self.0.switches[switch.index()]
    }

    /// The cables of a simulation of so many `hfis`.
    pub(crate) fn graph(&self, hfis: usize) -> Graph {
        self.0.graph(hfis)
    }
}

impl Parts {
    fn graph(&self, hfis: usize) -> Graph {
        let mut trunks = vec![Vec::new(); self.switches.len()];
        for [near, far] in self.trunks.iter().flat_map(|&[a, b]| [[a, b], [b, a]]) {
            trunks[near.0].push((near.1, port_id(far)));
        }
        trunks.iter_mut().for_each(|trunks| trunks.sort());
        Graph { trunks, hfis: self.hfis.iter().take(hfis).map(|hfi| Some(port_id(hfi.socket))).collect() }
    }

    fn check(&self) -> Result<(), (Part, Flaw)> {
        if self.hfis.is_empty() {
            return Err((Part::Whole, Flaw::NoHfi));
        }
        if self.switches.len() > SwitchId::COUNT {
            return Err((Part::Switch(SwitchId::COUNT), Flaw::TooManySwitches));
        }
        let switches = self
            .switches
            .iter()
            .enumerate()
            .map(|(index, plan)| (Part::Switch(index), plan.guid, &plan.name));
        let hfis =
            self.hfis.iter().enumerate().map(|(index, plan)| (Part::Hfi(index), plan.guid, &plan.name));
        let mut guids = BTreeSet::new();
        for (part, guid, name) in switches.chain(hfis) {
            if guid != 0 && !guids.insert(guid) {
                return Err((part, Flaw::GuidTwice(Guid(guid))));
            }
            if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
                return Err((part, Flaw::BadName));
            }
        }
        self.check_sockets()?;
        let tree = self.graph(0).tree();
        match (0..self.switches.len()).find(|&switch| !tree.has(switch)) {
            Some(lost) => Err((Part::Switch(lost), Flaw::CutOff(self.label(lost), self.label(0)))),
            None if tree.depth > MAX_DEPTH => {
                Err((Part::Switch(tree.order[self.switches.len() - 1].index()), Flaw::TooDeep))
            }
            None => Ok(()),
        }
    }

    fn check_sockets(&self) -> Result<(), (Part, Flaw)> {
        let of_hfis = self.hfis.iter().enumerate().map(|(index, hfi)| (Part::Hfi(index), hfi.socket));
        let of_trunks = self
            .trunks
            .iter()
            .enumerate()
            .flat_map(|(index, ends)| ends.map(|socket| (Part::Trunk(index), socket)));
        let mut users = BTreeMap::new();
        for (part, socket @ (switch, port)) in of_hfis.chain(of_trunks) {
            if switch >= self.switches.len() || !(1..=PortNumber::LAST.0).contains(&port.0) {
                return Err((part, Flaw::NoSuchPort(port.0.to_string())));
            }
            if let Some(other) = users.insert(socket, part) {
                return Err((part, Flaw::PortTwice { node: self.label(switch), port: port.0, other }));
            }
        }
        Ok(())
    }

    fn label(&self, switch: usize) -> String {
        let plan = &self.switches[switch];
        if plan.name.is_empty() { plan.guid().to_string() } else { format!("{:?}", plan.name) }
    }

    /// Puts parts that are sound in order, and fills in the defaults.
    fn complete(mut self) -> Topology {
        let edges: BTreeSet<_> = self.hfis.iter().map(|hfi| hfi.socket.0).collect();
        let mut order: Vec<_> = (0..self.switches.len()).collect();
        let first = self.hfis.iter().find(|hfi| hfi.is_manager).map(|hfi| hfi.socket.0);
        order.sort_by_key(|&switch| (Some(switch) != first, !edges.contains(&switch)));
        let mut numbers = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| numbers[old] = new);
        self.switches = order.iter().map(|&old| self.switches[old].clone()).collect();
        let sockets = self.hfis.iter_mut().map(|hfi| &mut hfi.socket).chain(self.trunks.as_flattened_mut());
        sockets.for_each(|(switch, _)| *switch = numbers[*switch]);

        self.hfis.sort_by_key(|hfi| (hfi.socket.0, !hfi.is_manager, hfi.socket.1));
        let of_each_edge = self.hfis.chunk_by(|a, b| a.socket.0 == b.socket.0);
        let mut turns: Vec<_> = of_each_edge.flat_map(|hfis| hfis.iter().cloned().enumerate()).collect();
        turns.sort_by_key(|&(turn, _)| turn);
        self.hfis = turns.into_iter().map(|(_, hfi)| hfi).collect();

        let taken: BTreeSet<_> = self
            .switches
            .iter()
            .map(|plan| plan.guid)
            .chain(self.hfis.iter().map(|plan| plan.guid))
            .collect();
        let free = |first: u64| (first..).filter(|guid| !taken.contains(guid));
        self.hfis
            .iter_mut()
            .filter(|plan| plan.guid == 0)
            .zip(free(FIRST_HFI_GUID))
            .for_each(|(plan, guid)| plan.guid = guid);
        self.switches
            .iter_mut()
            .filter(|plan| plan.guid == 0)
            .zip(free(FIRST_SWITCH_GUID))
            .for_each(|(plan, guid)| plan.guid = guid);
        for plan in self.switches.iter_mut().filter(|plan| plan.name.is_empty()) {
            plan.name = format!("OmniPth{:016x}", plan.system_guid());
        }
        Topology(Arc::new(self))
    }
}

/// For recordings. The form is that of their format, and not part of the stable interface.
#[doc(hidden)]
impl Serialize for Topology {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

#[doc(hidden)]
impl<'de> Deserialize<'de> for Topology {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let parts = Parts::deserialize(deserializer)?;
        parts.check().map_err(|(_, flaw)| serde::de::Error::custom(flaw))?;
        Ok(parts.complete())
    }
}
