//! The switch, its manager and its administrator. The tests play the HFIs at the far ends of the cables.

mod administrator;
mod forwarding;
mod manager;
mod rig;
