//! The files under `--out`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hfi1_model::{Host, Simulation, Sink};

use crate::counters::CountersFile;
use crate::trace::Destination;

const TRACE: &str = "device.trace";
const COUNTERS: &str = "counters.json";

/// A result could not be written.
#[derive(Debug, thiserror::Error)]
#[error("cannot write {path:?}: {cause}; give --out a folder that you may write to and that has room")]
pub struct WriteError {
    path: PathBuf,
    cause: io::Error,
}

fn writing(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    move |cause| WriteError { path: path.to_owned(), cause }
}

/// Where a simulation's results go: to a folder, or without one, the trace alone to standard error.
pub struct Results {
    folder: Option<PathBuf>,
    trace: Arc<Destination>,
}

impl Results {
    /// Creates the folder if it is missing, and starts an empty trace.
    pub fn create(folder: Option<&Path>) -> Result<Self, WriteError> {
        let Some(folder) = folder else {
            return Ok(Self { folder: None, trace: Destination::new(io::stderr()) });
        };
        fs::create_dir_all(folder).map_err(writing(folder))?;
        let path = folder.join(TRACE);
        let trace = Destination::new(File::create(&path).map_err(writing(&path))?);
        Ok(Self { folder: Some(folder.to_owned()), trace })
    }

    /// A sink that adds events to the trace.
    pub fn sink(&self) -> impl Sink + use<> {
        self.trace.sink()
    }

    /// Where the guest kernel's messages belong.
    pub fn console_log(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.join("console.log"))
    }

    /// Brings the files up to date. A reader never finds the counters half written.
    pub fn save(&self, simulation: &Simulation<impl Host>) -> Result<(), WriteError> {
        let flushed = self.trace.flush();
        // A reader of standard error that has gone away is no failure of the twin.
        let Some(folder) = &self.folder else { return Ok(()) };
        let (draft, path) = (folder.join(format!(".{COUNTERS}")), folder.join(COUNTERS));
        serde_json::to_string_pretty(&CountersFile::of(simulation))
            .map_err(io::Error::from)
            .and_then(|json| fs::write(&draft, json + "\n"))
            .and_then(|()| fs::rename(&draft, &path))
            .map_err(writing(&path))?;
        flushed.map_err(writing(&folder.join(TRACE)))
    }
}
