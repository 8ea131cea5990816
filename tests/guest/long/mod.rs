//! The guest tests that take too long for every change.

mod soak;
mod sweep;
