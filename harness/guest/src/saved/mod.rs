//! Saved guests: booted once, kept in the cache, and restored for every run.
//!
//! A guest is saved before anything that a job has a say in: its disk, its shares, the other guests, and the driver.

mod entry;
mod recipe;

pub(crate) use entry::SavedGuest;
pub(crate) use recipe::Recipe;
