//! All the files that one run writes.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hfi1_report::{OutFolder, OutputError, OutputFile, OutputKind};

use crate::failure::Failure;

/// Claimed outputs. The earlier ones stay as they are until [`Self::start`].
#[derive(Clone)]
pub(crate) struct Outputs {
    started: Arc<AtomicBool>,
    pub(crate) recording: Option<OutputFile>,
    pub(crate) junit: Option<OutputFile>,
    /// Dropped last, so that a folder which was made in vain is empty by then.
    pub(crate) folder: Option<OutFolder>,
}

/// Where the JUnit report goes.
#[derive(Clone, Copy)]
pub(crate) enum JunitPlace<'a> {
    Nowhere,
    InFolder,
    At(&'a Path),
}

impl Outputs {
    pub(crate) fn claim(
        folder: Option<&Path>,
        recording: Option<&Path>,
        junit: JunitPlace,
    ) -> Result<Self, Failure> {
        // The folder comes first, because the files may be in it.
        let folder = folder.map(OutFolder::claim).transpose().map_err(Failure::input)?;
        let recording = recording.map(|path| OutputFile::claim(path, OutputKind::Recording));
        let recording = recording.transpose().map_err(Failure::input)?;
        let junit = match junit {
            JunitPlace::Nowhere => None,
            JunitPlace::InFolder => folder.as_ref().map(|folder| folder.claim_file("junit.xml")),
            JunitPlace::At(path) => Some(OutputFile::claim_with_folder(path, OutputKind::Junit)),
        };
        Ok(Self {
            started: Arc::default(),
            junit: junit.transpose().map_err(Failure::input)?,
            folder,
            recording,
        })
    }

    pub(crate) fn has_started(&self) -> bool {
        self.started.load(Ordering::Relaxed)
    }

    /// Replaces the earlier outputs. A later call only tries again what has failed.
    pub(crate) fn start(&self) -> Result<(), Failure> {
        self.started.store(true, Ordering::Relaxed);
        let start = || -> Result<(), OutputError> {
            self.folder.iter().try_for_each(OutFolder::start)?;
            self.recording.iter().chain(&self.junit).try_for_each(OutputFile::start)
        };
        start().map_err(Failure::twin)
    }
}
