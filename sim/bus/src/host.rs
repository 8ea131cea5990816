//! The computer that the HFIs are plugged into.

use hfi1_csr::{BusAddr, HfiId, Vector};

/// A DMA found no memory, or lacked the right to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreachable;

/// Memory and an interrupt controller for each HFI.
///
/// The model calls these at the moment when a transfer completes, in the order in which a CPU must see them.
pub trait Host {
    /// Fills `into` from `address` on.
    fn read(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable>;

    /// Stores `data` from `address` on. Software polls words, so eight aligned bytes must change at once.
    fn write(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable>;

    /// Takes an MSI-X message. The table and its masks are the host's to emulate.
    fn interrupt(&mut self, hfi: HfiId, vector: Vector);
}
