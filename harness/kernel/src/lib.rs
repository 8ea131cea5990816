//! What hfi1-sim knows of Linux kernels: how one is named, what its configuration must have, what its image and its
//! build tree hold, and which of its messages report a bug.
//!
//! The crate runs no program and writes no file. `hfi1-guest` fetches, installs and boots what it describes.
#![forbid(unsafe_code)]

mod choice;
mod config;
mod error;
mod image;
mod parameter;
mod report;
mod series;
mod signing;
mod tree;

pub use choice::KernelChoice;
pub use config::{Config, DEBUG_CONFIG, KernelUse, NEEDED_CONFIG, check_release};
pub use error::Error;
pub use image::BzImage;
pub use parameter::{ModuleParameter, check_parameters};
pub use report::{AllowedWarning, Findings, KernelReport, Scanner, Taint};
pub use series::{IMAGE_PACKAGE_PREFIX, KernelName};
pub use signing::{Signing, is_signed};
pub use tree::BuildTree;
