//! The vfio-user sockets of a twin whose guests this process starts.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::error::Error;

/// Paths for sockets, in a folder that only this user may enter and that goes when this is dropped.
pub struct PrivateSockets {
    /// A path for each HFI.
    pub paths: Vec<PathBuf>,
    _folder: TempDir,
}

impl PrivateSockets {
    /// Makes the folder under `TMPDIR`.
    pub fn new(hfis: usize) -> Result<Self, Error> {
        let owner_only = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("hfi1-sim.").permissions(owner_only).tempdir();
        let folder = folder.map_err(Error::SocketFolder)?;
        Ok(Self {
            paths: (0..hfis).map(|hfi| folder.path().join(format!("{hfi}.sock"))).collect(),
            _folder: folder,
        })
    }
}
