//! All the files that one run writes.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{OutFolder, OutputError, OutputFile, OutputKind};

/// Claimed outputs. The earlier ones stay as they are until [`Self::start`]. Clones share them.
#[derive(Clone)]
pub struct Outputs {
    started: Arc<AtomicBool>,
    /// The file of `--record`.
    pub recording: Option<OutputFile>,
    /// The JUnit report.
    pub junit: Option<OutputFile>,
    /// The folder of `--out`. It is dropped last, so that one which was made in vain is empty by then.
    pub folder: Option<OutFolder>,
}

/// Where the JUnit report goes.
#[derive(Clone, Debug)]
pub enum JunitPlace {
    /// There is no report.
    Nowhere,
    /// To `junit.xml` under `--out`, if that is given.
    InFolder,
    /// To the file of `--junit`.
    At(PathBuf),
}

impl Outputs {
    /// Claims each output that is named.
    pub fn claim(
        folder: Option<&Path>,
        recording: Option<&Path>,
        junit: &JunitPlace,
    ) -> Result<Self, OutputError> {
        // The folder comes first, because the files may be in it.
        let folder = folder.map(OutFolder::claim).transpose()?;
        let recording = recording.map(|path| OutputFile::claim(path, OutputKind::Recording)).transpose()?;
        let junit = match junit {
            JunitPlace::Nowhere => None,
            JunitPlace::InFolder => folder.as_ref().map(|folder| folder.claim_file("junit.xml")),
            JunitPlace::At(path) => Some(OutputFile::claim_with_folder(path, OutputKind::Junit)),
        };
        Ok(Self { started: Arc::default(), junit: junit.transpose()?, recording, folder })
    }

    /// Whether [`Self::start`] has been called.
    pub fn has_started(&self) -> bool {
        self.started.load(Ordering::Relaxed)
    }

    /// Replaces the earlier outputs. A later call only tries again what has failed.
    pub fn start(&self) -> Result<(), OutputError> {
        self.started.store(true, Ordering::Relaxed);
        self.folder.iter().try_for_each(OutFolder::start)?;
        self.recording.iter().chain(&self.junit).try_for_each(OutputFile::start)
    }
}
