//! All that a unit of the chip sees of the outside: time, registers, DMA, interrupts and the other units' mail.
#![forbid(unsafe_code)]

mod bus;
mod counters;
mod dma;
mod events;
mod faults;
mod host;
mod interrupts;
mod pcie;
mod random;
#[cfg(feature = "testbench")]
pub mod testbench;
mod tracer;
mod transfer;
mod world;

pub use bus::{Backplane, Bus};
pub use counters::Counters;
pub use faults::{FaultSite, Faults, Firing, Progress, describe_packet};
pub use host::{Host, Unreachable};
pub use tracer::{Sink, Tracer};
pub use transfer::{Departure, Posted, Release, Transfer};
pub use world::World;
