//! Quoting words for a shell.

use std::ffi::OsStr;

use crate::error::{Error, Result};

/// Text that a shell splits into exactly these words.
pub(crate) fn join<'a>(words: impl IntoIterator<Item = &'a OsStr>) -> Result<Vec<u8>> {
    shlex::bytes::try_join(words.into_iter().map(OsStr::as_encoded_bytes)).map_err(|_| Error::NulInArgument)
}

/// The words quoted for the log, from where they can be pasted into a shell.
pub(crate) fn display<'a>(words: impl IntoIterator<Item = &'a OsStr>) -> String {
    join(words).map_or_else(|error| error.to_string(), |text| String::from_utf8_lossy(&text).into_owned())
}
