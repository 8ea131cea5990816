//! A kernel's build tree, as `make` leaves it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::config::{Config, KernelUse, check_release};
use crate::error::{Error, Result, unreadable};
use crate::signing::Signing;

const RELEASE: &str = "include/config/kernel.release";

/// A build tree that has a kernel image and all its modules.
pub struct BuildTree {
    /// The folder that the kernel was built in.
    pub folder: PathBuf,
    /// What `uname -r` prints.
    pub release: String,
    /// The tree's `.config`.
    pub config: Config,
    /// The `.ko` files, relative to the folder.
    pub modules: Vec<PathBuf>,
    /// How to sign the modules, if the kernel demands that.
    pub signing: Option<Signing>,
}

impl BuildTree {
    /// The kernel image, relative to the folder.
    pub const IMAGE: &str = "arch/x86/boot/bzImage";
    /// The configuration, relative to the folder.
    pub const CONFIG: &str = ".config";
    /// The lists of built-in modules, without which `modprobe` would fail for those.
    pub const BUILT_IN_LISTS: [&str; 2] = ["modules.builtin", "modules.builtin.modinfo"];

    /// Refuses a tree that is not built, or not fit for `uses`.
    pub fn open(folder: &Path, uses: &[KernelUse]) -> Result<Self> {
        let built = |file: &Path| match folder.join(file) {
            path if path.is_file() => Ok(path),
            _ => Err(Error::NotBuilt { tree: folder.to_owned(), missing: file.to_owned() }),
        };
        let read = |file: &str| -> Result<String> {
            let path = built(file.as_ref())?;
            let bytes = fs::read(&path).map_err(unreadable(&path))?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let config = Config::new(read(Self::CONFIG)?);
        let release = read(RELEASE).map(|text| text.trim().to_owned());
        // An old kernel also lacks options, but could not be given them.
        if let Ok(release) = &release {
            check_release(release)?;
        }
        config.check(uses)?;
        built(Self::IMAGE.as_ref())?;
        // Since Linux 6.2 the list names the objects. Some trees name one twice.
        let modules: BTreeSet<_> =
            read("modules.order")?.lines().map(|line| Path::new(line).with_extension("ko")).collect();
        for file in modules.iter().map(PathBuf::as_path).chain(Self::BUILT_IN_LISTS.map(Path::new)) {
            built(file)?;
        }
        Ok(Self {
            folder: folder.to_owned(),
            release: release?,
            signing: Signing::of(folder, &config),
            config,
            modules: modules.into_iter().collect(),
        })
    }

    /// The files of which at least one changes whenever `make` does anything.
    pub fn outputs(&self) -> impl Iterator<Item = PathBuf> {
        let files =
            self.modules.iter().map(PathBuf::as_path).chain([Self::IMAGE, Self::CONFIG].map(Path::new));
        files.map(|file| self.folder.join(file))
    }

    /// The folder with the source. It is another if the kernel was built with `O=`.
    pub fn source_folder(&self) -> PathBuf {
        self.folder.join("source").canonicalize().unwrap_or_else(|_| self.folder.clone())
    }

    /// Whether the modules carry debugging information.
    pub fn has_debug_info(&self) -> bool {
        self.config.is_set("CONFIG_DEBUG_INFO")
    }
}
