//! What `--kernel` can name.

use std::path::Path;
use std::path::PathBuf;

use crate::KernelName;
use crate::error::{Error, IoContext, Result};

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
    /// A word that could be one of Debian's kernels is one, whatever files there are.
    pub fn named(word: &Path) -> Result<Self> {
        if let Some(name) = word.to_str().and_then(|word| word.parse().ok()) {
            return Ok(Self::Debian(name));
        }
        let path = || word.canonicalize().on_file("resolve", word);
        match (word.is_dir(), word.is_file()) {
            (true, _) => path().map(Self::Tree),
            (_, true) => path().map(Self::Package),
            _ => Err(Error::KernelName(word.display().to_string())),
        }
    }
}
