//! Who built a kernel, which decides where its source and its debug information are.

use std::path::PathBuf;

use hfi1_kernel::{KernelChoice, KernelName};

use super::entry::Kernel;
use crate::debian::package_field;
use crate::error::Result;
use crate::process::Interrupt;

/// What the releases of Debian 13 and its backports have in their names.
const DEBIAN_13_MARK: &str = "+deb13";
/// Only Debian itself builds kernels from source packages of this name.
const SIGNED_SOURCE: &str = "linux-signed-";

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    /// This release of Debian's archive, whether it was chosen by its name or as a file.
    Debian(KernelName),
    /// Any other package.
    Package(PathBuf),
    Tree(PathBuf),
}

impl Origin {
    pub(crate) fn of(choice: &KernelChoice, kernel: &Kernel, interrupt: &Interrupt) -> Result<Self> {
        let release = kernel.release()?;
        match choice {
            KernelChoice::Tree(folder) => Ok(Self::Tree(folder.clone())),
            KernelChoice::Package(deb)
                if !release.contains(DEBIAN_13_MARK)
                    || !package_field(deb, "Source", interrupt)?.starts_with(SIGNED_SOURCE) =>
            {
                Ok(Self::Package(deb.clone()))
            }
            KernelChoice::Debian(_) | KernelChoice::Package(_) => Ok(Self::Debian(release.parse()?)),
        }
    }
}
