//! A single file that an option names.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::kind::head_of;
use super::{OutputError, OutputKind, Problem, lock, state_of};

/// A claimed file. What is written to it waits in memory until [`Self::start`]. Clones share it.
#[derive(Clone)]
pub struct OutputFile {
    path: PathBuf,
    kind: OutputKind,
    state: Arc<Mutex<State>>,
}

struct State {
    file: File,
    /// What has been written, until the start.
    held: Option<Vec<u8>>,
    /// The file's path, if the claim created it. Without a start it is removed again.
    created: Option<PathBuf>,
}

impl OutputFile {
    /// Claims `path`, which may also be a pipe or a device such as `/dev/stdout`.
    pub fn claim(path: &Path, kind: OutputKind) -> Result<Self, OutputError> {
        let state = open(path, kind).map_err(|problem| problem.with(path, kind))?;
        Ok(Self { path: path.to_owned(), kind, state: Arc::new(Mutex::new(state)) })
    }

    /// Claims `path`, and makes its folder if that is missing.
    pub fn claim_with_folder(path: &Path, kind: OutputKind) -> Result<Self, OutputError> {
        fs::create_dir_all(path.parent().unwrap_or(path))
            .map_err(|cause| OutputError::io(path, kind, cause))?;
        Self::claim(path, kind)
    }

    /// Whether a start would replace nothing.
    pub fn is_empty(&self) -> bool {
        state_of(&self.state).file.metadata().is_ok_and(|metadata| metadata.len() == 0)
    }

    /// Replaces the earlier output with what has been written so far. A later call does nothing.
    pub fn start(&self) -> Result<(), OutputError> {
        state_of(&self.state).start().map_err(|cause| self.error(cause))
    }

    /// Starts, and adds `contents`.
    pub fn finish(mut self, contents: &[u8]) -> Result<(), OutputError> {
        self.start()?;
        self.write_all(contents).map_err(|cause| self.error(cause))
    }

    /// Describes a failure to write it.
    pub fn error(&self, cause: io::Error) -> OutputError {
        OutputError::io(&self.path, self.kind, cause)
    }
}

fn open(path: &Path, kind: OutputKind) -> Result<State, Problem> {
    let claimed = |file, created| State { file, held: Some(Vec::new()), created };
    match File::create_new(path) {
        Ok(file) => {
            lock(&file)?;
            return Ok(claimed(file, Some(path.to_owned())));
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error.into()),
    }
    let file_type = fs::metadata(path)?.file_type();
    if file_type.is_fifo() || file_type.is_char_device() {
        return Ok(claimed(File::options().write(true).open(path)?, None));
    }
    if !file_type.is_file() {
        return Err(Problem::NotOurs);
    }
    let file = File::options().read(true).write(true).open(path)?;
    lock(&file)?;
    if kind.recognises(&head_of(&file)?) { Ok(claimed(file, None)) } else { Err(Problem::NotOurs) }
}

impl State {
    fn start(&mut self) -> io::Result<()> {
        let Some(held) = &self.held else { return Ok(()) };
        self.created = None;
        if self.file.metadata()?.is_file() {
            self.file.set_len(0)?;
            self.file.rewind()?;
        }
        self.file.write_all(held)?;
        self.held = None;
        Ok(())
    }
}

impl Write for OutputFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let State { file, held, .. } = &mut *state_of(&self.state);
        match held {
            Some(held) => held.write(bytes),
            None => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some(path) = &self.created {
            // At worst an empty file stays.
            let _ = fs::remove_file(path);
        }
    }
}
