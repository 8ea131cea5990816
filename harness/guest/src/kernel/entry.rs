//! The files of a kernel's entry in the cache.

use std::path::PathBuf;

use hfi1_kernel::{Config, ModuleList};

use crate::error::Result;
use crate::files;

/// A kernel that is ready to boot, as the folder of its cache entry.
#[derive(Debug)]
pub(crate) struct Kernel(pub(super) PathBuf);

impl Kernel {
    pub(crate) fn image(&self) -> PathBuf {
        self.0.join("image")
    }

    pub(crate) fn initramfs(&self) -> PathBuf {
        self.0.join("initramfs.cpio")
    }

    /// The disk image of the guest's `/usr/lib/modules`.
    pub(crate) fn modules(&self) -> PathBuf {
        self.0.join("modules.erofs")
    }

    pub(super) fn config_file(&self) -> PathBuf {
        self.0.join("config")
    }

    pub(super) fn module_list_file(&self) -> PathBuf {
        self.0.join("modules.dep")
    }

    pub(super) fn parameter_list(&self) -> PathBuf {
        self.0.join("hfi1-parameters")
    }

    pub(super) fn version_magic(&self) -> PathBuf {
        self.0.join("vermagic")
    }

    pub(crate) fn config(&self) -> Result<Config> {
        files::read_text(self.config_file()).map(Config::new)
    }

    pub(crate) fn module_list(&self) -> Result<ModuleList> {
        files::read_text(self.module_list_file()).map(ModuleList::new)
    }

    /// What `uname -r` prints.
    pub(crate) fn release(&self) -> Result<String> {
        Ok(files::read_text(self.version_magic())?.split(' ').next().unwrap_or_default().to_owned())
    }

    /// The parameters of this kernel's `hfi1`, as `modinfo` describes them.
    pub(crate) fn hfi1_parameters(&self) -> Result<String> {
        files::read_text(self.parameter_list())
    }
}
