//! Which QEMU runs the guest, and with what arguments.

mod accelerator;
mod command_line;
mod launch;
mod machine;
mod memory;
mod monitor;
mod own_guest;
mod plugin;
mod program;
mod qtest;
mod seccomp;
mod user_arguments;

pub use accelerator::Accelerator;
pub(crate) use launch::{
    JobLaunch, Launch, PeerLink, Ports, Purpose, Running, STREAM_PORTS, check_kernel_arguments, share_tag,
};
pub use machine::{Hardware, Slots};
pub use memory::MemorySize;
pub use own_guest::OwnGuest;
pub use plugin::Plugin;
pub(crate) use program::Qemu;
pub use qtest::Qtest;
pub use user_arguments::UserArguments;
