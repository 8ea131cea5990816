//! The kernel's source tree: what a patch changes in it, and which modules that affects.

mod changes;
mod impact;
mod includes;
mod kbuild;

pub use changes::ChangedLines;
pub use impact::Impact;
pub use includes::INCLUDE_INDEX_ARGUMENTS;
pub use kbuild::{LISTING_MAKEFILE, Listing};
