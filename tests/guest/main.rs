//! The stock driver and the software above it, in guests. A test that cannot get its guest fails.

mod commands;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/contents.rs"]
mod contents;
mod faults;
mod guest;
mod kernel_log;
mod life_cycle;
#[cfg(feature = "long-tests")]
mod long;
mod machines;
mod own_kernel;
mod parameters;
mod proof;
mod serve;
mod stack;
mod terminal;
mod verbs;
mod verdict;
