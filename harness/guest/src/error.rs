//! Why there was no outcome, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use crate::exit_code::{BAD_INPUT, INTERRUPTED, TWIN_FAILED};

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
        "{path:?} {problem}; give --module a .ko that was built against the guest's kernel or the folder of its \
         source, or boot its whole tree with --kernel"
    )]
    Module { path: PathBuf, problem: String },

    #[error("{path:?} {problem}; give --patch what `git format-patch`, `git diff` or `b4 am` writes")]
    PatchFile { path: PathBuf, problem: String },

    #[error(
        "{path:?}{} does not apply to the kernel's source; rebase it, or choose another kernel with --kernel. \
         git said:\n{details}",
        if subject.is_empty() { String::new() } else { format!(" ({subject})") }
    )]
    PatchDoesNotApply { path: PathBuf, subject: String, details: String },

    #[error("the patched source does not build:\n{0}")]
    PatchDoesNotBuild(String),

    #[error(
        "--patch needs the source of one of Debian's kernels; apply the patch to your own kernel and build that"
    )]
    PatchOnOwnKernel,

    #[error(
        "{path:?} {problem}; give --module the folder of a module's source, or boot a whole tree with --kernel"
    )]
    ModuleFolder { path: PathBuf, problem: String },

    #[error("{path:?} does not build for the guest's kernel:\n{details}")]
    FolderDoesNotBuild { path: PathBuf, details: String },

    #[error("{0:?} builds no module; its Makefile must add one to obj-m under the kernel's configuration")]
    NoModuleInFolder(PathBuf),

    #[error(
        "two of the --patch and --module options change {0}, and a guest can load only one; leave one out"
    )]
    ModuleTwice(String),

    #[error(
        "{0} mounts the guest's root, so it is loaded before it can be replaced; boot a whole kernel with --kernel"
    )]
    ModuleOfInitramfs(String),

    #[error("{0:?} has no headers to build a module against; give --kernel the tree that it was built in")]
    NoHeaders(PathBuf),

    #[error(
        "Kbuild can work in neither the cache nor TMPDIR; make one a writable folder whose path has only letters, \
         digits and . _ - +"
    )]
    NoPlaceToBuild,

    #[error(
        "the mirror has no {0}; if the cached kernel is older than the mirror's, `hfi1-sim cache clear` replaces it"
    )]
    NotInArchive(String),

    #[error(
        "{path:?} is of no use, as {cause}; build it with CONFIG_DEBUG_INFO, and do not strip or compress it"
    )]
    NoDebugInfo { path: PathBuf, cause: String },

    #[error(
        "the kernel's debug information would be in {0:?}; put that package there, or give --kernel the build tree"
    )]
    NoDebugPackage(PathBuf),

    #[error("--coverage reads what QEMU's emulator translates; leave out --accel kvm")]
    CoverageNeedsTcg,

    #[error(
        "no code of the driver was seen to run, so there is no coverage; the debug information must be of the \
         modules that the guest loads, and --qemu-arg must leave -d and -D alone"
    )]
    CoverageLost,

    #[error("{0:?} is no size of memory; give one from 256M to 1024G, such as 4G")]
    MemorySize(String),

    #[error("{0}")]
    Hardware(String),

    #[error("--append has room for {0} bytes; shorten it")]
    LongCommandLine(usize),

    #[error(
        "{0:?} sets no variable; write KEY=VALUE, with a KEY of letters, digits and '_' that starts with no digit"
    )]
    EnvironmentSyntax(String),

    #[error("the command did not finish, because its guest has ended or cannot run hfi1-sim")]
    ExecLost,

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

    #[error(
        "the script is empty, so it would pass with nothing tested; check what wrote it, or use `-- true`"
    )]
    EmptyScript,

    #[error("the guest has no {0}, which the script's #! line names; add its package with --package")]
    NoInterpreter(String),

    #[error("KVM cannot be used here, as {0}; leave out --accel kvm")]
    NoKvm(String),

    #[error("this QEMU cannot use the ring: {}", .0.replace('\n', " "))]
    NoRing(String),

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

    #[error("{message}")]
    OfAnotherProcess { message: String, exit_code: u8, is_explained_by_results: bool },

    #[error("interrupted")]
    Interrupted,
}

/// What `make` and the compiler say when the host is at fault, and not the source.
const HOST_TROUBLES: [&str; 3] =
    ["No space left on device", "Killed signal terminated", "out of memory allocating"];

impl Error {
    /// Takes a failure of `make` for one of the patch.
    pub(crate) fn in_patch(self) -> Self {
        match self {
            Self::Tool { details, .. } if !HOST_TROUBLES.iter().any(|trouble| details.contains(trouble)) => {
                Self::PatchDoesNotBuild(details)
            }
            other => other,
        }
    }

    /// Takes a failure of `make` for one of the source in `folder`.
    pub(crate) fn in_folder(self, folder: &Path) -> Self {
        match self {
            Self::Tool { details, .. } => Self::FolderDoesNotBuild { path: folder.to_owned(), details },
            other => other,
        }
    }

    /// Rewrites what a program that failed has said.
    pub(crate) fn with_details(self, rewrite: impl Fn(String) -> String) -> Self {
        match self {
            Self::Tool { program, details } => Self::Tool { program, details: rewrite(details) },
            other => other,
        }
    }

    /// Whether the results so far can explain the error, even if the guest has not yet accepted the run.
    pub fn is_explained_by_results(&self) -> bool {
        match self {
            Self::OnNode { cause, .. } => cause.is_explained_by_results(),
            Self::OfAnotherProcess { is_explained_by_results, .. } => *is_explained_by_results,
            error => matches!(error, Self::Boot(_) | Self::Interrupted),
        }
    }

    /// The exit code of a run that ends with this error.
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
            | Self::PatchFile { .. }
            | Self::PatchDoesNotApply { .. }
            | Self::PatchDoesNotBuild(_)
            | Self::PatchOnOwnKernel
            | Self::ModuleFolder { .. }
            | Self::ModuleTwice(_)
            | Self::ModuleOfInitramfs(_)
            | Self::NoHeaders(_)
            | Self::NoDebugInfo { .. }
            | Self::NoDebugPackage(_)
            | Self::CoverageNeedsTcg
            | Self::MemorySize(_)
            | Self::Hardware(_)
            | Self::LongCommandLine(_)
            | Self::EnvironmentSyntax(_)
            | Self::RefusedParameter(_)
            | Self::EventSyntax(_)
            | Self::UnknownEvent { .. }
            | Self::Mirror(_)
            | Self::Share { .. }
            | Self::SocketPath(_)
            | Self::MixedLineEnds { .. }
            | Self::EmptyScript
            | Self::NoInterpreter(_)
            | Self::NulInArgument => BAD_INPUT,
            Self::OnNode { cause, .. } => cause.exit_code(),
            Self::OfAnotherProcess { exit_code, .. } => *exit_code,
            Self::Interrupted => INTERRUPTED,
            Self::Kernel(error) if error.is_bad_input() => BAD_INPUT,
            Self::Kernel(_)
            | Self::FolderDoesNotBuild { .. }
            | Self::NoModuleInFolder(_)
            | Self::NoPlaceToBuild
            | Self::NotInArchive(_)
            | Self::CoverageLost
            | Self::ExecLost
            | Self::NoKvm(_)
            | Self::NoRing(_)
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
            | Self::OutputLost { .. } => TWIN_FAILED,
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
