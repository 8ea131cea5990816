//! Switches of 48 ports with their management agents, the cables between them, and a subnet manager and administrator
//! behind port 0 of the first.
//!
//! A switch is no model of Intel's chip. It has what an HFI or a manager can notice: link training, credits in both
//! directions, a cut-through hop, queues that push back on senders, and tables that act on the packets.
#![forbid(unsafe_code)]

mod agent;
mod extender;
mod forwarding;
mod lids;
mod manager;
mod network;
mod partition;
mod port;
mod routing;
mod site;
mod switch;
mod topology;

pub use crate::extender::Extender;
pub use crate::lids::{LidRange, MANAGER_LID, lid_of};
pub use crate::network::{End, LinkLoad, Network};
pub use crate::partition::Partition;
pub use crate::port::Load;
pub use crate::site::SwitchCounters;
pub use crate::topology::{BadTopology, Topology, default_guid};
