//! What can go wrong.

use std::fmt::{self, Display};
use std::sync::Arc;

use hfi1_csr::HfiId;

/// Why the driver could not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The send context lacks the credits, or the engine the free descriptors. Nothing was sent.
    #[error("the packet needs {needed} {unit} and {free} are free; let time pass, or open a larger ring")]
    Full {
        /// What is counted.
        unit: &'static str,
        /// How many the packet takes.
        needed: usize,
        /// How many are left.
        free: usize,
    },
    /// An argument is one that the chip cannot take.
    #[error("{name} cannot be {value}; use {allowed}")]
    Invalid {
        /// Which argument.
        name: &'static str,
        /// What was given.
        value: String,
        /// What would do.
        allowed: String,
    },
    /// The HFI has no more of something.
    #[error("{0} has no more {1}; open fewer or smaller ones")]
    Exhausted(HfiId, &'static str),
    /// No register has this name. The second is the nearest that exists.
    #[error("there is no register {0}; did you mean {1}?")]
    UnknownRegister(String, &'static str),
    /// A handshake with the chip did not end.
    #[error("{0} timed out waiting for {1}")]
    Timeout(HfiId, &'static str),
    /// The back end failed.
    #[error(transparent)]
    Backend(#[from] BackendError),
}

/// A failure of the back end. Its [`source`](std::error::Error::source) is the setup or I/O error behind it.
#[derive(Clone, Debug)]
pub struct BackendError {
    message: String,
    source: Arc<dyn std::error::Error + Send + Sync>,
}

impl BackendError {
    /// An error that displays as `message`, which should name the cause and the remedy.
    pub fn new(message: String, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { message, source: Arc::new(source) }
    }
}

impl Display for BackendError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for BackendError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.source)
    }
}

/// Two errors are equal if their messages are.
impl PartialEq for BackendError {
    fn eq(&self, other: &Self) -> bool {
        self.message == other.message
    }
}

impl Eq for BackendError {}

/// Refuses `value` unless it is `valid`.
#[inline]
pub(crate) fn require(
    valid: bool,
    name: &'static str,
    value: impl Display,
    allowed: impl Display,
) -> Result<(), Error> {
    if valid { Ok(()) } else { Err(invalid(name, value, allowed)) }
}

#[cold]
pub(crate) fn invalid(name: &'static str, value: impl Display, allowed: impl Display) -> Error {
    Error::Invalid { name, value: value.to_string(), allowed: allowed.to_string() }
}
