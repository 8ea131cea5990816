//! What hfi1-sim knows of Linux kernels: how one is named, what its configuration must have, what its image, its source
//! and its build tree hold, which of its messages report a bug, and which lines its addresses stand for.
//!
//! The crate runs no program and writes no file. `hfi1-guest` fetches, builds and boots what it describes.
#![forbid(unsafe_code)]

mod choice;
mod config;
mod coverage;
mod debug;
mod error;
mod image;
mod module_contents;
mod modules_dep;
mod parameter;
mod report;
mod series;
mod signing;
mod source;
mod tree;

pub use choice::KernelChoice;
pub use config::{Config, DEBUG_CONFIG, KernelUse, NEEDED_CONFIG, check_release};
pub use coverage::{
    Block, Coverage, Executed, LOG_LOADS_QUERY, PatchCoverage, SourceLine, TracedModule, Tracker, read_blocks,
};
pub use debug::{DebugError, DebugFile, VMLINUX, frame_owners, locate_frames};
pub use error::Error;
pub use image::BzImage;
pub use module_contents::module_contents;
pub use modules_dep::{ListedModule, ModuleList, module_name};
pub use parameter::{ModuleParameter, check_parameters};
pub use report::{AllowedWarning, Findings, KernelReport, Scanner, Stacks, Taint};
pub use series::{IMAGE_PACKAGE_PREFIX, KernelName};
pub use signing::{Signing, is_signed};
pub use source::{ChangedLines, INCLUDE_INDEX_ARGUMENTS, Impact, LISTING_MAKEFILE, Listing};
pub use tree::BuildTree;
