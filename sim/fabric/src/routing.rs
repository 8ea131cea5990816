//! Up/down routing, which has no credit loops in any topology.
//!
//! The switches are ranked by their distance from the first. A route climbs towards it and then descends, and never
//! climbs again. The first is an edge switch, so in a fat tree every shortest path is such a route.

use std::collections::VecDeque;

use hfi1_csr::{HfiId, Instance, SwitchId};

use crate::forwarding::NO_PORT;
use crate::lids::{lid_of, lid_of_switch};
use crate::port::PortNumber;
use crate::topology::PortId;

const UNREACHABLE: u16 = u16::MAX;

/// The cables of a fabric that can be used.
pub(crate) struct Graph {
    /// For each switch, its ports that lead to switches, in their order, with the ports that they lead to.
    pub(crate) trunks: Vec<Vec<(PortNumber, PortId)>>,
    /// For each HFI, the port that it is on.
    pub(crate) hfis: Vec<Option<PortId>>,
}

/// The switches that the first can reach.
pub(crate) struct Tree {
    /// The first switch, and then the others by their distance from it.
    pub(crate) order: Vec<SwitchId>,
    /// For each switch, its place in that order.
    ranks: Vec<usize>,
    pub(crate) depth: usize,
    /// For each switch, a bit for each of its ports on the tree that multicast follows.
    pub(crate) ports: Vec<u64>,
}

impl Tree {
    pub(crate) fn has(&self, switch: usize) -> bool {
        self.ranks[switch] != usize::MAX
    }
}

impl Graph {
    pub(crate) fn tree(&self) -> Tree {
        let count = self.trunks.len();
        let mut tree =
            Tree { order: Vec::new(), ranks: vec![usize::MAX; count], depth: 0, ports: vec![0; count] };
        let mut depths = vec![0; count];
        tree.order.push(SwitchId::default());
        tree.ranks[0] = 0;
        for rank in 0..count {
            let Some(here) = tree.order.get(rank).map(|switch| switch.index()) else { break };
            tree.depth = depths[here];
            for &(port, far) in &self.trunks[here] {
                let there = far.switch.index();
                if !tree.has(there) {
                    (tree.ranks[there], depths[there]) = (tree.order.len(), depths[here] + 1);
                    tree.order.push(far.switch);
                    tree.ports[here] |= port.bit();
                    tree.ports[there] |= far.port.bit();
                }
            }
        }
        tree
    }

    /// For each switch, the egress port of each LID.
    pub(crate) fn unicast_tables(&self, tree: &Tree) -> Vec<Vec<u8>> {
        let count = self.trunks.len();
        let mut tables = vec![vec![NO_PORT; 1 + self.hfis.len() + count]; count];
        let mut ends = vec![Vec::new(); count];
        for (hfi, place) in HfiId::all().zip(&self.hfis).filter_map(|(hfi, place)| Some((hfi, (*place)?))) {
            ends[place.switch.index()].push((lid_of(hfi), place.port));
        }
        let is_edge: Vec<_> = ends.iter().map(|ends| !ends.is_empty()).collect();
        let mut choices = Vec::new();
        for &target in &tree.order {
            let ends = &mut ends[target.index()];
            ends.push((lid_of_switch(target, self.hfis.len()), PortNumber::OWN));
            let distances = self.distances_to(target, tree);
            for here in tree.order.iter().map(|switch| switch.index()) {
                choices.clear();
                choices.extend(self.next_ports(here, &distances, tree));
                // An edge spreads the HFIs of each other edge over its links. A switch above it gets only some of each
                // edge's, so it spreads the edges.
                let offset = if is_edge[here] { 0 } else { target.index() };
                for &(lid, port) in ends.iter() {
                    let choice = (usize::from(port.0.saturating_sub(1)) + offset).checked_rem(choices.len());
                    let onward = choice.map_or(NO_PORT, |choice| choices[choice].0);
                    tables[here][lid.0 as usize] = if here == target.index() { port.0 } else { onward };
                }
            }
        }
        tables
    }

    fn distances_to(&self, target: SwitchId, tree: &Tree) -> Vec<Distance> {
        let mut distances = vec![Distance { hops: UNREACHABLE, descends: false }; self.trunks.len()];
        distances[target.index()] = Distance { hops: 0, descends: true };
        let mut queue = VecDeque::from([target.index()]);
        while let Some(here) = queue.pop_front() {
            for above in self.neighbours(here).filter(|&there| tree.ranks[there] < tree.ranks[here]) {
                if !distances[above].descends {
                    distances[above] = Distance { hops: distances[here].hops + 1, descends: true };
                    queue.push_back(above);
                }
            }
        }
        // A switch that can descend must, since a packet may have come to it from above.
        for here in tree.order.iter().map(|switch| switch.index()) {
            if !distances[here].descends {
                let above = self.neighbours(here).filter(|&there| tree.ranks[there] < tree.ranks[here]);
                let least = above.map(|there| distances[there].hops).min().unwrap_or(UNREACHABLE);
                distances[here].hops = least.saturating_add(1);
            }
        }
        distances
    }

