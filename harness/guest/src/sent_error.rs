//! An [`Error`] on its way to another process.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::Error;

/// The errors that the verdict on several guests tells apart, and of any other what the user sees.
#[derive(Serialize, Deserialize)]
enum SentError {
    Interrupted,
    JobLost,
    Other { message: String, exit_code: u8, is_explained_by_results: bool },
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sent = match self {
            Self::Interrupted => SentError::Interrupted,
            Self::JobLost => SentError::JobLost,
            other => SentError::Other {
                message: other.to_string(),
                exit_code: other.exit_code(),
                is_explained_by_results: other.is_explained_by_results(),
            },
        };
        sent.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Error {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match SentError::deserialize(deserializer)? {
            SentError::Interrupted => Self::Interrupted,
            SentError::JobLost => Self::JobLost,
            SentError::Other { message, exit_code, is_explained_by_results } => {
                Self::OfAnotherProcess { message, exit_code, is_explained_by_results }
            }
        })
    }
}
