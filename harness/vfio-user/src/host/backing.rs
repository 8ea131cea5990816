//! The files that hold a client's memory.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};
use vm_memory::mmap::MmapRegionError;
use vm_memory::{FileOffset, MmapRegion, VolatileMemory, VolatileSlice};

use super::guard;
use crate::refusal::Refusal;

/// Recognises a file behind a new descriptor. Behind an IOMMU, every page comes with one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FileId {
    pub(super) device: u64,
    pub(super) inode: u64,
}

/// A file as it arrives.
pub(super) struct MemoryFile {
    file: File,
    pub(super) id: FileId,
    pub(super) bytes: u64,
}

impl MemoryFile {
    pub(super) fn inspect(fd: OwnedFd) -> Result<Self, Refusal> {
        let file = File::from(fd);
        let found = file.metadata().map_err(|error| unmappable(&error))?;
        if !found.is_file() {
            return Err(Refusal::Unmappable(Errno::NODEV));
        }
        Ok(Self { file, id: FileId { device: found.dev(), inode: found.ino() }, bytes: found.len() })
    }
}

/// The whole of a file, mapped.
pub(super) struct Backing {
    pub(super) id: FileId,
    region: MmapRegion,
    writable: bool,
    /// The file has shrunk, and the region no longer shows it.
    lost: bool,
}

impl Backing {
    /// Maps for writing whenever the file allows it, so that one mapping serves all later ranges.
    pub(super) fn new(source: MemoryFile, must_write: bool) -> Result<Self, Refusal> {
        guard::install();
        let bytes = usize::try_from(source.bytes).map_err(|_| Refusal::Unmappable(Errno::NOMEM))?;
        let file = FileOffset::new(source.file, 0);
        let map = |protection: ProtFlags| {
            let flags = MapFlags::SHARED | MapFlags::NORESERVE;
            MmapRegion::build(Some(file.clone()), bytes, protection.bits() as i32, flags.bits() as i32)
        };
        let (region, writable) = match map(ProtFlags::READ | ProtFlags::WRITE) {
            Err(_) if !must_write => (map(ProtFlags::READ), false),
            region => (region, true),
        };
        let region = region.map_err(|error| match error {
            MmapRegionError::Mmap(error) => unmappable(&error),
            _ => Refusal::Unmappable(Errno::INVAL),
        })?;
        Ok(Self { id: source.id, region, writable, lost: false })
    }

    /// Whether a range that ends at `end` in its file needs no mapping of its own.
    pub(super) fn serves(&self, end: u64, must_write: bool) -> bool {
        end <= self.region.size() as u64 && (self.writable || !must_write) && !self.lost
    }

    /// Gives `copy` a piece of the file. Tells whether the file still reached so far.
    #[inline]
    pub(super) fn access(&mut self, offset: u64, bytes: usize, copy: impl FnOnce(VolatileSlice)) -> bool {
        let Ok(memory) = self.region.get_slice(offset as usize, bytes) else { return false };
        self.lost = self.lost || !guard::touching(&self.region, || copy(memory));
        !self.lost
    }
}

fn unmappable(error: &io::Error) -> Refusal {
    Refusal::Unmappable(Errno::from_io_error(error).unwrap_or(Errno::IO))
}
