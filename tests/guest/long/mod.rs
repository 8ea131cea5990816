//! The guest tests that take too long for every change.

mod cluster;
#[cfg(feature = "mpi")]
mod ranks;
mod soak;
mod suite;
mod sweep;
