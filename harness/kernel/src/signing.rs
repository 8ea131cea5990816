//! Module signatures, for a kernel that loads no module without one.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::config::Config;
use crate::error::{Result, unreadable};

/// With any of these options, the kernel refuses a module that is not signed.
const ENFORCING_OPTIONS: [&str; 3] = [
    "CONFIG_MODULE_SIG_FORCE",
    "CONFIG_LOCK_DOWN_KERNEL_FORCE_INTEGRITY",
    "CONFIG_LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY",
];
/// The kernel's `MODULE_SIG_STRING`, which ends a signed module.
const SIGNATURE_MARK: &[u8; 28] = b"~Module signature appended~\n";
const CERTIFICATE: &str = "certs/signing_key.x509";

/// How a build tree signs its modules.
pub struct Signing {
    /// The option that makes the kernel demand signatures.
    pub option: &'static str,
    /// The name of the hash algorithm.
    pub hash: String,
    /// The private key: a file, which may be relative to the tree, or a PKCS#11 URI.
    pub key: String,
    tree: PathBuf,
}

impl Signing {
    /// The kernel's signing program, relative to the tree.
    pub const PROGRAM: &str = "scripts/sign-file";

    /// Returns `None` if the kernel also loads unsigned modules.
    pub(crate) fn of(tree: &Path, config: &Config) -> Option<Self> {
        let option = ENFORCING_OPTIONS.into_iter().find(|option| config.is_set(option))?;
        let text = |option| config.value(option).unwrap_or_default().trim_matches('"').to_owned();
        let key = text("CONFIG_MODULE_SIG_KEY");
        // In a folder of `O=`, the key may lie among the sources.
        let among_sources = format!("source/{key}");
        let is_among_sources = !tree.join(&key).exists() && tree.join(&among_sources).exists();
        let key = if is_among_sources { among_sources } else { key };
        Some(Self { option, hash: text("CONFIG_MODULE_SIG_HASH"), key, tree: tree.to_owned() })
    }

    /// The certificate that the kernel checks signatures against.
    pub fn certificate(&self) -> PathBuf {
        self.tree.join(CERTIFICATE)
    }

    /// The command that appends a signature to `module`.
    pub fn command(&self, module: &Path) -> Command {
        let mut command = Command::new(self.tree.join(Self::PROGRAM));
        command.args([&self.hash, &self.key, CERTIFICATE]).arg(module).current_dir(&self.tree);
        command
    }
}

/// Whether the file of a module ends in a signature.
pub fn is_signed(module: &Path) -> Result<bool> {
    let file = File::open(module).map_err(unreadable(module))?;
    let bytes = file.metadata().map_err(unreadable(module))?.len();
    let mut end = [0; SIGNATURE_MARK.len()];
    let Some(offset) = bytes.checked_sub(end.len() as u64) else { return Ok(false) };
    file.read_exact_at(&mut end, offset).map_err(unreadable(module))?;
    Ok(end == *SIGNATURE_MARK)
}
