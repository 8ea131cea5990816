//! The guest's kernel in the cache: its image, a disk of its modules, and the initramfs that mounts the root.

mod entry;
mod fetch;
mod install;
mod origin;
mod replacement;
mod unpacked;

pub(crate) use entry::Kernel;
pub(crate) use fetch::fetch;
pub(crate) use install::install_module;
pub(crate) use origin::Origin;
pub(crate) use replacement::{Loading, Replacement};
