//! The device's side of every event: typed values, and their text.
//!
//! An event that mirrors a kernel tracepoint has its name and prints its text, with the HFI's name in place of
//! the PCI address and `?` for what only the driver knows.
#![forbid(unsafe_code)]

mod causes;
mod event;
mod field_buffer;
mod field_table;
mod fields;
mod filter;
mod hex;
mod ibhdr;
mod kind;
mod mad;
mod mistake;
mod rpcrdma;
mod sources;
mod text;
mod traffic;

pub use causes::{DmaDirection, DmaFailure, DropReason, EngineState, FullQueue, Gap, Wait};
pub use event::{Event, Node, RsmHistogram, UserContext};
pub use field_buffer::FieldBuffer;
pub use field_table::field_names;
pub use fields::{Value, visit_fields};
pub use filter::{Clause, Filter, Place};
pub use ibhdr::header_text;
pub use kind::{EventKind, EventSet, Group};
pub use mad::Mad;
pub use mistake::Mistake;
pub use rpcrdma::{PostedChunk, Role, Segment};
pub use traffic::{Fate, Level, Received, Sent};
