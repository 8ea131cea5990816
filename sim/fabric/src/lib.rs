//! A switch that forwards by LID, with a subnet manager and administrator behind its port 0.
//!
//! It is no model of Intel's switch chip. It has what an HFI can notice: link training, credits in both
//! directions, a cut-through hop, and queues that push back on senders when a receiver is slow.
#![forbid(unsafe_code)]

mod lids;
mod manager;
mod port;
mod switch;

pub use crate::lids::{LidRange, MANAGER_LID, lid_of};
pub use crate::switch::{Switch, SwitchCounters};
