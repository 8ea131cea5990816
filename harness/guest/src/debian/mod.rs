//! The parts that come from Debian's archive, each an entry of the cache.
//!
//! Packages are unpacked, never installed, so nothing here needs root or touches the host's own packages.

mod alternatives;
mod apt;
mod archive;
mod depot;
mod mirror;
mod package_name;
mod root;
mod sysroot;
mod tools;

pub(crate) use apt::{Apt, Suite};
pub(crate) use archive::{package_field, read_tar, unpack_xz};
pub(crate) use depot::Depot;
pub use package_name::PackageName;
pub(crate) use root::root_image;
pub(crate) use sysroot::{LIBRARIES, LOADER, Sysroot};
pub(crate) use tools::Tools;
