//! Which QEMU runs the guest, and with what arguments.

mod accelerator;
mod launch;
mod machine;
mod memory;
mod monitor;
mod own_guest;
mod program;
mod seccomp;
mod user_arguments;

pub use accelerator::Accelerator;
pub(crate) use launch::{Launch, PeerLink, Ports, Running, STREAM_PORTS, check_kernel_arguments, share_tag};
pub use machine::{Hardware, Slots};
pub use memory::MemorySize;
pub use own_guest::OwnGuest;
pub(crate) use program::Qemu;
pub use user_arguments::UserArguments;
