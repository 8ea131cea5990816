//! What can be asked of a running twin, and what it answers. Each is a line of JSON.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::status::Status;

pub(super) const MAX_REQUEST_BYTES: u64 = 64 << 10;
/// How long either side waits for the other.
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);

/// What can be asked of a twin.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Show what each part waits for.
    Status,
    /// Show some registers.
    Registers {
        /// A glob for the registers' names.
        glob: String,
        /// The one HFI to show, if not all.
        hfi: Option<usize>,
    },
    /// Trace these events from now on.
    SetTrace(String),
    /// Refuse if any of these faults could not be injected now.
    CheckFaults(Vec<String>),
    /// Inject these faults.
    SetFaults(Vec<String>),
    /// End the fault with this number, or all.
    ClearFaults(Option<u32>),
    /// Show what has become of the faults.
    ShowFaults,
}

/// A twin's answer.
#[derive(Debug, Serialize, Deserialize)]
pub enum Answer {
    /// The twin's status.
    Status(Status),
    /// Something to print.
    Text(String),
    /// What is wrong with the request.
    Refusal(String),
}

/// Why there is no way to a twin.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("{0:?} is not a folder that only you may enter; remove it, or set XDG_RUNTIME_DIR")]
    NotPrivate(PathBuf),
    #[error("cannot use {0:?}: {1}; set XDG_RUNTIME_DIR to a short path that you may write to")]
    Folder(PathBuf, io::Error),
    #[error("no twin of yours is running; start one with `hfi1-sim serve` or `hfi1-sim run`")]
    NoTwin,
    #[error("choose one of the running twins with --twin: {0}")]
    Ambiguous(String),
    #[error(
        "the twin {0} has no guest of `hfi1-sim run`; log in to a guest of your own as you usually would"
    )]
    NoGuest(u32),
    #[error("the twin did not answer ({0}); it may have just ended, or be of another version")]
    Silent(io::Error),
}
