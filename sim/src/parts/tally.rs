//! What one part has counted.

use std::collections::BTreeMap;

use hfi1_bus::{Counters, Progress};
use hfi1_fabric::{LinkLoad, Load, SwitchCounters};
use hfi1_time::Span;
use serde::{Deserialize, Serialize};

/// The counts of a part's own nodes, for the part that reports on the whole fabric.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// By the number of the HFI.
    pub(crate) hfis: BTreeMap<usize, Counters>,
    pub(crate) switches: SwitchCounters,
    /// Every link of the fabric, in order.
    pub(crate) links: Vec<LinkTally>,
    /// Every fault, in order.
    pub(crate) faults: Vec<FaultTally>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct FaultTally {
    pub(crate) progress: Progress,
    pub(crate) fired: u64,
}

/// What the switches of a part know of a link.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct LinkTally {
    /// The packets, bytes and picoseconds of waiting of each direction.
    sent: [[u64; 3]; 2],
    is_up: bool,
}

impl LinkTally {
    pub(crate) fn of(link: &LinkLoad) -> Self {
        Self {
            sent: link.sent.map(|load| [load.packets, load.bytes, load.wait.as_picos()]),
            is_up: link.is_up,
        }
    }

    pub(crate) fn add_to(&self, link: &mut LinkLoad) {
        link.is_up |= self.is_up;
        for (load, [packets, bytes, wait]) in link.sent.iter_mut().zip(self.sent) {
            *load = Load::new(load.packets + packets, load.bytes + bytes, load.wait + Span::picos(wait));
        }
    }
}
