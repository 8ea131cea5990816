//! Which lines of a module ran, with no instrumentation in the module.
//!
//! QEMU translates a block of instructions just before it first runs it, and can log each such block. The kernel can
//! log where it puts each module's sections. [`Tracker`] joins the two logs into the code that ran, and the module's
//! DWARF turns that into lines.

mod blocks;
mod code;
mod lines;
mod loads;
mod placement;
mod report;
mod tracker;

pub use blocks::{Block, read_blocks};
pub use lines::TracedModule;
pub use loads::LOG_LOADS_QUERY;
pub use report::{Coverage, PatchCoverage, SourceLine};
pub use tracker::{Executed, Tracker};
