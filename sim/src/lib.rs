//! A cycle-approximate model of Omni-Path HFI 100 adapters and the fabric between them.
//!
//! A [`Simulation`] takes timestamped register accesses, and reaches memory and interrupts through your [`Host`].
//!
//! ```
//! use hfi1_model::{BusAddr, HfiId, Host, Input, Setup, Simulation, Space, Time, Unreachable, Vector};
//!
//! struct NoMemory;
//!
//! impl Host for NoMemory {
//!     fn read(&mut self, _: HfiId, _: BusAddr, _: &mut [u8]) -> Result<(), Unreachable> {
//!         Err(Unreachable)
//!     }
//!     fn write(&mut self, _: HfiId, _: BusAddr, _: &[u8]) -> Result<(), Unreachable> {
//!         Err(Unreachable)
//!     }
//!     fn interrupt(&mut self, _: HfiId, _: Vector) {}
//! }
//!
//! let mut simulation = Simulation::new(Setup::default(), NoMemory)?;
//! let mut ids = [0; 4];
//! let read = Input::Read { space: Space::Config, offset: 0, into: &mut ids };
//! simulation.apply(Time::ZERO, HfiId::default(), read)?;
//! assert_eq!(u32::from_le_bytes(ids), 0x24f0_8086);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To watch the device, parse a [`Selection`] and pass it to [`Simulation::add_sink`] with a [`TracingSink`], or with
//! a closure that calls [`visit_fields`].
//!
//! What these pages show is stable. Hidden items, and the other `hfi1-*` crates, may change in any release.

#![forbid(unsafe_code)]

mod exchange;
mod faults;
mod input;
#[doc(hidden)]
pub mod journal;
pub mod lab;
#[doc(hidden)]
pub mod parts;
mod selection;
mod setup;
mod simulation;
mod tracing_sink;

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct Manual;

pub use hfi1_bus::{Counters, Host, Progress, Sink, Unreachable};
pub use hfi1_chip::CONFIG_BYTES;
pub use hfi1_csr::fields::Identity;
pub use hfi1_csr::{BAR_BYTES, BusAddr, HfiId, Instance, SwitchId, Vector};
pub use hfi1_fabric::{BadTopology, End, LinkLoad, Load, SwitchCounters, Topology};
pub use hfi1_fault::{BadFault, FaultId};
pub use hfi1_time::{Rate, Span, Time, Timing};
pub use hfi1_trace::{Event, EventKind, EventSet, Filter, Group, Node, Value, field_names, visit_fields};
pub use hfi1_wire::PortStatus;

pub use crate::faults::{Fault, FaultError, FaultReport};
pub use crate::input::{Input, OutOfRange, Space};
pub use crate::selection::{BadSelection, Selection};
pub use crate::setup::{Fabric, Setup, SetupError};
pub use crate::simulation::Simulation;
pub use crate::tracing_sink::TracingSink;
