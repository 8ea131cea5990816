//! Why a result is missing.

use std::io;
use std::path::{Path, PathBuf};

/// A result could not be written.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot write {path:?}: {cause}{}; give --out a folder that you may write to and that has room",
    if *.lost == 0 { String::new() } else { format!("; events lost: {lost}") }
)]
pub struct WriteError {
    pub(crate) path: PathBuf,
    pub(crate) cause: io::Error,
    pub(crate) lost: u64,
}

pub(crate) fn writing(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    move |cause| WriteError { path: path.to_owned(), cause, lost: 0 }
}
