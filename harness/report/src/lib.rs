//! What a simulation leaves behind: its trace and its counters.
#![forbid(unsafe_code)]

mod counters;
mod destination;
mod error;
mod findings;
mod json;
mod pictures;
mod results;
mod selection;
mod trace;

pub use error::WriteError;
pub use findings::{idle_faults, strict_objection};
pub use hfi1_trace::field_names;
pub use results::Results;
pub use selection::{BadSelection, Selection};
pub use trace::line;
