//! A fat tree of two tiers.

use std::str::FromStr;

use hfi1_wire::SWITCH_PORTS;

use super::error::Flaw;
use super::{BadTopology, HfiPlan, Parts, SwitchPlan, Topology};
use crate::port::PortNumber;

/// An edge has so many ports for HFIs, and then as many for spines.
const HALF: usize = SWITCH_PORTS as usize / 2;

impl Topology {
    /// The most HFIs that two tiers have room for.
    pub const MAX_FAT_TREE: usize = HALF * SWITCH_PORTS as usize;
    /// What the text of a fat tree starts with.
    pub const FAT_TREE_PREFIX: &str = "fat-tree:";

    /// A fat tree with room for `hfis`: the switches `edge0`, `edge1` and so on, and then `spine0` and so on.
    ///
    /// It has at least two of each. An edge has HFIs from port 1 on, and divides ports 25 to 48 evenly among the spines.
    pub fn fat_tree(hfis: usize) -> Result<Self, BadTopology> {
        if !(2..=Self::MAX_FAT_TREE).contains(&hfis) {
            return Err(Flaw::FatTreeSize(hfis.to_string()).into());
        }
        let edges = hfis.div_ceil(HALF).max(2);
        let spines =
            (edges.div_ceil(2).max(2)..HALF).find(|&spines| HALF.is_multiple_of(spines)).unwrap_or(HALF);
        let width = HALF / spines;
        let port = |index: usize| PortNumber(1 + index as u8);
        let named =
            |tier, count| (0..count).map(move |index| SwitchPlan { guid: 0, name: format!("{tier}{index}") });
        let hfi = |index| HfiPlan::on((index % edges, port(index / edges)));
        let trunk =
            |edge, up| [(edge, port(HALF + up)), (edges + up / width, port(edge * width + up % width))];
        let parts = Parts {
            switches: named("edge", edges).chain(named("spine", spines)).collect(),
            hfis: (0..hfis).map(hfi).collect(),
            trunks: (0..edges).flat_map(|edge| (0..HALF).map(move |up| trunk(edge, up))).collect(),
        };
        Ok(parts.complete())
    }
}

/// Parses `fat-tree:HFIS`.
impl FromStr for Topology {
    type Err = BadTopology;

    fn from_str(text: &str) -> Result<Self, BadTopology> {
        let lower = text.trim().to_lowercase();
        let size =
            lower.strip_prefix(Self::FAT_TREE_PREFIX).ok_or_else(|| Flaw::NoFatTree(text.to_owned()))?;
        Self::fat_tree(size.trim().parse().map_err(|_| Flaw::FatTreeSize(format!("{size:?}")))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fat_tree_of_any_size_is_sound() {
        for hfis in (2..=Topology::MAX_FAT_TREE).step_by(23) {
            let topology = Topology::fat_tree(hfis).unwrap();
            assert_eq!((topology.0.check(), topology.hfi_ports()), (Ok(()), hfis));
        }
        assert_eq!(
            [2, 96, 97, 1152].map(|hfis| Topology::fat_tree(hfis).unwrap().switches().len()),
            [4, 6, 8, 72]
        );
    }
}
