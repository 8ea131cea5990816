//! What runs in a guest to judge it: the smoke test, with the verdict on what its job prints, and `verbs-check`.

mod evidence;
mod reach;
mod source;
mod steps;
mod transcript;
pub mod verbs_check;
mod verdict;

pub use crate::reach::Reach;
pub use crate::steps::{PRELUDE, PRELUDE_PATH, Steps, UnknownStep, guest_files};
pub use crate::verdict::{Case, Verdict};
