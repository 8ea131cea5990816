//! Host memory that an HFI can reach.

use hfi1_csr::{BusAddr, HfiId, Instance};

use crate::{Backend, Driver, Error, MEMORY_BASE};

/// A range of one HFI's DMA memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub(crate) hfi: HfiId,
    pub(crate) address: BusAddr,
    pub(crate) bytes: usize,
}

impl Buffer {
    /// The HFI that can reach the buffer.
    pub fn hfi(self) -> HfiId {
        self.hfi
    }

    /// The buffer's bus address.
    pub fn address(self) -> BusAddr {
        self.address
    }

    /// The buffer's length.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The `bytes` from `offset` on, clipped to the buffer.
    #[must_use]
    #[inline]
    pub fn slice(self, offset: usize, bytes: usize) -> Self {
        let offset = offset.min(self.bytes);
        Self { address: self.address + offset, bytes: bytes.min(self.bytes - offset), ..self }
    }

    /// Copies the start of the buffer to `into`. Returns the part of `into` that was filled.
    #[inline]
    pub fn load<'a>(self, driver: &Driver<impl Backend>, into: &'a mut [u8]) -> &'a [u8] {
        let bytes = into.len().min(self.bytes);
        driver.backend.load(self.hfi, self.address, &mut into[..bytes]);
        &into[..bytes]
    }

    /// A copy of the whole buffer.
    pub fn to_vec(self, driver: &Driver<impl Backend>) -> Vec<u8> {
        let mut bytes = vec![0; self.bytes];
        self.load(driver, &mut bytes);
        bytes
    }

    /// Overwrites the start of the buffer with as much of `data` as fits.
    #[inline]
    pub fn store(self, driver: &mut Driver<impl Backend>, data: &[u8]) {
        driver.backend.store(self.hfi, self.address, &data[..data.len().min(self.bytes)]);
    }

    #[inline]
    pub(crate) fn word(self, driver: &Driver<impl Backend>, offset: usize) -> u64 {
        let mut word = [0; 8];
        driver.backend.load(self.hfi, self.address + offset, &mut word);
        u64::from_le_bytes(word)
    }

    pub(crate) fn zero(self, driver: &mut Driver<impl Backend>) {
        for offset in (0..self.bytes).step_by(PAGE_BYTES) {
            self.slice(offset, PAGE_BYTES).store(driver, &[0; PAGE_BYTES]);
        }
    }
}

pub(crate) const PAGE_BYTES: usize = 4096;

impl<B: Backend> Driver<B> {
    /// Allocates zeroed, page-aligned DMA memory. It is never freed.
    pub fn allocate(&mut self, hfi: HfiId, bytes: usize) -> Result<Buffer, Error> {
        let start = self.allocated[hfi.index()].next_multiple_of(PAGE_BYTES);
        let end = start.saturating_add(bytes);
        self.backend.grow_memory(hfi, end)?;
        self.allocated[hfi.index()] = end;
        Ok(Buffer { hfi, address: MEMORY_BASE + start, bytes })
    }
}
