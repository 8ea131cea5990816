//! The driver's errors.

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
        /// The unit of `needed` and `free`: credits or descriptors.
        unit: &'static str,
        /// The units that the packet takes.
        needed: usize,
        /// The units that are free.
        free: usize,
    },
    /// An argument is one that the chip cannot take.
    #[error("{name} cannot be {value}; use {allowed}")]
    Invalid {
        /// The argument's name.
        name: &'static str,
        /// The value that was given.
        value: String,
        /// The values that are allowed.
        allowed: String,
    },
    /// The HFI has run out of the named resource.
    #[error("{0} has no more {1}; open fewer or smaller ones")]
    Exhausted(HfiId, &'static str),
    /// No register has the first name. The second is the most similar one that exists.
    #[error("there is no register {0}; did you mean {1}?")]
    UnknownRegister(String, &'static str),
    /// A handshake with the chip timed out.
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
