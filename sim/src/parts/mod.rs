//! A fabric that is cut at its cables, so that each part can be a simulation in a process of its own. Not part of the
//! stable interface.
//!
//! Every part is built from the same setup, and numbers all HFIs, switches, links and faults alike. The nodes of the other
//! parts stay idle in it.

mod crossing;
mod tally;

use std::collections::{BTreeMap, VecDeque};

use hfi1_csr::HfiId;
pub use hfi1_fabric::Partition;
use hfi1_fabric::{End, Extender};
use hfi1_wire::Signal;

pub(crate) use self::crossing::Crossing;
pub use self::crossing::Garbled;
pub use self::tally::Tally;
pub(crate) use self::tally::{FaultTally, LinkTally};

/// Where one part meets the others.
pub(crate) struct Border {
    pub(crate) partition: Partition,
    pub(crate) part: usize,
    /// The cables that lead to other parts, by their numbers among all links.
    pub(crate) cables: BTreeMap<usize, CutCable>,
    /// The number of the cable that leads to each far end.
    pub(crate) cable_to: BTreeMap<End, usize>,
    /// Signals for the HFIs of other parts.
    pub(crate) departures: VecDeque<(End, Signal)>,
    /// Whether the other parts know that an HFI has come up.
    pub(crate) has_announced_coming_up: bool,
    /// What each other part last reported.
    pub(crate) tallies: Vec<Tally>,
}

/// This part's half of a cable.
pub(crate) struct CutCable {
    pub(crate) near: End,
    pub(crate) far_part: usize,
    pub(crate) extender: Extender,
}

impl Border {
    pub(crate) fn new(partition: Partition, part: usize, links: impl Iterator<Item = [End; 2]>) -> Self {
        let (mut cables, mut cable_to) = (BTreeMap::new(), BTreeMap::new());
        for (number, [one, other]) in links.enumerate() {
            let (near, far) = if partition.of_end(one) == part { (one, other) } else { (other, one) };
            let far_part = partition.of_end(far);
            if partition.of_end(near) == part && far_part != part {
                cables.insert(number, CutCable { near, far_part, extender: Extender::default() });
                cable_to.insert(far, number);
            }
        }
        let tallies = vec![Tally::default(); partition.parts()];
        Self {
            partition,
            part,
            cables,
            cable_to,
            departures: VecDeque::new(),
            has_announced_coming_up: false,
            tallies,
        }
    }

    pub(crate) fn holds(&self, hfi: HfiId) -> bool {
        self.partition.of_hfi(hfi) == self.part
    }
}
