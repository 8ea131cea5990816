//! Dividing hosts and switches among the parts of a fabric that several processes simulate.

use std::cmp::Reverse;

use hfi1_csr::{HfiId, Instance, SwitchId};

use crate::network::End;
use crate::topology::Topology;

/// The part that each host and each switch belongs to. Part 0 has the first host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    parts: usize,
    hfis_of_a_host: usize,
    of_hosts: Vec<usize>,
    of_switches: Vec<usize>,
}

impl Partition {
    /// Gives the parts equal shares of the `hosts`, and keeps together those whose first HFIs share a switch.
    ///
    /// A switch with HFIs goes to the part that has most of them. The other switches are dealt out in turn.
    pub fn new(topology: Option<&Topology>, hosts: usize, hfis_of_a_host: usize, parts: usize) -> Self {
        let places = topology.iter().flat_map(|topology| topology.graph(hosts * hfis_of_a_host).hfis);
        let edges: Vec<_> = places.flatten().map(|place| place.switch).collect();
        let mut order: Vec<_> = (0..hosts).collect();
        order.sort_by_key(|host| edges.get(host * hfis_of_a_host));
        let mut of_hosts = vec![0; hosts];
        for (place, host) in order.into_iter().enumerate() {
            of_hosts[host] = place * parts / hosts;
        }

        let mut cables = vec![vec![0; parts]; topology.map_or(0, |topology| topology.switches().len())];
        for (hfi, edge) in edges.iter().enumerate() {
            cables[edge.index()][of_hosts[hfi / hfis_of_a_host]] += 1;
        }
        let choose = |(switch, cables): (usize, &Vec<usize>)| {
            let cabled = (0..parts).filter(|&part| cables[part] != 0);
            cabled.min_by_key(|&part| Reverse(cables[part])).unwrap_or(switch % parts)
        };
        Self { parts, hfis_of_a_host, of_hosts, of_switches: cables.iter().enumerate().map(choose).collect() }
    }

    /// The number of parts.
    pub fn parts(&self) -> usize {
        self.parts
    }

    /// The part of the host with this number.
    pub fn of_host(&self, host: usize) -> usize {
        self.of_hosts[host]
    }

    /// The numbers of the hosts in `part`.
    pub fn hosts_of(&self, part: usize) -> impl Iterator<Item = usize> {
        (0..self.of_hosts.len()).filter(move |&host| self.of_hosts[host] == part)
    }

    /// The part of an HFI.
    #[inline]
    pub fn of_hfi(&self, hfi: HfiId) -> usize {
        self.of_hosts[hfi.index() / self.hfis_of_a_host]
    }

    /// The part of a switch.
    pub fn of_switch(&self, switch: SwitchId) -> usize {
        self.of_switches[switch.index()]
    }

    /// The part of a link's end.
    pub fn of_end(&self, end: End) -> usize {
        match end {
            End::Hfi(hfi) => self.of_hfi(hfi),
            End::Switch(switch, _) => self.of_switch(switch),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_gets_an_edge_with_its_hosts_if_there_are_enough() {
        let partition = Partition::new(Some(&Topology::fat_tree(96).unwrap()), 64, 1, 4);
        assert_eq!(partition.of_hosts, [0, 1, 2, 3].repeat(16));
        assert_eq!(partition.of_switches, [0, 1, 2, 3, 0, 1]);
    }

    #[test]
    fn the_hosts_are_shared_evenly_on_any_fabric() {
        let one_switch = Partition::new(Some(&Topology::default()), 5, 2, 3);
        assert_eq!((one_switch.of_hosts, one_switch.of_switches), (vec![0, 0, 1, 1, 2], vec![0]));
        assert_eq!(Partition::new(None, 2, 1, 2).of_hosts, [0, 1]);
        assert_eq!(Partition::new(Some(&Topology::fat_tree(4).unwrap()), 3, 0, 3).of_hosts, [0, 1, 2]);
    }
}
