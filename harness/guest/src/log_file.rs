//! Where a guest's kernel messages or trace events are written.

use std::fmt;
use std::io::Write;
use std::path::PathBuf;

use crate::error::{IoContext, Result};
use crate::relay::SharedWriter;

/// An open file that a guest's messages or events go to as they come.
#[derive(Clone)]
pub struct LogFile {
    /// The file's name, only for error messages: a job may be able to change what the path leads to.
    pub(crate) path: PathBuf,
    pub(crate) writer: SharedWriter,
}

impl LogFile {
    /// The file at `path`, to which `writer` leads.
    pub fn new(path: PathBuf, writer: impl Write + Send + 'static) -> Self {
        Self { path, writer: SharedWriter::new(writer) }
    }

    pub(crate) fn append(&self, bytes: &[u8]) -> Result<()> {
        self.writer.clone().write_all(bytes).on_file("write", &self.path)
    }
}

impl fmt::Debug for LogFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
