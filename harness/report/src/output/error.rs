//! Why an output is refused or incomplete.

use std::fmt::{self, Display, Formatter};
use std::io;
use std::path::{Path, PathBuf};

use super::OutputKind;

/// An output could not be written.
#[derive(Debug, thiserror::Error)]
pub struct OutputError {
    path: PathBuf,
    kind: OutputKind,
    problem: Problem,
}

#[derive(Debug)]
pub(crate) enum Problem {
    Io(io::Error),
    EventsLost { count: u64, cause: io::Error },
    NotOurs,
    InUse,
    LinkOutOfShare,
}

impl Problem {
    pub(crate) fn with(self, path: &Path, kind: OutputKind) -> OutputError {
        OutputError { path: path.to_owned(), kind, problem: self }
    }
}

impl From<io::Error> for Problem {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

impl From<rustix::io::Errno> for Problem {
    fn from(cause: rustix::io::Errno) -> Self {
        Self::Io(cause.into())
    }
}

impl OutputError {
    /// A failure to write `path`.
    pub fn io(path: &Path, kind: OutputKind, cause: io::Error) -> Self {
        Problem::Io(cause).with(path, kind)
    }

    pub(crate) fn events_lost(&self) -> u64 {
        if let Problem::EventsLost { count, .. } = self.problem { count } else { 0 }
    }
}

impl Display for OutputError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { path, kind, problem } = self;
        let (option, place) = kind.option();
        let remedy = format!("give {option} a {place} that you may write to and that has room");
        match problem {
            Problem::Io(cause) => write!(f, "cannot write {path:?}: {cause}; {remedy}"),
            Problem::EventsLost { count, cause } => {
                write!(f, "cannot write {path:?}: {cause}; events lost: {count}; {remedy}")
            }
            Problem::NotOurs => write!(
                f,
                "{path:?} is not an earlier {kind} of hfi1-sim, so it is not replaced; \
                 remove it, or give {option} another {place}"
            ),
            Problem::InUse => write!(
                f,
                "{path:?} is in use, by another hfi1-sim or for another output; give {option} another {place}"
            ),
            Problem::LinkOutOfShare => write!(
                f,
                "{path:?} is a link that leads out of a shared folder, and a job may have made it; \
                 remove it, or give {option} the real path"
            ),
        }
    }
}
