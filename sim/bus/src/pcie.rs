//! The timing of PCIe transfers, for which all the units of a chip queue behind each other.

use hfi1_csr::Instance;
use hfi1_time::{Span, Time, Timing};

use crate::Bus;
use crate::random::Random;

/// One direction of the PCIe link.
#[derive(Debug, Default)]
pub(crate) struct Channel {
    free_at: Time,
}

impl Channel {
    /// Queues a transfer behind those before it. Gives the time at which its last byte has crossed.
    #[inline]
    fn reserve(&mut self, now: Time, timing: &Timing, bytes: usize) -> Time {
        self.free_at = self.free_at.max(now) + timing.pcie_time(bytes);
        self.free_at
    }
}

impl Bus<'_> {
    /// Starts a DMA read. Gives the time at which to complete it with [`Self::dma_read`].
    #[inline]
    pub fn start_read(&mut self, bytes: usize) -> Time {
        let now = self.now();
        self.state.to_host.reserve(now, self.timing, 0);
        self.state.to_device.reserve(now, self.timing, bytes) + self.timing.dma_read_latency + self.jitter()
    }

    /// Starts a DMA write. Gives the time at which to complete it with [`Self::dma_write`].
    #[inline(always)]
    pub fn start_write(&mut self, bytes: usize) -> Time {
        let now = self.now();
        self.state.to_host.reserve(now, self.timing, bytes) + self.timing.dma_write_latency + self.jitter()
    }

    /// Starts a write-combined store by a CPU. Gives the time at which the chip can act on it.
    #[inline]
    pub fn start_store(&mut self, bytes: usize) -> Time {
        let now = self.now();
        self.state.to_device.reserve(now, self.timing, bytes) + self.timing.pio_latency
    }

    #[inline]
    fn jitter(&mut self) -> Span {
        if self.timing.dma_jitter == Span::ZERO {
            return Span::ZERO;
        }
        let seed = self.timing.seed ^ (self.hfi.index() as u64).rotate_right(8);
        let rng = self.state.rng.get_or_insert_with(|| Random::new(seed));
        Span::picos(rng.up_to(self.timing.dma_jitter.as_picos()))
    }
}
