//! All that a unit of the chip sees of the outside: time, registers, DMA, interrupts and the other units' mail.
#![forbid(unsafe_code)]

mod agenda;
mod alarm;
mod bus;
mod counters;
mod dma;
mod faults;
mod host;
mod interrupts;
mod lids;
mod passage;
mod pcie;
mod random;
mod report;
mod serial;
mod setting;
#[cfg(feature = "testbench")]
pub mod testbench;
mod time;
mod timetable;
mod timing;
mod tracer;
mod transfer;
mod world;

pub use agenda::{Agenda, Clock, Timer};
pub use alarm::{Alarm, DelayLine};
pub use bus::{Backplane, Bus};
pub use counters::Counters;
pub use faults::{Faults, Progress, Strike};
pub use host::{Host, Unreachable};
pub use lids::{MANAGER_LID, lid_of};
pub use passage::Passage;
pub use setting::{Basis, Quantity, Setting, Settings, Unit};
pub use time::{Rate, Span, Time};
pub use timing::Timing;
pub use tracer::{Sink, Tracer};
pub use transfer::{Departure, Posted, Release, Transfer};
pub use world::World;
