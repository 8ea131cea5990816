//! DMA reads and writes of the host's memory, and their failures.

use hfi1_csr::{BusAddr, Location};
use hfi1_fault::{Direction, Effect, Kind};
use hfi1_trace::{DmaDirection, DmaFailure, Event, Mistake};

use crate::{Bus, Unreachable};

impl Bus<'_> {
    /// Completes a DMA read of memory that `register` leads to.
    #[inline]
    pub fn dma_read(
        &mut self,
        register: Location,
        address: BusAddr,
        into: &mut [u8],
    ) -> Result<(), Unreachable> {
        let outcome = self.may_dma(Direction::Read, register).and_then(|()| {
            self.host.read(self.hfi, address, into).map_err(|Unreachable| DmaFailure::Unmapped)
        });
        outcome.map_err(|cause| self.dma_fault(register, DmaDirection::Read, address, into.len(), cause))
    }

    /// Completes a DMA write to memory that `register` leads to. Writes are posted, so the unit never learns of a
    /// failure.
    #[inline]
    pub fn dma_write(&mut self, register: Location, address: BusAddr, data: &[u8]) {
        let outcome = self.may_dma(Direction::Write, register).and_then(|()| {
            self.host.write(self.hfi, address, data).map_err(|Unreachable| DmaFailure::Unmapped)
        });
        if let Err(cause) = outcome {
            self.dma_fault(register, DmaDirection::Write, address, data.len(), cause);
        }
    }

    /// Tells the host of a payload's DMA that has been started.
    #[inline]
    pub fn prefetch(&mut self, address: BusAddr, bytes: usize) {
        // A header is in the host's caches already, and the call would cost more than the copy.
        const LEAST_BYTES: usize = 1024;
        if bytes >= LEAST_BYTES {
            self.host.prefetch(self.hfi, address, bytes);
        }
    }

    /// Reads host memory for the checker. The read takes no time, and its failure is not a DMA fault.
    #[inline]
    pub fn peek(&mut self, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        if self.state.bus_master { self.host.peek(self.hfi, address, into) } else { Err(Unreachable) }
    }

    #[inline]
    fn may_dma(&mut self, direction: Direction, register: Location) -> Result<(), DmaFailure> {
        if !self.state.bus_master {
            return Err(DmaFailure::NoBusMaster);
        }
        let target = std::fmt::from_fn(move |f| write!(f, "a DMA for {register}"));
        let firing = self.try_fire(
            Kind::DmaFail,
            move |fault, _| fault.effect == Effect::DmaFail { direction },
            target,
        );
        firing.map_or(Ok(()), |_| Err(DmaFailure::Injected))
    }

    #[cold]
    fn dma_fault(
        &mut self,
        register: Location,
        direction: DmaDirection,
        address: BusAddr,
        bytes: usize,
        cause: DmaFailure,
    ) -> Unreachable {
        self.state.dma_failed |= self.state.bus_master;
        self.counters.dma_faults += 1;
        self.trace(Event::DmaFault(direction, address, bytes, cause));
        if cause != DmaFailure::Injected {
            self.mistake(Mistake::Dma(register, direction, address, cause));
        }
        Unreachable
    }
}
