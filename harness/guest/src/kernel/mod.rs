//! The guest's kernel in the cache: its image, a disk of its modules, and the initramfs that mounts the root.

mod entry;
mod fetch;
mod install;
mod replacement;
mod unpacked;

pub(crate) use entry::Kernel;
pub(crate) use fetch::fetch;
pub(crate) use replacement::Replacement;
