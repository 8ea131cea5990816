//! Which QEMU runs the guest, and with what arguments.

mod accelerator;
mod confine;
mod launch;
mod machine;
mod program;

pub use accelerator::Accelerator;
pub(crate) use launch::{Launch, Ports, share_tag};
pub use machine::{Slots, machine_arguments};
pub(crate) use program::Qemu;
