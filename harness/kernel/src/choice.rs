//! What `--kernel` can name.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result, unreadable};
use crate::series::KernelName;

/// Where the guest's kernel comes from.
#[derive(Clone, Debug)]
pub enum KernelChoice {
    /// Debian's archive.
    Debian(KernelName),
    /// A `.deb` with the image, the modules and the configuration.
    Package(PathBuf),
    /// The folder that a kernel was built in.
    Tree(PathBuf),
}

impl Default for KernelChoice {
    fn default() -> Self {
        Self::Debian(KernelName::default())
    }
}

impl KernelChoice {
    /// Reads the argument of `--kernel`. A word that could name one of Debian's kernels does, whatever files there are.
    pub fn named(word: &Path) -> Result<Self> {
        if let Some(name) = word.to_str().and_then(|word| word.parse().ok()) {
            return Ok(Self::Debian(name));
        }
        let path = || word.canonicalize().map_err(unreadable(word));
        if word.is_dir() {
            path().map(Self::Tree)
        } else if word.is_file() {
            path().map(Self::Package)
        } else {
            Err(Error::KernelName(word.display().to_string()))
        }
    }
}
