//! Why there was no outcome, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

/// A reason why a guest could not be prepared, or could not see its job through.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("{0:?} is not a Debian package name; use lower-case letters, digits, '+', '-' and '.'")]
    PackageName(String),

    #[error("Debian 13 has no package {0:?}; check the spelling, for example with `apt-cache search`")]
    UnknownPackage(String),

    #[error("{name:?} stands for several packages; name one of them: {providers}")]
    VirtualPackage { name: String, providers: String },

    #[error(transparent)]
    Kernel(#[from] hfi1_kernel::Error),

    #[error(
        "the kernel loads only signed modules, as it has {option}=y, and its tree cannot sign them: {problem}; \
         restore the key and scripts/sign-file, or build it without that option"
    )]
    CannotSign { option: &'static str, problem: String },

    #[error("{0:?} is not a whole Debian package; give the linux-image .deb, or the folder of a build")]
    NotAPackage(PathBuf),

    #[error("the kernel's package has no {0}; give the linux-image .deb that `make bindeb-pkg` makes")]
    KernelPackage(&'static str),

    #[error(
        "{path:?} {problem}; give --module a .ko that was built against the guest's kernel, \
         or boot its whole tree with --kernel"
    )]
    Module { path: PathBuf, problem: String },

    #[error("the kernel refused a module parameter ({0}); `modinfo hfi1` in a guest gives each one's type")]
    RefusedParameter(String),

    #[error(
        "{0:?} names no kernel event; write EVENT or SUBSYSTEM:EVENT, in letters, digits, '_', '-', '*' and '?'"
    )]
    EventSyntax(String),

    #[error(
        "no event of the guest's kernel matches {word:?}; the nearest are {nearest}, \
         and a module that is not loaded is found by MODULE:EVENT"
    )]
    UnknownEvent { word: String, nearest: String },

    #[error("{0:?} is not a mirror; give the URI of a Debian archive as apt's sources do, without spaces")]
    Mirror(String),

    #[error("cannot share {path:?}: {reason}; name an existing folder other than /")]
    Share { path: PathBuf, reason: String },

    #[error(
        "QEMU cannot be given the socket {0:?}; its absolute path must be UTF-8 and have at most 107 bytes, \
         so choose another (for `run`, another TMPDIR)"
    )]
    SocketPath(PathBuf),

    #[error(
        "line {line} of the script has a bare CR, though other lines end in LF; save it with one kind of line end"
    )]
    MixedLineEnds { line: usize },

    #[error("the guest has no {0}, which the script's #! line names; add its package with --package")]
    NoInterpreter(String),

    #[error("KVM cannot be used here, as {0}; leave out --accel kvm")]
    NoKvm(String),

    #[error("an argument holds a NUL byte, which no program can be given; leave it out")]
    NulInArgument,

    #[error("there is no home folder to keep the cache in; set XDG_CACHE_HOME")]
    NoCacheFolder,

    #[error("apt's sources on this machine name no Debian mirror; give one with --mirror")]
    NoMirror,

    #[error(
        "cannot fetch from {mirror}; check the network and the free space in the cache, \
         or give another mirror with --mirror. apt said:\n{details}"
    )]
    Fetch { mirror: String, details: String },

    #[error("the packages cannot be installed together; leave out the one that apt objects to:\n{0}")]
    PackageConflict(String),

    #[error(
        "this machine lacks {0}, which fetching a guest needs. As root, run
  \
         on Debian or Ubuntu: apt-get install debian-archive-keyring
  \
         on Fedora:           dnf install apt dpkg debian-keyring
  \
         on Arch:             pacman -S apt dpkg debian-archive-keyring
