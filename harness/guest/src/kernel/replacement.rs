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
    /// The file that the guest loads.
    pub(crate) file: PathBuf,
    /// The file with the module's debug information, if it has any.
    pub(crate) debug_file: PathBuf,
    pub(crate) name: String,
    /// The folder of a kernel tree that has the module's source.
    pub(crate) home: PathBuf,
    /// The module's parameters, as `modinfo` describes them.
    pub(crate) parameters: String,
    /// Whether the kernel has no module of this name.
    pub(crate) is_new: bool,
    /// The modules that it needs, and that `modprobe` would not know to load for it.
    pub(crate) unlisted_dependencies: Vec<String>,
    pub(crate) loading: Loading,
}

/// When a rebuilt module is loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loading {
    /// When the boot or the job needs it.
    OnDemand,
    /// Before the job starts, in any case.
    AtBoot,
}

impl Replacement {
    /// A `.ko` file of the user's. Refuses what `kernel` would not load, or has no place for.
    pub(crate) fn of_user(path: &Path, kernel: &Kernel, tools: &Tools) -> Result<Self> {
        let module = Self::inspect(path, kernel, tools)?;
        if module.is_new {
            let problem = format!("is {}, and the kernel has no such module to replace", module.name);
            return Err(Error::Module { path: path.to_owned(), problem });
        }
        Ok(module)
    }

    /// Refuses what `kernel` would not load.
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
        let own = kernel.module_list()?.find(&name);
        let is_listed =
            |dependency: &String| own.as_ref().is_some_and(|own| own.dependencies.contains(dependency));
        let dependencies = ask("-Fdepends")?.replace('-', "_");
        let dependencies = dependencies.split(',').filter(|name| !name.is_empty()).map(String::from);
        Ok(Self {
            parameters: ask("--parameters")?,
            home: own.as_ref().map(|own| own.home().to_owned()).unwrap_or_default(),
            is_new: own.is_none(),
            unlisted_dependencies: dependencies.filter(|dependency| !is_listed(dependency)).collect(),
            loading: Loading::OnDemand,
            debug_file: file.clone(),
            file,
            name,
        })
    }
}
