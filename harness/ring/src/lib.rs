//! Register accesses through shared memory, in place of a vfio-user message for each.
//!
//! [`PLUGIN`] makes QEMU put the reads and writes of BAR 0 into a [`Ring`], from which the server's [`Consumer`] takes
//! them. Everything else stays on the socket. The two keep their order, because QEMU waits for the reply to whatever
//! it still sends over the socket, and the server empties the ring before it serves that.
//!
//! Under the virtual clock the plugin also runs the guest's CPUs. Each [`Message`] then has a time, and each answer is
//! a [`Grant`] that says how far the guest may run.

mod attendant;
mod consumer;
mod grant;
mod layout;
mod linux;
mod producer;
#[cfg(test)]
mod tests;

pub use attendant::{Attendant, AttendedLine, Pacing};
pub use consumer::{Consumer, Ring};
pub use grant::{CpuCosts, Grant, Interrupt, Picos};
pub use layout::{Access, Doorbell, HANDSHAKE, HANDSHAKE_REGION, Message, VARIABLE};
pub use producer::{Producer, ServerGone};

/// The shared library to give to QEMU's `-plugin`, with [`VARIABLE`] set.
pub const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.so"));
