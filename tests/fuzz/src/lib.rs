//! What the fuzz targets do with their bytes. It is here, and not under `fuzz/`, so that every test run builds it
//! and replays `cases/`.
#![forbid(unsafe_code)]

mod codec;
mod packets;
mod recordings;
mod registers;
mod rig;
mod text;

pub use crate::codec::codec;
pub use crate::packets::packets;
pub use crate::recordings::recordings;
pub use crate::registers::registers;
pub use crate::text::trace_text;
