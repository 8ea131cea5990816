//! A kernel as `make` leaves it.

use std::path::{Path, PathBuf};

use super::{KernelUse, config};
use crate::error::{Error, Result};
use crate::files;
use crate::progress::Step;

const IMAGE: &str = "arch/x86/boot/bzImage";
const CONFIG: &str = ".config";
/// Without these, `modprobe` would fail for what is built in.
const BUILT_IN_LISTS: [&str; 2] = ["modules.builtin", "modules.builtin.modinfo"];

pub(crate) struct BuildTree<'a> {
    folder: &'a Path,
    release: String,
    /// Relative to the folder.
    modules: Vec<PathBuf>,
}

impl<'a> BuildTree<'a> {
    /// Refuses a tree that is not built, or not fit for `uses`.
    pub(crate) fn open(folder: &'a Path, uses: &[KernelUse]) -> Result<Self> {
        let built = |file: &Path| match folder.join(file) {
            path if path.is_file() => Ok(path),
            _ => Err(Error::NotBuilt { tree: folder.to_owned(), missing: file.to_owned() }),
        };
        let read = |file: &str| files::read_text(built(file.as_ref())?);
        config::check(&read(CONFIG)?, uses)?;
        built(IMAGE.as_ref())?;
        // Since Linux 6.2 the list names the objects.
        let modules: Vec<_> =
            read("modules.order")?.lines().map(|line| Path::new(line).with_extension("ko")).collect();
        for file in modules.iter().map(PathBuf::as_path).chain(BUILT_IN_LISTS.map(Path::new)) {
            built(file)?;
        }
        Ok(Self { folder, release: read("include/config/kernel.release")?.trim().to_owned(), modules })
    }

    /// Changes whenever `make` has done anything.
    pub(super) fn stamp(&self) -> Result<String> {
        let parts = self.modules.iter().map(PathBuf::as_path).chain([IMAGE, CONFIG].map(Path::new));
        parts.map(|file| files::stamp(self.folder.join(file))).collect()
    }

    /// Lays it out as a package would.
    pub(super) fn install(&self, root: &Path) -> Result<()> {
        let _step = Step::spinner("Copying the kernel");
        let home = root.join("lib/modules").join(&self.release);
        for module in &self.modules {
            let copy = home.join("kernel").join(module);
            files::create_folder(copy.parent().unwrap_or(&home))?;
            files::copy(self.folder.join(module), copy)?;
        }
        let lists = BUILT_IN_LISTS.map(|list| (list, list));
        let mut others = [(IMAGE, "vmlinuz"), (CONFIG, "config")].into_iter().chain(lists);
        others.try_for_each(|(file, name)| files::copy(self.folder.join(file), home.join(name)))
    }
}
