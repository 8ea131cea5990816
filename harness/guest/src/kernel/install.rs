//! What `make modules_install` would do to a tree's module: strip it and sign it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use super::config;
use crate::debian::Tools;
use crate::error::{Error, IoContext, Result};
use crate::files;

/// With any of these, the kernel refuses a module that is not signed.
const ENFORCING_OPTIONS: [&str; 3] = [
    "CONFIG_MODULE_SIG_FORCE",
    "CONFIG_LOCK_DOWN_KERNEL_FORCE_INTEGRITY",
    "CONFIG_LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY",
];
/// The kernel's `MODULE_SIG_STRING`, which ends a signed module.
const SIGNATURE_MARK: &[u8; 28] = b"~Module signature appended~\n";
const SIGN_FILE: &str = "scripts/sign-file";
const CERTIFICATE: &str = "certs/signing_key.x509";

pub(super) struct Installer<'a> {
    tree: &'a Path,
    has_debug_info: bool,
    signing: Option<Signing>,
}

struct Signing {
    /// The option that demands it.
    option: &'static str,
    hash: String,
    /// A file, which may be relative to the tree, or a PKCS#11 URI.
    key: String,
}

impl<'a> Installer<'a> {
    pub(super) fn new(tree: &'a Path, config: &str) -> Self {
        let is_set = |option: &str| config::value(config, option) == Some("y");
        let text = |option| config::value(config, option).unwrap_or_default().trim_matches('"').to_owned();
        let signing = ENFORCING_OPTIONS.into_iter().find(|option| is_set(option)).map(|option| {
            let key = text("CONFIG_MODULE_SIG_KEY");
            // In a folder of `O=`, the key may lie among the sources.
            let among_sources = format!("source/{key}");
            let is_among_sources = !tree.join(&key).exists() && tree.join(&among_sources).exists();
            let key = if is_among_sources { among_sources } else { key };
            Signing { option, hash: text("CONFIG_MODULE_SIG_HASH"), key }
        });
        Self { tree, has_debug_info: is_set("CONFIG_DEBUG_INFO"), signing }
    }

    /// Text that changes when the same module would be installed differently.
    pub(super) fn stamp(&self) -> String {
        let signature = self.signing.as_ref().map(|Signing { hash, key, .. }| {
            let certificate = files::stamp(self.tree.join(CERTIFICATE)).unwrap_or_default();
            format!("{hash} {key} {certificate}")
        });
        format!("{} {signature:?}", self.has_debug_info)
    }

    /// Makes `copy` from `module`, which is only read.
    pub(super) fn install(&self, module: &Path, copy: &Path, tools: &Tools) -> Result<()> {
        // Stripping would take the signature off, and its key need not be here.
        if is_signed(module)? {
            return files::copy(module, copy);
        }
        if self.has_debug_info {
            copy_stripped(module, copy, tools)?;
        } else {
            files::copy(module, copy)?;
        }
        self.signing.as_ref().map_or(Ok(()), |signing| self.sign(signing, copy, tools))
    }

    fn sign(&self, signing: &Signing, module: &Path, tools: &Tools) -> Result<()> {
        let mut command = Command::new(self.tree.join(SIGN_FILE));
        command.args([&signing.hash, &signing.key, CERTIFICATE]).arg(module).current_dir(self.tree);
        let cannot_sign = |problem| Err(Error::CannotSign { option: signing.option, problem });
        match tools.run(command) {
            Err(Error::Spawn { cause, .. }) => cannot_sign(format!("{SIGN_FILE} cannot be started: {cause}")),
            Err(Error::Tool { details, .. }) => cannot_sign(details.replace('\n', " ")),
            signed => signed.map(drop),
        }
    }
}

fn copy_stripped(module: &Path, copy: &Path, tools: &Tools) -> Result<()> {
    let mut strip = Command::new("strip");
    strip.args(["--strip-debug", "-o"]).args([copy, module]);
    match tools.run(strip) {
        // The tree may have been built elsewhere. The module loads all the same.
        Err(Error::Spawn { .. }) => files::copy(module, copy),
        stripped => stripped.map(drop),
    }
}

fn is_signed(module: &Path) -> Result<bool> {
    let file = File::open(module).on_file("read", module)?;
    let bytes = file.metadata().on_file("read", module)?.len();
    let mut end = [0; SIGNATURE_MARK.len()];
    let Some(offset) = bytes.checked_sub(end.len() as u64) else { return Ok(false) };
    file.read_exact_at(&mut end, offset).on_file("read", module)?;
    Ok(end == *SIGNATURE_MARK)
}
