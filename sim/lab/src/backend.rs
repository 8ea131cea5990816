//! What the driver needs of the machine that it runs on.

use hfi1_csr::{BusAddr, HfiId, Vector};
use hfi1_time::Time;

use crate::{Error, Firmware};

/// Where each HFI's DMA memory starts. It lies above 4 GiB, clear of the addresses that an IOMMU reserves.
pub const MEMORY_BASE: BusAddr = BusAddr(1 << 32);

/// The MSI-X vectors that a back end listens to.
pub const VECTORS: usize = 64;

/// Some HFIs, fresh from a reset, with memory, interrupts and a clock.
///
/// As on PCI, an access cannot fail: a lost device reads all ones, and [`Self::check`] tells why.
pub trait Backend {
    /// The number of HFIs.
    fn hfi_count(&self) -> usize;

    /// Reads the register at `offset` of BAR 0.
    fn read_bar(&mut self, hfi: HfiId, offset: u64) -> u64;

    /// Writes a register, or up to one block of a send buffer.
    fn write_bar(&mut self, hfi: HfiId, offset: u64, data: &[u8]);

    /// Writes `values` to the registers from `offset` on. A back end with a slow round trip can do that in one step.
    fn write_registers(&mut self, hfi: HfiId, offset: u64, values: &[u64]) {
        for (value, offset) in values.iter().zip((offset..).step_by(8)) {
            self.write_bar(hfi, offset, &value.to_le_bytes());
        }
    }

    /// Reads the configuration space.
    fn read_config(&mut self, hfi: HfiId, offset: u64, into: &mut [u8]);

    /// Writes the configuration space.
    fn write_config(&mut self, hfi: HfiId, offset: u64, data: &[u8]);

    /// Resets the function.
    fn reset(&mut self, hfi: HfiId);

    /// Grows the DMA memory at [`MEMORY_BASE`] to at least `bytes`. New memory is zeroed.
    fn grow_memory(&mut self, hfi: HfiId, bytes: usize) -> Result<(), Error>;

    /// Reads memory that has been grown.
    fn load(&self, hfi: HfiId, address: BusAddr, into: &mut [u8]);

    /// Writes memory that has been grown.
    fn store(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]);

    /// The number of MSI-X messages that have arrived on `vector`.
    fn messages(&mut self, hfi: HfiId, vector: Vector) -> u64;

    /// The current time.
    fn time(&self) -> Time;

    /// Lets time pass until something may have changed, and to `limit` at most. Tells whether `limit` is still ahead
    /// or has more to bring.
    fn pause(&mut self, limit: Time) -> bool;

    /// Lets time pass until `limit`.
    #[inline]
    fn sleep_until(&mut self, limit: Time) {
        while self.pause(limit) {}
    }

    /// The firmware images to load. By default they are blank, which only the twin accepts.
    fn firmware(&self) -> Result<Firmware, Error> {
        Ok(Firmware::blank())
    }

    /// Fails if an earlier access did not reach its device.
    fn check(&self) -> Result<(), Error> {
        Ok(())
    }
}
