//! Where a guest's kernel messages or trace events are written.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

/// An open file that a guest's messages or events go to as they come.
#[derive(Clone, Debug)]
pub struct LogFile {
    /// The file's name, only for error messages: a job may be able to change what the path leads to.
    pub path: PathBuf,
    /// The file, open for writing.
    pub file: Arc<File>,
}
