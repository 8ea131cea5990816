//! What travels on an Omni-Path link, and checked views of it.
#![forbid(unsafe_code)]

mod arbiter;
pub mod attributes;
mod cable;
mod credits;
mod fifo;
mod frames;
mod headers;
mod ids;
mod lanes;
pub mod mad;
mod opcode;
mod packet;
mod pbc;
mod rhf;
mod states;
mod width;

pub use arbiter::{Arbiter, WeightList};
pub use cable::{Capabilities, IdleMessage, Line, NodeType, Refund, SWITCH_PORTS, Signal};
pub use credits::{CreditLedger, CreditLimits, RECEIVE_BUFFER_BLOCKS, VlLimit};
pub use fifo::Fifo;
pub use frames::{DeviceFrame, FabricFrame, PhyFrame, WidthFrame};
pub use headers::{Bth, Header16, Headers, Kdeth, LinkHeader, Lrh, NextHeader};
pub use ids::{Guid, Lid, Sc, Vl};
pub use lanes::{LaneSet, Lanes};
pub use opcode::{Extension, Opcode};
pub use packet::{Destination, Packet, Pool, Serial};
pub use pbc::Pbc;
pub use rhf::{HeaderError, ReceiveType, Rhf};
pub use states::{LogicalState, PhysicalState, PortStatus};
pub use width::Width;

/// The unit of PIO credits, link credits and eager offsets.
pub const BLOCK_BYTES: usize = 64;
/// The link moves whole flits.
pub const FLIT_BYTES: usize = 8;
/// Length of the global route header.
pub const GRH_BYTES: usize = 40;
/// Length of the invariant CRC.
pub const ICRC_BYTES: usize = 4;

/// The `N` bytes at `offset`, if `bytes` reaches that far.
#[inline]
pub fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}
