//! The guest tests that take too long for every change.

mod cluster;
mod soak;
mod suite;
mod sweep;
