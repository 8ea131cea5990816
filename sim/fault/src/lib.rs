//! The faults that can be injected: their names, their keys, and the text that describes one.
//!
//! Definitions only. `hfi1-bus` follows each through its life, and the unit that it disturbs asks there.
#![forbid(unsafe_code)]

mod fault;
mod key;
mod kind;
mod packets;
mod parse;

pub use crate::fault::{Fault, FaultId, Trigger};
pub use crate::key::{Crc, Direction, Key, Stage, State, Words};
pub use crate::kind::{Kind, Mode};
pub use crate::packets::PacketFilter;
pub use crate::parse::BadFault;
