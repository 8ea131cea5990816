//! The switch, its manager and its administrator. The tests play the HFIs at the far ends of the cables.

mod administrator;
mod agents;
mod forwarding;
mod manager;
mod rig;
mod tables;
mod topology;
mod trunks;
