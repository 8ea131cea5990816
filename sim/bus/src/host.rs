//! The computer that the HFIs are plugged into.

use hfi1_csr::{BusAddr, HfiId, Vector};

/// A DMA found no memory, or lacked the right to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreachable;

/// Memory and an interrupt controller for each HFI.
///
/// The model calls these at the moment when a transfer completes, in the order in which a CPU must see them.
pub trait Host {
    /// Makes a DMA read: fills `into` from `address` on.
    fn read(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable>;

    /// Reads for the checker, which compares descriptors with what they were. A card makes no such read, so a host
    /// that logs or times DMA can leave these out. A failure only makes the checker skip its comparison.
    #[inline]
    fn peek(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        self.read(hfi, address, into)
    }

    /// Makes a DMA write of `data` at `address`. Software polls words, so eight aligned bytes must change at once.
    fn write(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable>;

    /// Hints that a DMA will soon reach these bytes, so that the host may fetch them into its caches. They need not
    /// exist, and nothing may come of this that the model or a CPU could see.
    #[inline]
    fn prefetch(&mut self, _hfi: HfiId, _address: BusAddr, _bytes: usize) {}

    /// Takes an MSI-X message. The table and its masks are the host's to emulate.
    fn interrupt(&mut self, hfi: HfiId, vector: Vector);
}
