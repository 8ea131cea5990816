//! The back ends of the small driver that lie outside this process: vfio-user sockets, and functions bound to
//! vfio-pci. Their time is the wall's.

mod function;
mod memory;
mod pci;
mod remote;
mod socket;

pub use crate::remote::{Attachment, Remote};
