//! The receive unit on a bench. The tests play the port that brings packets and the software that reads them.

mod abuse;
mod checks;
mod expected;
mod frames;
mod interrupts;
mod queues;
mod rig;
mod steering;
mod stops;
