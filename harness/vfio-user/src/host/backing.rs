//! The files that hold a client's memory.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{SealFlags, fcntl_get_seals};
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};
use vm_memory::mmap::MmapRegionError;
use vm_memory::{FileOffset, MmapRegion, VolatileMemory, VolatileSlice};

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
    can_shrink: bool,
}

impl Backing {
    /// Maps for writing whenever the file allows it, so that one mapping serves all later ranges.
    pub(super) fn new(source: MemoryFile, must_write: bool) -> Result<Self, Refusal> {
        let can_shrink = !fcntl_get_seals(&source.file).is_ok_and(|seals| seals.contains(SealFlags::SHRINK));
        // Before the seal was seen, the file may still have shrunk.
        let bytes = source.file.metadata().map_err(|error| unmappable(&error))?.len();
        if bytes < source.bytes {
            return Err(Refusal::BeyondFile);
        }
        let bytes = usize::try_from(bytes).map_err(|_| Refusal::Unmappable(Errno::NOMEM))?;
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
        Ok(Self { id: source.id, region, writable, can_shrink })
    }

    /// Whether a range that ends at `end` in its file needs no mapping of its own.
    pub(super) fn serves(&self, end: u64, must_write: bool) -> bool {
        end <= self.region.size() as u64 && (self.writable || !must_write)
    }

    /// `None` if the file no longer reaches so far, where a touch would raise `SIGBUS`.
    #[inline]
    pub(super) fn slice(&self, offset: u64, bytes: usize) -> Option<VolatileSlice<'_>> {
        if self.can_shrink && self.present_bytes()? < offset + bytes as u64 {
            return None;
        }
        self.region.get_slice(offset as usize, bytes).ok()
    }

    fn present_bytes(&self) -> Option<u64> {
        Some(self.region.file_offset()?.file().metadata().ok()?.len())
    }
}

fn unmappable(error: &io::Error) -> Refusal {
    Refusal::Unmappable(Errno::from_io_error(error).unwrap_or(Errno::IO))
}
