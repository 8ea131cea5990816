//! Recordings: all that entered a simulation, and enough of what left it to notice when a replay differs.
//!
//! `docs/debugging.md` describes the format.
#![forbid(unsafe_code)]

mod chunks;
mod error;
mod format;
mod format_1;
mod host;
mod memory;
mod preamble;
mod reader;
mod recorder;
mod recording;
mod replay;
mod steps;
#[cfg(test)]
mod tests;

pub use crate::error::Error;
pub use crate::host::{Divergence, ReplayHost};
pub use crate::reader::{Ending, is_recording};
pub use crate::recorder::Recorder;
pub use crate::recording::Recording;
pub use crate::replay::Outcome;
