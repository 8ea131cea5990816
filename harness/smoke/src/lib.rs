//! What runs in a guest to judge it: the smoke test, with the verdict on what its job prints, and `verbs-check`.

mod evidence;
mod steps;
mod transcript;
pub mod verbs_check;
mod verdict;

pub use crate::steps::{PACKAGE, PRELUDE, PRELUDE_PATH, Steps, UnknownStep};
pub use crate::verdict::{Case, Verdict};
