//! The PIO unit on a bench. The tests play the CPU that stores packets and the port that takes them.

mod abuse;
mod credits;
mod halts;
mod rig;
mod stores;
