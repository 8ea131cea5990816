//! Building modules for the guest's kernel, from patches or from source folders, and OPX for its root.

mod folder;
mod git;
mod kbuild;
mod opx;
mod patch;
mod source;
mod toolchain;
mod workbench;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hfi1_kernel::{BuildTree, ChangedLines, Impact, ModuleList, module_name};
use tempfile::TempDir;

pub(crate) use self::folder::SourceFolder;
use self::git::Git;
use self::kbuild::Kbuild;
pub(crate) use self::opx::Opx;
pub(crate) use self::patch::Patch;
pub(crate) use self::source::Source;
use self::toolchain::Toolchain;
use self::workbench::Workbench;
use crate::debian::{Depot, Tools};
use crate::error::{Error, Result};
use crate::files;
use crate::kernel::{Kernel, Loading, Origin, Replacement};
use crate::progress::Step;

/// The contents of files by their relative paths. A file that is to be missing has none.
type FileSet = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// What is to be built.
pub(crate) struct Order {
    pub(crate) patches: Vec<Patch>,
    pub(crate) folders: Vec<SourceFolder>,
}

/// The outcome of a build. It has copies of its own, as the next build reuses the workbench.
pub(crate) struct Built {
    pub(crate) modules: Vec<Replacement>,
    /// The lines that the patches change, if there are patches.
    pub(crate) changes: Option<ChangedLines>,
    folder: TempDir,
}

impl Built {
    /// The folder with the sources that differ from the kernel's own, at their paths in a kernel tree.
    pub(crate) fn overlay(&self) -> PathBuf {
        self.folder.path().join("source")
    }
}

impl Order {
    /// Returns `None` if there is nothing to build.
    pub(crate) fn build(
        self,
        depot: &mut Depot,
        kernel: &Kernel,
        origin: &Origin,
        tools: &Tools,
    ) -> Result<Option<Built>> {
        if self.patches.is_empty() && self.folders.is_empty() {
            return Ok(None);
        }
        let built = Built { modules: Vec::new(), changes: None, folder: files::private_folder()? };
        let mut builder = match origin {
            Origin::Debian(release) => {
                let toolchain = Toolchain::fetch(depot, release)?;
                let source = Source::fetch(depot, release)?;
                let patched = Git::new(&toolchain, &depot.interrupt).apply(&self.patches, &source)?;
                let workbench = Workbench::open(depot, release.as_str(), Some(&source))?;
                let kbuild = Kbuild::for_debian(workbench, &toolchain, release, depot.interrupt.clone())?;
                let mut builder = Builder { kbuild, kernel, tools, built };
                builder.kbuild.workbench.patch(&patched, &source)?;
                if !self.patches.is_empty() {
                    builder.build_patched(&patched, &source)?;
                }
                builder
            }
            Origin::Tree(_) | Origin::Package(_) if !self.patches.is_empty() => {
                return Err(Error::PatchOnOwnKernel);
            }
            Origin::Package(deb) => return Err(Error::NoHeaders(deb.clone())),
            Origin::Tree(folder) => {
                let workbench = Workbench::open(depot, &folder.to_string_lossy(), None)?;
                let kbuild =
                    Kbuild::for_tree(workbench, BuildTree::open(folder, &[])?, depot.interrupt.clone());
                Builder { kbuild, kernel, tools, built }
            }
        };
        builder.build_folders(&self.folders)?;
        Ok(Some(builder.built))
    }
}

struct Builder<'a> {
    kbuild: Kbuild,
    kernel: &'a Kernel,
    tools: &'a Tools,
    built: Built,
}

