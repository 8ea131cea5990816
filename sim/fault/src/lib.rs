//! The faults that can be injected: their names, their keys, and the text that describes one.
//!
//! Definitions only. `hfi1-bus` keeps the state of each injected fault, and the units ask there whether one fires.
#![forbid(unsafe_code)]

mod effect;
mod fault;
mod filter;
mod key;
mod kind;
mod parse;
mod values;

pub use crate::effect::Effect;
pub use crate::fault::{Fault, FaultId, Repeat, Trigger};
pub use crate::filter::{ContextFilter, EngineFilter, PacketFilter};
pub use crate::key::{Crc, Direction, Key, Medium, Stage, State, Words};
pub use crate::kind::{Kind, Mode};
pub use crate::parse::BadFault;
