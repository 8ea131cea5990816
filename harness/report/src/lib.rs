//! What a simulation leaves behind: its trace and its counters.

mod counters;
mod destination;
mod findings;
mod json;
mod pictures;
mod results;
mod selection;
mod trace;

pub use findings::{idle_faults, strict_objection};
pub use hfi1_trace::field_names;
pub use results::{Results, WriteError};
pub use selection::{BadSelection, Selection};
pub use trace::line;
