//! A running twin: a simulation behind vfio-user sockets, the ways to ask it, and the guests that attach to it.
#![forbid(unsafe_code)]

pub mod control;
mod error;
mod machine;
mod serve;
mod signals;
pub mod status;
mod status_log;

pub use error::Error;
pub use machine::{GuestOptions, Machine};
pub use serve::{Handle, Twin, TwinOptions};
pub use signals::ending_signals;
pub use status_log::StatusLog;
