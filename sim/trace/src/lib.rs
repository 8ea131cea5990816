//! The device's side of every event: typed values, and their text.
//!
//! An event that mirrors a kernel tracepoint has its name and prints its text, with the HFI's name in place of
//! the PCI address and `?` for what only the driver knows.
#![forbid(unsafe_code)]

mod causes;
mod event;
mod ibhdr;
mod kind;
mod text;
mod traffic;

pub use causes::{
    DmaDirection, DropReason, FullQueue, Gap, LogicalState, Mistake, PhysicalState, PortStatus,
};
pub use event::{Event, Node, RsmHistogram, UserContext};
pub use kind::{EventKind, EventSet};
pub use traffic::{Fate, Level, Received, Sent, Serial};
