//! Serves the HFIs of a simulation to QEMU, or any other vfio-user client, one on each socket.
//!
//! One thread does everything and never blocks on a client. The `codec` turns bytes into requests and
//! replies into bytes without any I/O. The `function` answers requests from the model, whose DMA and
//! interrupts reach the client through the `host`. The `server` shares time among sockets, `rings` and events.
//!
//! # Limits for each client
//!
//! | What | At most |
//! |---|--:|
//! | Bytes in one access | 65,536 |
//! | Descriptors with one message | 16 |
//! | DMA ranges, after joining neighbours | 262,144 |
//! | Files behind those ranges | 64 |
//!
//! DMA needs memory that the client shares by descriptor, for `mmap` or for file I/O. There is no DMA by
//! messages, as the one thread would have to wait for the client. A file is closed with its last unmap. It need
//! not be sealed: once a DMA finds that it has shrunk, its mapping is given up and every later DMA to it fails.

mod client_error;
mod clock;
mod codec;
mod connection;
mod error;
mod function;
mod host;
mod inherited;
mod listener;
mod port;
mod refusal;
mod rings;
mod server;
mod supervisor;

pub use client_error::ClientError;
pub use codec::wire;
pub use connection::serve_in_turns;
pub use error::Error;
pub use host::Clients;
pub use inherited::Inherited;
pub use listener::{SocketFile, bind_private};
pub use server::{Server, Waker};
pub use supervisor::{Notice, Supervisor};
