//! A switch that forwards by LID, with a subnet manager and administrator behind its port 0.
//!
//! It is no model of Intel's switch chip. It has what an HFI can notice: link training, credits in both
//! directions, a cut-through hop, and queues that push back on senders when a receiver is slow.
#![forbid(unsafe_code)]

mod lids;
mod manager;
mod port;
mod switch;

use hfi1_csr::{HfiId, Instance};
use hfi1_wire::Lid;

pub use crate::lids::{MANAGER_LID, lid_of};
pub use crate::switch::{Switch, SwitchCounters};

/// What the manager adds to an HFI's LID to make it an extended one. The switch forwards both.
const EXTENSION: u32 = 0x10_0000;

fn hfi_with(lid: Lid) -> Option<HfiId> {
    HfiId::new((lid.0 & !EXTENSION).checked_sub(MANAGER_LID.0 + 1)? as usize)
}
