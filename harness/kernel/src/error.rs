//! Why a kernel, or something that was asked of it, is refused.

use std::io;
use std::path::{Path, PathBuf};

const WHOLE_KERNEL: &str = "apply it to a tree of your own, build that with the options of `hfi1-sim kernel-config`, \
    and boot it with --kernel TREE";

/// A reason to refuse a kernel, a patch or a module parameter, with the remedy.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error(
        "{0:?} names no kernel; give a series such as 7.3, a release such as 6.12.107+deb13-amd64, \
         a .deb or a build tree"
    )]
    KernelName(String),

    #[error(
        "{tree:?} is not a built kernel, as it has no {missing:?}; run `make bzImage modules` there, \
         or name the folder that O= has named"
    )]
    NotBuilt { tree: PathBuf, missing: PathBuf },

    #[error(
        "the kernel lacks {0}; add what `hfi1-sim kernel-config` prints to its .config, and build it again"
    )]
    KernelOptions(String),

    #[error("the kernel has {option}, {harm}; change that in its .config, and build it again")]
    HarmfulOption { option: &'static str, harm: &'static str },

    #[error("Linux {release} is too old for a guest; use {oldest} or later")]
    KernelTooOld { release: String, oldest: String },

    #[error("Debian 13 and its backports have no kernel {name}; choose from: {known}")]
    UnknownKernel { name: String, known: String },

    #[error("{0:?} is not a module parameter; write KEY=VALUE, with no spaces or quotes, as in krcvqs=2,2")]
    ParameterSyntax(String),

    #[error("hfi1 has no parameter {name:?}; choose from: {known}")]
    UnknownParameter { name: String, known: String },

    #[error(
        "the patch changes {}, which is built into the kernel{}; {WHOLE_KERNEL}",
        file.display(),
        includer.as_ref().map(|includer| format!(" through {}", includer.display())).unwrap_or_default()
    )]
    BuiltInCode { file: PathBuf, includer: Option<PathBuf> },

    #[error("the patch changes {}, but a Debian kernel's configuration is fixed; {WHOLE_KERNEL}", .0.display())]
    ChangesKconfig(PathBuf),

    #[error(
        "the patch changes nothing that this kernel compiles; if it needs another configuration, {WHOLE_KERNEL}"
    )]
    NothingToBuild,

    #[error("cannot read {path:?}: {cause}; check the path and its permissions")]
    Read { path: PathBuf, cause: io::Error },
}

impl Error {
    /// Whether the user's arguments are at fault, and not the host.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::KernelName(_)
            | Self::NotBuilt { .. }
            | Self::KernelOptions(_)
            | Self::HarmfulOption { .. }
            | Self::KernelTooOld { .. }
            | Self::UnknownKernel { .. }
            | Self::BuiltInCode { .. }
            | Self::ChangesKconfig(_)
            | Self::NothingToBuild
            | Self::ParameterSyntax(_)
            | Self::UnknownParameter { .. } => true,
            Self::Read { .. } => false,
        }
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Turns a failure to read `path` into an error that names it.
pub(crate) fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Read { path: path.to_owned(), cause }
}
