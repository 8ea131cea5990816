//! Which QEMU runs the guest, and with what arguments.

mod accelerator;
mod launch;
mod machine;
mod program;
mod seccomp;

pub use accelerator::Accelerator;
pub(crate) use launch::{Launch, Ports, STREAM_PORTS, share_tag};
pub use machine::{Slots, machine_arguments};
pub(crate) use program::Qemu;