impl Builder<'_> {
    fn build_patched(&mut self, patched: &FileSet, source: &Source) -> Result<()> {
        let step = Step::spinner("Finding the modules that the patch affects");
        let tree = self.kbuild.workbench.tree();
        let list = |folder: &Path| self.kbuild.list(&tree, folder).map_err(Error::in_patch);
        let changed = patched.keys().map(PathBuf::as_path);
        let impact = Impact::of(changed, list, &source.include_index()?, |file| tree.join(file).exists())?;
        for file in &impact.uncompiled {
            step.show(&format!(
                "hfi1-sim: this kernel does not compile {}, so its change is not tested",
                file.display()
            ));
        }
        drop(step);

        let touched = impact.touched.iter().map(|module| (module, Loading::AtBoot));
        let modules: Vec<_> =
            touched.chain(impact.dependent.iter().map(|module| (module, Loading::OnDemand))).collect();
        self.kbuild
            .build_in_tree(&modules.iter().map(|&(module, _)| module.as_path()).collect::<Vec<_>>())
            .map_err(Error::in_patch)?;
        for (module, loading) in modules {
            self.collect(&tree.join(module), module.parent().unwrap_or(module), loading)?;
        }

        let changes = self.built.changes.insert(ChangedLines::default());
        for (file, after) in patched {
            let before = files::read_if_present(&source.tree().join(file))?;
            changes.compare(file, &before.unwrap_or_default(), after.as_deref().unwrap_or_default());
        }
        self.keep_sources(patched, Path::new(""))
    }

    fn build_folders(&mut self, folders: &[SourceFolder]) -> Result<()> {
        let listed = self.kernel.module_list()?;
        let mut staged = Vec::new();
        for folder in folders {
            let copy = self.kbuild.workbench.copy_folder(folder)?;
            let listing =
                self.kbuild.list(&copy, ".".as_ref()).map_err(|error| error.in_folder(&folder.path))?;
            staged.push((Place::of(listing.modules(), &listed, &folder.path), folder, copy));
        }
        // A module is linked against those that were built before it.
        staged.sort_by_key(|(place, ..)| place.depth);
        for (Place { home, .. }, folder, copy) in staged {
            let modules =
                self.kbuild.build_folder(&copy, &home).map_err(|error| error.in_folder(&folder.path))?;
            if modules.is_empty() {
                return Err(Error::NoModuleInFolder(folder.path.clone()));
            }
            for module in modules {
                let within = module.parent().and_then(|parent| parent.strip_prefix(&copy).ok());
                let home: PathBuf = home.iter().chain(within.into_iter().flatten()).collect();
                self.collect(&module, &home, Loading::AtBoot)?;
            }
            self.keep_sources(&folder.files, &home)?;
        }
        Ok(())
    }

    /// Takes a module off the workbench. The guest gets it without its debug information, which is slow to load.
    fn collect(&mut self, module: &Path, home: &Path, loading: Loading) -> Result<()> {
        let name = module_name(module);
        let debug_file = self.built.folder.path().join(format!("{name}.debug.ko"));
        let file = self.built.folder.path().join(format!("{name}.ko"));
        files::copy(module, &debug_file)?;
        self.kbuild.install(&debug_file, &file, self.tools)?;
        let inspected = Replacement::inspect(&file, self.kernel, self.tools)?;
        self.built.modules.push(Replacement { debug_file, home: home.to_owned(), loading, ..inspected });
        Ok(())
    }

    fn keep_sources(&self, sources: &FileSet, home: &Path) -> Result<()> {
        let folder = self.built.overlay().join(home);
        let mut present = sources.iter().filter_map(|(file, contents)| Some((file, contents.as_ref()?)));
        present.try_for_each(|(file, contents)| files::replace(&folder.join(file), contents))
    }
}

/// Where a source folder belongs among the kernel's own.
struct Place {
    /// The folder of a kernel tree that it stands for. If its modules are all new, that is the folder's own name.
    home: PathBuf,
    /// How many modules its module needs. A module needs more than any that it needs.
    depth: usize,
}

impl Place {
    fn of(mut modules: impl Iterator<Item = String>, listed: &ModuleList, folder: &Path) -> Self {
        match modules.find_map(|name| listed.find(&name)) {
            Some(module) => Self { home: module.home().to_owned(), depth: module.dependencies.len() },
            None => Self { home: workbench::plain_name(folder).into(), depth: usize::MAX },
        }
    }
}
