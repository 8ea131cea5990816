//! The debug information of the kernel and its modules.

mod elf;
mod frames;
mod paths;

pub use elf::{DebugError, DebugFile, VMLINUX};
pub(crate) use elf::{DebugInfo, Reader, Section, Symbol, Target};
pub(crate) use frames::Frame;
pub use frames::{frame_owners, locate_frames};
pub(crate) use paths::{TreePaths, compiled_path};
