//! The files that hold a client's memory.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::Ordering;

use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};
use vm_memory::mmap::MmapRegionError;
use vm_memory::{Bytes, FileOffset, MmapRegion, VolatileMemory, VolatileSlice};

use super::guard;
use crate::codec::AccessMode;
use crate::refusal::Refusal;

/// Recognises a file behind a new descriptor. Behind an IOMMU, every page comes with one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FileId {
    pub(super) device: u64,
    pub(super) inode: u64,
}

/// A memory file as it arrives from the client.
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

/// A file that DMA reaches, in the way that the client asked for.
pub(super) struct Backing {
    pub(super) id: FileId,
    writable: bool,
    reach: Reach,
}

enum Reach {
    /// The whole file. It is `lost` once the file has shrunk, and the region no longer shows it.
    Mapped {
        region: MmapRegion,
        lost: bool,
    },
    FileIo(File),
}

impl Backing {
    /// Opens `source`, for writing whenever the file allows that, so that one backing serves all later ranges.
    pub(super) fn new(source: MemoryFile, mode: AccessMode, must_write: bool) -> Result<Self, Refusal> {
        let id = source.id;
        let (reach, writable) = match mode {
            AccessMode::Mmap => map_whole(source, must_write)?,
            AccessMode::FileIo => open_for_io(source.file, must_write)?,
        };
        Ok(Self { id, writable, reach })
    }

    /// Whether a range that ends at `end` in its file needs no backing of its own.
    pub(super) fn serves(&self, end: u64, mode: AccessMode, must_write: bool) -> bool {
        let reaches = match &self.reach {
            Reach::Mapped { region, lost } => {
                mode == AccessMode::Mmap && end <= region.size() as u64 && !lost
            }
            Reach::FileIo(_) => mode == AccessMode::FileIo,
        };
        reaches && (self.writable || !must_write)
    }

    /// Reads from the file. Returns false if it no longer reaches so far.
    #[inline]
    pub(super) fn read(&mut self, offset: u64, into: &mut [u8]) -> bool {
        match &mut self.reach {
            Reach::Mapped { region, lost } => touch(region, lost, offset, into.len(), |memory| {
                memory.copy_to(into);
            }),
            Reach::FileIo(file) => file.read_exact_at(into, offset).is_ok(),
        }
    }

    /// Writes to the file. Returns false if it did not take the bytes.
    #[inline]
    pub(super) fn write(&mut self, offset: u64, data: &[u8]) -> bool {
        match &mut self.reach {
            Reach::Mapped { region, lost } => {
                touch(region, lost, offset, data.len(), |memory| store(memory, data))
            }
            Reach::FileIo(file) => file.write_all_at(data, offset).is_ok(),
        }
    }
}

/// Maps the whole file. Also returns whether the mapping is writable.
fn map_whole(source: MemoryFile, must_write: bool) -> Result<(Reach, bool), Refusal> {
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
    Ok((Reach::Mapped { region, lost: false }, writable))
}

/// Prepares the file for reads and writes without a mapping. Also returns whether it is writable.
fn open_for_io(file: File, must_write: bool) -> Result<(Reach, bool), Refusal> {
    let flags = rustix::fs::fcntl_getfl(&file).map_err(Refusal::Unmappable)?;
    let readable = !flags.intersects(OFlags::WRONLY | OFlags::PATH);
    // With O_APPEND, Linux ignores the offset of a write.
    let writable = flags.contains(OFlags::RDWR) && !flags.contains(OFlags::APPEND);
    if !readable || must_write && !writable {
        return Err(Refusal::Unmappable(Errno::ACCESS));
    }
    Ok((Reach::FileIo(file), writable))
}

/// Gives `copy` a piece of `region`. Returns false if the file no longer reaches so far.
#[inline]
fn touch(
    region: &MmapRegion,
    lost: &mut bool,
    offset: u64,
    bytes: usize,
    copy: impl FnOnce(VolatileSlice),
) -> bool {
    let Ok(memory) = region.get_slice(offset as usize, bytes) else { return false };
    *lost = *lost || !guard::touching(region, || copy(memory));
    !*lost
}

/// A CPU that sees an aligned word sees all of it, and all that was written before it.
#[inline]
fn store(memory: VolatileSlice, data: &[u8]) {
    let as_word = |word| memory.store(u64::from_ne_bytes(word), 0, Ordering::Release).is_ok();
    if !data.try_into().is_ok_and(as_word) {
        memory.copy_from(data);
    }
}

fn unmappable(error: &io::Error) -> Refusal {
    Refusal::Unmappable(Errno::from_io_error(error).unwrap_or(Errno::IO))
}