    /// The ports of the switch `here` that bring a packet a hop nearer. The target has none.
    fn next_ports(
        &self,
        here: usize,
        distances: &[Distance],
        tree: &Tree,
    ) -> impl Iterator<Item = PortNumber> {
        let Distance { hops, descends } = distances[here];
        let leads_on = move |there: usize| {
            let is_allowed = match descends {
                true => tree.ranks[there] > tree.ranks[here] && distances[there].descends,
                false => tree.ranks[there] < tree.ranks[here],
            };
            is_allowed && distances[there].hops.saturating_add(1) == hops
        };
        self.trunks[here].iter().filter(move |(_, far)| leads_on(far.switch.index())).map(|&(port, _)| port)
    }

    fn neighbours(&self, here: usize) -> impl Iterator<Item = usize> {
        self.trunks[here].iter().map(|(_, far)| far.switch.index())
    }

    /// The switch that `port` of the switch `here` leads to.
    pub(crate) fn beyond(&self, here: SwitchId, port: u8) -> Option<SwitchId> {
        self.trunks[here.index()].iter().find(|(own, _)| own.0 == port).map(|(_, far)| far.switch)
    }
}

#[derive(Clone, Copy)]
struct Distance {
    hops: u16,
    /// Whether the target can be reached without climbing.
    descends: bool,
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::prelude::*;

    use super::*;
    use crate::Topology;

    type Channel = (usize, u8);

    /// The egress ports that a packet takes from one HFI to another.
    fn route(graph: &Graph, tables: &[Vec<u8>], from: usize, to: usize) -> Vec<Channel> {
        let lid = lid_of(HfiId::wrapping(to)).0 as usize;
        let hop = |switch: SwitchId| (switch.index(), tables[switch.index()][lid]);
        let next = |&(switch, port): &Channel| graph.beyond(SwitchId::wrapping(switch), port).map(hop);
        let route: Vec<_> =
            std::iter::successors(graph.hfis[from].map(|place| hop(place.switch)), next).take(99).collect();
        assert_eq!(route.last().copied(), graph.hfis[to].map(|place| (place.switch.index(), place.port.0)));
        route
    }

    #[test]
    fn no_two_flows_of_a_shift_share_a_link_of_a_full_fat_tree() {
        for hfis in [48, 96, 288, 1152] {
            let graph = Topology::fat_tree(hfis).unwrap().graph(hfis);
            let tables = graph.unicast_tables(&graph.tree());
            for shift in [1, 5, 23, hfis / 2 + 1] {
                let routes: Vec<_> =
                    (0..hfis).map(|from| route(&graph, &tables, from, (from + shift) % hfis)).collect();
                assert!(routes.iter().all(|route| route.len() <= 3));
                let channels = routes.concat();
                assert_eq!(BTreeSet::from_iter(&channels).len(), channels.len(), "{hfis} by {shift}");
            }
        }
    }

    proptest! {
        #![proptest_config(hfi1_bus::testbench::seeded())]

        #[test]
        fn in_any_connected_graph_every_route_arrives_and_no_credits_wait_in_a_circle(
            parents in prop::collection::vec(any::<usize>(), 1..12),
            further in prop::collection::vec(any::<(usize, usize)>(), 0..16),
        ) {
            let count = parents.len() + 1;
            let place = |switch, port| PortId { switch: SwitchId::wrapping(switch), port: PortNumber(port) };
            let mut graph =
                Graph { trunks: vec![Vec::new(); count], hfis: (0..count).map(|switch| Some(place(switch, 48))).collect() };
            let cables = (1..).zip(parents).map(|(child, parent)| (child, parent % child));
            for (a, b) in cables.chain(further).map(|(a, b)| (a % count, b % count)).filter(|(a, b)| a != b) {
                let [near, far] = [a, b].map(|switch| place(switch, graph.trunks[switch].len() as u8 + 1));
                graph.trunks[a].push((near.port, far));
                graph.trunks[b].push((far.port, near));
            }
            let tables = graph.unicast_tables(&graph.tree());
            let mut waits_for: BTreeMap<Channel, BTreeSet<Channel>> = BTreeMap::new();
            for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
                for pair in route(&graph, &tables, from, to).windows(2) {
                    waits_for.entry(pair[0]).or_default().insert(pair[1]);
                }
            }
            while let Some((&free, _)) = waits_for.iter().find(|(_, next)| next.iter().all(|next| !waits_for.contains_key(next))) {
                waits_for.remove(&free);
            }
            prop_assert!(waits_for.is_empty(), "{waits_for:?}");
        }
    }
}
