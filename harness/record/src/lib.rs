//! Recordings: all that entered a simulation, and enough of what left it to notice when a replay differs.
//!
//! `docs/replay.md` describes the format.
#![forbid(unsafe_code)]

mod cast;
mod error;
mod format;
mod preamble;
mod reader;
mod recorder;
mod replay;

pub use crate::cast::Cast;
pub use crate::error::Error;
pub use crate::reader::{Recording, is_recording};
pub use crate::recorder::Recorder;
pub use crate::replay::Ending;
