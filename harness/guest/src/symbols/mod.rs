//! Finding the debug information of the guest's kernel and of its modules.

mod package;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use hfi1_kernel::{DebugFile, ModuleList, VMLINUX};

use self::package::DebugPackage;
use crate::debian::Depot;
use crate::error::{Error, IoContext, Result};
use crate::kernel::{Kernel, Origin, Replacement};

/// A folder that every kernel has built-in code in.
const VMLINUX_HOME: &str = "init";

/// Whether debug information is worth a download of about a gigabyte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fetching {
    /// What the cache lacks is fetched.
    Allowed,
    /// What the cache lacks is left out.
    Forbidden,
}

/// Where the debug information of one kernel is.
pub(crate) struct Symbols {
    origin: Origin,
    release: String,
    listed: ModuleList,
    rebuilt: BTreeMap<String, SymbolFile>,
}

/// A file that should have debug information.
#[derive(Clone)]
pub(crate) struct SymbolFile {
    /// The module's name, or [`VMLINUX`].
    pub(crate) name: String,
    home: PathBuf,
    pub(crate) path: PathBuf,
    pub(crate) packing: Packing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Packing {
    Plain,
    Zstd,
}

impl SymbolFile {
    pub(crate) fn read(&self) -> Result<DebugFile> {
        let bytes = match self.packing {
            Packing::Plain => fs::read(&self.path),
            Packing::Zstd => File::open(&self.path).and_then(zstd::decode_all),
        };
        Ok(DebugFile {
            name: self.name.clone(),
            home: self.home.clone(),
            bytes: bytes.on_file("read", &self.path)?,
        })
    }

    /// The error for a file that is of no use, for this `cause`.
    pub(crate) fn unusable(&self, cause: impl ToString) -> Error {
        Error::NoDebugInfo { path: self.path.clone(), cause: cause.to_string() }
    }
}

impl Symbols {
    pub(crate) fn new(origin: Origin, kernel: &Kernel, modules: &[Replacement]) -> Result<Self> {
        let rebuilt = modules.iter().map(|Replacement { name, home, debug_file, .. }| {
            let file = SymbolFile {
                name: name.clone(),
                home: home.clone(),
                path: debug_file.clone(),
                packing: Packing::Plain,
            };
            (name.clone(), file)
        });
        Ok(Self {
            origin,
            release: kernel.release()?,
            listed: kernel.module_list()?,
            rebuilt: rebuilt.collect(),
        })
    }

    /// The names of the kernel itself, of the RDMA stack's modules, and of all rebuilt ones.
    pub(crate) fn usual_names(&self) -> BTreeSet<String> {
        package::USUAL_NAMES.map(String::from).into_iter().chain(self.rebuilt.keys().cloned()).collect()
    }

    /// The files for those of `names` that the kernel has.
    pub(crate) fn find(
        &self,
        depot: &mut Depot,
        names: &BTreeSet<String>,
        fetching: Fetching,
    ) -> Result<Vec<SymbolFile>> {
        let mut found: Vec<_> = names.iter().filter_map(|name| self.rebuilt.get(name).cloned()).collect();
        let own = names.iter().filter(|name| !self.rebuilt.contains_key(*name));
        let own: BTreeMap<_, _> =
            own.filter_map(|name| Some((name.as_str(), self.file_in_tree(name)?))).collect();
        let file = |name: &str, path, packing| {
            let home = own[name].parent().filter(|_| name != VMLINUX).unwrap_or(Path::new(VMLINUX_HOME));
            SymbolFile { name: name.to_owned(), home: home.to_owned(), path, packing }
        };
        let package = match &self.origin {
            Origin::Tree(tree) => {
                found.extend(own.iter().map(|(name, path)| file(name, tree.join(path), Packing::Plain)));
                return Ok(found);
            }
            Origin::Debian(release) => DebugPackage::InArchive(release.clone()),
            Origin::Package(image) => match DebugPackage::beside(image, &self.release) {
                Err(_) if own.is_empty() || fetching == Fetching::Forbidden => return Ok(found),
                package => package?,
            },
        };
        let kept = package.files(depot, &own.keys().copied().collect(), fetching)?;
        found.extend(kept.into_iter().map(|(name, path)| file(name, path, Packing::Zstd)));
        Ok(found)
    }

    fn file_in_tree(&self, name: &str) -> Option<PathBuf> {
        if name == VMLINUX { Some(VMLINUX.into()) } else { Some(self.listed.find(name)?.file) }
    }
}
