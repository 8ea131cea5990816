//! The smoke test: a job for a guest with two HFIs, and the verdict on what that job prints.
#![forbid(unsafe_code)]

mod steps;
mod transcript;
mod verdict;

pub use crate::steps::{PACKAGE, PRELUDE, PRELUDE_PATH, job};
pub use crate::verdict::{Case, Verdict};
