//! A running twin: a simulation behind vfio-user sockets, the ways to ask it, and the guests that attach to it.
#![forbid(unsafe_code)]

mod capacity;
pub mod control;
mod error;
mod guest_options;
mod handle;
mod machine;
pub mod ranks;
mod ring_check;
mod scratch;
mod serve;
mod serving;
mod signals;
mod sockets;
pub mod status;
mod status_log;
mod transport;
mod twin_options;

pub use error::Error;
pub use guest_options::GuestOptions;
pub use handle::Handle;
pub use machine::Machine;
pub use serve::{Twin, attach_sinks};
pub use signals::{ending_signals, interruption};
pub use sockets::PrivateSockets;
pub use status_log::StatusLog;
pub use transport::Transport;
pub use twin_options::TwinOptions;
