//! The timing profile as a file, and predictions of a card's speed from running the model with it.
#![forbid(unsafe_code)]

mod costs;
mod profile;

pub use crate::profile::{Profile, ProfileError};
