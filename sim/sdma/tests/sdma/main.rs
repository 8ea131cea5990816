//! The SDMA unit on a bench. The tests play the driver that fills a ring and the port that takes the packets.

mod abuse;
mod ahg;
mod errors;
mod interrupts;
mod rig;
mod ring;
mod states;
