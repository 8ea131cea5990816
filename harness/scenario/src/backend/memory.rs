//! The memory that is shared with one function.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::atomic::{Ordering, fence};

use hfi1_lab::MEMORY_BASE;
use hfi1_model::BusAddr;
use rustix::fs::{MemfdFlags, memfd_create};
use vm_memory::{Bytes, FileOffset, GuestAddress, GuestMemoryMmap};

/// The size of one function's DMA memory. Pages are allocated only when used.
pub(super) const MEMORY_BYTES: usize = 1 << 30;

pub(super) struct Memory {
    file: File,
    pub(super) mapping: GuestMemoryMmap,
}

impl Memory {
    pub(super) fn new() -> io::Result<Self> {
        let file = File::from(memfd_create("hfi1-dma", MemfdFlags::CLOEXEC)?);
        file.set_len(MEMORY_BYTES as u64)?;
        let region = (GuestAddress(MEMORY_BASE.0), MEMORY_BYTES, Some(FileOffset::new(file.try_clone()?, 0)));
        let mapping = GuestMemoryMmap::from_ranges_with_files([region]).map_err(io::Error::other)?;
        Ok(Self { file, mapping })
    }

    pub(super) fn descriptor(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    /// An aligned word is read in one piece, and before whatever is read next.
    pub(super) fn load(&self, address: BusAddr, into: &mut [u8]) {
        if !into.is_empty() {
            self.mapping.read_slice(into, GuestAddress(address.0)).expect("buffers lie in the memory");
            fence(Ordering::Acquire);
        }
    }

    pub(super) fn store(&self, address: BusAddr, data: &[u8]) {
        if !data.is_empty() {
            self.mapping.write_slice(data, GuestAddress(address.0)).expect("buffers lie in the memory");
            fence(Ordering::Release);
        }
    }
}
