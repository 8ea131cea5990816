//! What went wrong, and in the middle of what.

use std::io;
use std::time::Duration;

use crate::verbs_check::compare::Mismatch;

/// The first failure found. Its message names the operation, the size, the alignments and the cause.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] Failure);

impl Error {
    /// The cause, if nothing is wrong but that the report could not be written.
    pub fn report_failure(&self) -> Option<&io::Error> {
        if let Failure::Report(cause) = &self.0 { Some(cause) } else { None }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error("cannot load libibverbs ({0}); run this in a guest, or install libibverbs1")]
    Library(libloading::Error),

    #[error(
        "there is no RDMA device at all; run this in a guest, as in `hfi1-sim run -- hfi1-sim verbs-check`"
    )]
    NoDevices,

    #[error("no such RDMA device; load its driver, or choose from: {}", present.join(", "))]
    NoDevice { present: Vec<String> },

    #[error("port 1 has no GID {0}; give --gid-index one that `ibv_devinfo -v` lists")]
    NoGid(u8),

    #[error("port 1 is not Active; it needs a link and a subnet manager")]
    PortNotActive,

    #[error("{function} failed: {cause}")]
    Call { function: &'static str, cause: io::Error },

    #[error("the {side} got no completion within {limit:?}")]
    NoCompletion { side: &'static str, limit: Duration },

    #[error("the {side}'s work request ended in \"{status}\"")]
    Status { side: &'static str, status: String },

    #[error("the {side}'s completion has {field} {actual}, not {expected}")]
    Completion { side: &'static str, field: &'static str, expected: String, actual: String },

    #[error("in the {side}'s memory, {mismatch}")]
    Memory { side: &'static str, mismatch: Mismatch },

    #[error("cannot write the report: {0}")]
    Report(io::Error),

    #[error("{activity}: {failure}")]
    During { activity: String, failure: Box<Failure> },
}

impl Failure {
    pub(crate) fn during(self, activity: impl Into<String>) -> Self {
        Self::During { activity: activity.into(), failure: Box::new(self) }
    }
}

pub(crate) type Result<T> = std::result::Result<T, Failure>;
