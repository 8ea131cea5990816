//! Why a file cannot be replayed.

use std::io;

use crate::format::Format;

/// What is wrong with a recording.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message documents it")]
pub enum Error {
    #[error("{0}; check the path")]
    Read(io::Error),
    #[error("it is not a recording; make one with `hfi1-sim run --record FILE`")]
    NotARecording,
    #[error("it has format {0}, and this hfi1-sim knows formats up to {newest}; use a newer release", newest = Format::NEWEST as u32)]
    Newer(u32),
    #[error("it was cut off before it said what was simulated; record it again")]
    Empty,
    #[error("it is damaged ({0}); copy it again, as a binary file")]
    Damaged(String),
}

impl From<io::Error> for Error {
    /// An error that is not the system's comes from a checksum or from the decompression.
    fn from(error: io::Error) -> Self {
        if error.raw_os_error().is_some() { Self::Read(error) } else { damaged(error) }
    }
}

pub(crate) fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(cause.to_string())
}
