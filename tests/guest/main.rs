//! The stock driver and the software above it, in guests. A test that cannot get its guest fails.

mod commands;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/contents.rs"]
mod contents;
mod faults;
mod guest;
mod life_cycle;
mod machines;
mod proof;
mod stack;
mod terminal;
mod verbs;
mod verdict;
