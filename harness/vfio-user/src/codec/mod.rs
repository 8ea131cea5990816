//! The vfio-user protocol, without any I/O.

mod inbox;
mod outbox;
mod request;
#[cfg(test)]
mod tests;
pub mod wire;

pub(crate) use inbox::{BadFraming, Inbox, Message};
pub(crate) use outbox::{Body, Outbox};
pub(crate) use request::{AccessMode, IrqChange, Map, Proposal, Request, Rights};

/// The most data in one access. Small, so that no single message holds up the other clients for long.
pub(crate) const MAX_DATA_BYTES: usize = 64 << 10;

/// The most descriptors with one message. QEMU gives up on a server that offers more.
pub(crate) const MAX_FDS: usize = 16;

const MAX_MESSAGE_BYTES: usize = size_of::<wire::Header>() + size_of::<wire::Access>() + MAX_DATA_BYTES;
