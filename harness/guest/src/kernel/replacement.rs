//! Rebuilt modules that take the place of a kernel's own.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::entry::Kernel;
use crate::debian::Tools;
use crate::error::{Error, Result};
use crate::files;

/// A rebuilt module that fits the kernel.
#[derive(Debug)]
pub(crate) struct Replacement {
    pub(crate) file: PathBuf,
    pub(crate) name: String,
    /// The module's parameters, as `modinfo` describes them.
    pub(crate) parameters: String,
}

impl Replacement {
    /// Refuses what `kernel` would not load, or has no place for.
    pub(crate) fn inspect(path: &Path, kernel: &Kernel, tools: &Tools) -> Result<Self> {
        let refuse = |problem: String| Error::Module { path: path.to_owned(), problem };
        File::open(path).map_err(|cause| refuse(format!("cannot be read: {cause}")))?;
        let file = files::absolute(path)?;
        let ask = |option: &str| {
            let mut modinfo = tools.kmod("modinfo");
            modinfo.arg(option).arg(&file);
            match tools.run(modinfo) {
                Err(Error::Tool { .. }) => Err(refuse("is not a kernel module".to_owned())),
                lines => Ok(lines?.join("\n")),
            }
        };
        let module_magic = ask("-Fvermagic")?;
        let kernel_magic = files::read_text(kernel.version_magic())?;
        if module_magic != kernel_magic {
            return Err(refuse(format!(
                "is for {:?}, but the kernel is {:?}",
                module_magic.trim(),
                kernel_magic.trim()
            )));
        }
        let name = ask("-Fname")?;
        if !kernel.has_module(&name)? {
            return Err(refuse(format!("is {name}, and the kernel has no such module to replace")));
        }
        Ok(Self { parameters: ask("--parameters")?, file, name })
    }
}
