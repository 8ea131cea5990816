//! A small driver for experiments. It does no I/O of its own: a [`Backend`] reaches the HFIs.
//!
//! It needs no subnet manager and answers none: it activates its own ports, HFI n with LID 2 + n. Time passes only
//! in the calls that say so. Whatever is opened is a value that holds the software's side of its queue.
#![forbid(unsafe_code)]

mod backend;
mod driver;
mod error;
mod expected;
mod firmware;
mod header;
mod initialise;
mod interrupt;
mod link;
mod memory;
mod names;
mod options;
mod pio;
mod receive;
mod rsm;
mod sdma;
mod tables;

pub use crate::backend::{Backend, MEMORY_BASE, VECTORS};
pub use crate::driver::Driver;
pub use crate::error::{BackendError, Error};
pub use crate::expected::{FlowState, Tid};
pub use crate::firmware::Firmware;
pub use crate::header::{Header, HeaderBytes, KDETH_PREFIX, MTU};
pub use crate::interrupt::Interrupt;
pub use crate::memory::Buffer;
pub use crate::names::register_named;
pub use crate::pio::{PioContext, PioOptions};
pub use crate::receive::{ReceiveOptions, Received, Receiver};
pub use crate::rsm::{HeaderBits, RsmRule};
pub use crate::sdma::{Ahg, SdmaEngine, SdmaOptions};
