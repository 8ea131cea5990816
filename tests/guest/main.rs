//! The stock driver and the software above it, in guests. A test that cannot get its guest fails.

mod building;
mod commands;
#[path = "../common/mod.rs"]
mod common;
#[path = "../common/contents.rs"]
mod contents;
mod ended;
mod fabric;
mod fabric_software;
mod faults;
mod guest;
mod kernel_log;
mod lcov;
mod life_cycle;
#[cfg(feature = "long-tests")]
mod long;
mod machines;
mod old_kernels;
mod own_kernel;
mod parameters;
mod patch;
mod proof;
#[cfg(feature = "mpi")]
mod ranks;
mod saved;
mod serve;
mod stack;
mod stuck;
mod terminal;
mod transports;
mod verbs;
mod verdict;
mod virtual_clock;
