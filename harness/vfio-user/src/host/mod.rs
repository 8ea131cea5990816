//! The clients as the model sees them: memory and interrupts.

mod backing;
mod dma;
mod guard;
mod interrupts;
mod peer;
#[cfg(test)]
mod tests;

use std::os::fd::OwnedFd;

use hfi1_csr::Sparse;
use hfi1_model::{BusAddr, HfiId, Host, Unreachable, Vector};

use self::backing::MemoryFile;
use self::dma::{DmaError, DmaMap};
pub(crate) use self::interrupts::{Eventfd, Interrupts, Wire};
pub(crate) use self::peer::Peer;
use crate::client_error::{Cause, ClientErrors};
use crate::codec::Map;
use crate::refusal::Refusal;

/// For each HFI, the memory and the eventfds of its present client. An HFI without a client reaches nothing.
#[derive(Default)]
pub struct Clients {
    pub(crate) each: Sparse<HfiId, Client>,
    /// How often the chips have written to memory.
    pub(crate) dma_writes: u64,
}

/// All that is forgotten when a client leaves.
#[derive(Default)]
pub(crate) struct Client {
    pub(crate) memory: DmaMap,
    pub(crate) interrupts: Interrupts,
    pub(crate) errors: ClientErrors,
    /// Whether the client has sent its version.
    pub(crate) has_negotiated: bool,
    peer: Option<Peer>,
}

impl Client {
    pub(crate) fn new(peer: Option<Peer>) -> Self {
        Self { peer, ..Self::default() }
    }

    /// Maps memory, and notes if it is RAM that DMA will not reach. Refusing that would abort QEMU.
    pub(crate) fn map(&mut self, map: &Map, fd: Option<OwnedFd>) -> Result<(), Refusal> {
        let first = BusAddr(*map.addresses.start());
        let file = fd.map(MemoryFile::inspect).transpose()?;
        let private = match &file {
            // Firmware and video memory never have a file, but they are not at address 0.
            None => first == BusAddr(0),
            Some(file) => {
                !self.memory.knows(file.id) && self.peer.is_some_and(|peer| peer.has_private_copy(file.id))
            }
        };
        self.memory.map(map, file)?;
        if private {
            self.errors.note(Cause::NotShared(first));
        }
        Ok(())
    }

    #[cold]
    fn failed(&mut self, error: DmaError, address: BusAddr) -> Unreachable {
        match error {
            // The driver's mistake, which the model reports.
            DmaError::Forbidden => {}
            DmaError::NoFile => self.errors.note(Cause::NotShared(address)),
            DmaError::Shrunk => self.errors.note(Cause::Shrunk(address)),
        }
        Unreachable
    }
}

impl Host for Clients {
    fn read(&mut self, hfi: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        let client = &mut self.each[hfi];
        client.memory.read(address, into).map_err(|error| client.failed(error, address))
    }

    fn write(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable> {
        self.dma_writes += 1;
        let client = &mut self.each[hfi];
        client.memory.write(address, data).map_err(|error| client.failed(error, address))
    }

    fn interrupt(&mut self, hfi: HfiId, vector: Vector) {
        self.each[hfi].interrupts.raise(vector);
    }
}
