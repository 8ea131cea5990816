//! A kernel as `make` leaves it.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::{fs, panic, thread};

use super::install::Installer;
use super::{KernelUse, config};
use crate::cache::{self, Workspace};
use crate::debian::Tools;
use crate::error::{Error, IoContext, Result};
use crate::files;
use crate::progress::Step;

const IMAGE: &str = "arch/x86/boot/bzImage";
const CONFIG: &str = ".config";
const RELEASE: &str = "include/config/kernel.release";
/// Without these, `modprobe` would fail for what is built in.
const BUILT_IN_LISTS: [&str; 2] = ["modules.builtin", "modules.builtin.modinfo"];
/// The folder of an entry that keeps the installed modules for the next, each under a digest of its origin.
const INSTALLED: &str = "installed";

pub(crate) struct BuildTree<'a> {
    folder: &'a Path,
    release: String,
    /// Relative to the folder.
    modules: Vec<PathBuf>,
    installer: Installer<'a>,
}

impl<'a> BuildTree<'a> {
    /// Refuses a tree that is not built, or not fit for `uses`.
    pub(crate) fn open(folder: &'a Path, uses: &[KernelUse]) -> Result<Self> {
        let built = |file: &Path| match folder.join(file) {
            path if path.is_file() => Ok(path),
            _ => Err(Error::NotBuilt { tree: folder.to_owned(), missing: file.to_owned() }),
        };
        let read = |file: &str| files::read_text(built(file.as_ref())?);
        let config = read(CONFIG)?;
        let release = read(RELEASE).map(|text| text.trim().to_owned());
        // An old kernel also lacks options, but could not be given them.
        release.iter().try_for_each(|release| config::check_release(release))?;
        config::check(&config, uses)?;
        built(IMAGE.as_ref())?;
        // Since Linux 6.2 the list names the objects. Some trees name one twice.
        let modules: BTreeSet<_> =
            read("modules.order")?.lines().map(|line| Path::new(line).with_extension("ko")).collect();
        for file in modules.iter().map(PathBuf::as_path).chain(BUILT_IN_LISTS.map(Path::new)) {
            built(file)?;
        }
        let installer = Installer::new(folder, &config);
        Ok(Self { folder, release: release?, modules: modules.into_iter().collect(), installer })
    }

    /// Changes whenever `make` has done anything.
    pub(super) fn stamp(&self) -> Result<String> {
        let parts = self.modules.iter().map(PathBuf::as_path).chain([IMAGE, CONFIG].map(Path::new));
        parts.map(|file| files::stamp(self.folder.join(file))).collect()
    }

    /// Lays it out as a package would.
    pub(super) fn install(&self, root: &Path, workspace: &Workspace, tools: &Tools) -> Result<()> {
        let _step = Step::spinner("Installing the kernel's modules");
        let home = root.join("lib/modules").join(&self.release);
        files::create_folder(&home)?;
        files::create_folder(workspace.entry.join(INSTALLED))?;
        in_parallel(&self.modules, |module| {
            let installed = self.install_module(module, workspace, tools)?;
            let place = home.join("kernel").join(module);
            files::create_folder(place.parent().unwrap_or(&home))?;
            fs::hard_link(installed, &place).on_file("create", place)
        })?;
        let lists = BUILT_IN_LISTS.map(|list| (list, list));
        let mut others = [(IMAGE, "vmlinuz"), (CONFIG, "config")].into_iter().chain(lists);
        others.try_for_each(|(file, name)| files::copy(self.folder.join(file), home.join(name)))
    }

    /// Puts `module` into the new entry. If `make` has not touched it, an outdated entry's copy serves.
    fn install_module(&self, module: &Path, workspace: &Workspace, tools: &Tools) -> Result<PathBuf> {
        let source = self.folder.join(module);
        let origin =
            cache::digest(&[&module.to_string_lossy(), &files::stamp(&source)?, &self.installer.stamp()]);
        let name = Path::new(INSTALLED).join(origin);
        let installed = workspace.entry.join(&name);
        match workspace.outdated.iter().map(|entry| entry.join(&name)).find(|earlier| earlier.is_file()) {
            Some(earlier) => fs::hard_link(earlier, &installed).on_file("create", &installed)?,
            None => self.installer.install(&source, &installed, tools)?,
        }
        Ok(installed)
    }
}

/// A distribution's configuration has thousands of modules, and each may take a program or two.
fn in_parallel(modules: &[PathBuf], work: impl Fn(&Path) -> Result<()> + Sync) -> Result<()> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let share = |first| modules.iter().skip(first).step_by(threads).try_for_each(|module| work(module));
    thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}
