//! A running twin: a simulation behind vfio-user sockets, the ways to ask it, and the guests that attach to it.
#![forbid(unsafe_code)]

pub mod control;
mod error;
mod guest_options;
mod machine;
mod serve;
mod signals;
mod sockets;
pub mod status;
mod status_log;

pub use error::Error;
pub use guest_options::GuestOptions;
pub use machine::Machine;
pub use serve::{Handle, Twin, TwinOptions};
pub use signals::{ending_signals, interruption};
pub use sockets::PrivateSockets;
pub use status_log::StatusLog;
