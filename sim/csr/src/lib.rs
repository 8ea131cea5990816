//! The HFI 100's registers: one table of them, the layout of their fields, and their storage.
//!
//! Definitions only. What a write sets in motion belongs to the unit that owns the register.
#![forbid(unsafe_code)]

mod errors;
pub mod fields;
mod file;
pub mod flags;
mod ids;
mod names;
mod register;
mod sources;
mod table;

pub use errors::{ErrorBank, banks, fatal};
pub use file::{RegisterFile, Write};
pub use ids::{
    BusAddr, Each, Engine, Flow, HfiId, Instance, RcvContext, SendContext, Sender, Slot, Sparse, SwitchId,
    Vector,
};
pub use names::nearest;
pub use register::{Access, Block, Location, Register, RegisterInfo, Value};
pub use sources::Source;
pub use table::{Csr, RegisterId, reg};

/// Size of BAR 0. `hfi1_pcie_ddinit` fails the probe for any other.
pub const BAR_BYTES: u64 = 64 << 20;
/// Where the PIO send buffers start in BAR 0. The registers lie below.
pub const PIO_WINDOW: u64 = 32 << 20;
/// How far above a send buffer its start-of-packet alias lies.
pub const PIO_SOP_ALIAS: u64 = 16 << 20;
/// Distance between the send buffers of two contexts.
pub const PIO_CONTEXT_STRIDE: u64 = 64 << 10;
/// Size of the memory that the send contexts divide among themselves.
pub const PIO_MEMORY_BYTES: usize = 1 << 20;
/// Size of the memory in which the SDMA engines assemble packets.
pub const SDMA_MEMORY_BYTES: usize = 401_408;
/// Number of MSI-X vectors.
pub const MSIX_VECTORS: usize = 256;