\
         and except on Debian, name a Debian mirror with --mirror"
    )]
    HostLacks(String),

    #[error(
        "cannot write to the cache {0:?}: {1}; make it writable, or set XDG_CACHE_HOME to another folder"
    )]
    CacheUnwritable(PathBuf, io::Error),

    #[error(
        "the cache needs the name {0:?}, but hfi1-sim did not make what is there; \
         move that away, or set XDG_CACHE_HOME to another folder"
    )]
    CacheOccupied(PathBuf),

    #[error(
        "{program:?} {problem}; name a QEMU 10.1.1 or later that has vfio-user-pci, \
         or name none and Debian's will be fetched"
    )]
    UnsuitableQemu { program: PathBuf, problem: String },

    #[error("cannot start {program}: {cause}; the cache must not be on a noexec mount")]
    Spawn { program: String, cause: io::Error },

    #[error("{program} failed; check the free space in the cache and in TMPDIR. It said:\n{details}")]
    Tool { program: String, details: String },

    #[error("cannot {action} {path:?}: {cause}; check the path, its permissions and the free space there")]
    File { action: &'static str, path: PathBuf, cause: io::Error },

    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: io::Error },

    #[error("QEMU failed:\n{0}")]
    Qemu(String),

    #[error("the guest could not start the job: {0}; console.log has the kernel's messages")]
    Boot(String),

    #[error("the job never reported its end; it must not power off, reboot or kill all processes")]
    JobLost,

    #[error(
        "the job ended with code {code}, but the guest then hung instead of powering off; \
         console.log has the kernel's messages"
    )]
    PowerOff { code: u8 },

    #[error(
        "the job ended with code {code}, but kernel messages may have been lost, so there is no verdict: {cause}. \
         Leave the guest's console on, and log less to it"
    )]
    MessagesLost { code: u8, cause: String },

    #[error("cannot write the job's {stream}: {cause}; send it to a place that has room")]
    OutputLost { stream: &'static str, cause: String },

    #[error("on {node}: {cause}")]
    OnNode { node: String, cause: Box<Error> },

    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// Whether the results so far can explain the error, even if the guest has not yet accepted the run.
    pub fn is_explained_by_results(&self) -> bool {
        match self {
            Self::OnNode { cause, .. } => cause.is_explained_by_results(),
            error => matches!(error, Self::Boot(_) | Self::Interrupted),
        }
    }

    /// The exit code: 2 if the user's arguments were wrong, 130 if interrupted, and 125 if the set-up failed.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::PackageName(_)
            | Self::UnknownPackage(_)
            | Self::VirtualPackage { .. }
            | Self::PackageConflict(_)
            | Self::CannotSign { .. }
            | Self::NotAPackage(_)
            | Self::KernelPackage(_)
            | Self::Module { .. }
            | Self::RefusedParameter(_)
            | Self::EventSyntax(_)
            | Self::UnknownEvent { .. }
            | Self::Mirror(_)
            | Self::Share { .. }
            | Self::SocketPath(_)
            | Self::MixedLineEnds { .. }
            | Self::NoInterpreter(_)
            | Self::NulInArgument => 2,
            Self::OnNode { cause, .. } => cause.exit_code(),
            Self::Interrupted => 130,
            Self::Kernel(error) if error.is_bad_input() => 2,
            Self::Kernel(_)
            | Self::NoKvm(_)
            | Self::NoCacheFolder
            | Self::NoMirror
            | Self::Fetch { .. }
            | Self::HostLacks(_)
            | Self::CacheUnwritable(..)
            | Self::CacheOccupied(_)
            | Self::UnsuitableQemu { .. }
            | Self::Spawn { .. }
            | Self::Tool { .. }
            | Self::File { .. }
            | Self::System { .. }
            | Self::Qemu(_)
            | Self::Boot(_)
            | Self::JobLost
            | Self::PowerOff { .. }
            | Self::MessagesLost { .. }
            | Self::OutputLost { .. } => 125,
        }
    }
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Says what was being done when the operating system refused.
pub(crate) trait IoContext<T> {
    fn on_file(self, action: &'static str, path: impl AsRef<Path>) -> Result<T>;
    fn trying_to(self, action: &'static str) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn on_file(self, action: &'static str, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|cause| Error::File { action, path: path.as_ref().to_owned(), cause: cause.into() })
    }

    fn trying_to(self, action: &'static str) -> Result<T> {
        self.map_err(|cause| Error::System { action, cause: cause.into() })
    }
}
