//! What a sweep has found of the fabric, and the requests that route it.

use hfi1_csr::{HfiId, Instance, SwitchId};
use hfi1_wire::attributes::{SwitchInfo, table};
use zerocopy::FromZeros;

use super::administrator::Groups;
use super::policy::SWITCH_LIFETIME;
use super::smp::{MAX_DATA_BYTES, Path, Smp};
use crate::forwarding::{FIRST_GROUP, NO_PORT};
use crate::lid_of;
use crate::routing::{Graph, Tree};

const BLOCK_BYTES: usize = 64;

/// The fabric, as far as the manager can reach it.
pub(super) struct Subnet {
    graph: Graph,
    tree: Tree,
    paths: Vec<Option<Path>>,
    unicast: Vec<Vec<u8>>,
}

impl Subnet {
    /// `paths` has the way to each switch that was found.
    pub(super) fn new(graph: Graph, paths: Vec<Option<Path>>) -> Self {
        let tree = graph.tree();
        Self { unicast: graph.unicast_tables(&tree), graph, tree, paths }
    }

    /// The switches, nearest first.
    pub(super) fn switches(&self) -> impl Iterator<Item = SwitchId> {
        self.tree.order.iter().copied()
    }

    pub(super) fn path_to(&self, switch: SwitchId) -> &[u8] {
        self.paths[switch.index()].as_deref().unwrap_or_default()
    }

    pub(super) fn has(&self, hfi: HfiId) -> bool {
        self.graph.hfis[hfi.index()].is_some()
    }

    /// The number of switches that a packet crosses.
    pub(super) fn hops(&self, from: HfiId, to: HfiId) -> usize {
        let first = self.graph.hfis[from.index()].filter(|_| from != to).map(|place| place.switch);
        let next =
            |&here: &SwitchId| self.graph.beyond(here, self.unicast[here.index()][lid_of(to).0 as usize]);
        std::iter::successors(first, next).take(self.unicast.len()).count()
    }

    pub(super) fn set_unicast(&self, switch: SwitchId) -> Vec<Smp> {
        in_blocks(table::LINEAR_FORWARDING, self.unicast[switch.index()].clone(), NO_PORT)
    }

    /// The tops of both tables come with it.
    pub(super) fn set_multicast(&self, switch: SwitchId, groups: &Groups) -> Vec<Smp> {
        let mask = |receivers: Vec<HfiId>| {
            let places = receivers.iter().filter_map(|hfi| self.graph.hfis[hfi.index()]);
            let own =
                places.filter(|place| place.switch == switch).fold(0, |mask, place| mask | place.port.bit());
            if receivers.is_empty() { 0 } else { own | self.tree.ports[switch.index()] }
        };
        let masks: Vec<_> = groups.receivers().map(|receivers| mask(receivers).to_be_bytes()).collect();
        let mut info = SwitchInfo::new_zeroed();
        info.linear_top.set(self.unicast[switch.index()].len() as u32 - 1);
        info.multicast_top.set(FIRST_GROUP + masks.len() as u32 - 1);
        info.lifetime = SWITCH_LIFETIME << 3 | SwitchInfo::PORT_STATE_CHANGE;
        let mut sets = in_blocks(table::MULTICAST_FORWARDING, masks.concat(), 0);
        sets.push(Smp::set(0, &info));
        sets
    }
}

/// The Sets of a whole table, whose last block is filled with `blank`.
fn in_blocks(attribute: u16, mut table: Vec<u8>, blank: u8) -> Vec<Smp> {
    const BLOCKS: usize = MAX_DATA_BYTES / BLOCK_BYTES;
    table.resize(table.len().next_multiple_of(BLOCK_BYTES), blank);
    let set = |(first, blocks): (usize, &[u8])| {
        Smp::set_table(attribute, (((blocks.len() / BLOCK_BYTES) << 24) | first) as u32, blocks)
    };
    (0..).step_by(BLOCKS).zip(table.chunks(BLOCKS * BLOCK_BYTES)).map(set).collect()
}
