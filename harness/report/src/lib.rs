//! What a simulation leaves behind: its trace and its counters.

mod counters;
mod results;
mod selection;
mod trace;

pub use results::{Results, WriteError};
pub use selection::{Selection, UnknownEvent};
pub use trace::line;
