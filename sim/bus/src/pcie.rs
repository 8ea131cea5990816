//! How long things take on the host bus, where all the units of a chip queue behind each other.

use crate::{Bus, Span, Time, Timing};

/// One direction of the PCIe link.
#[derive(Debug, Default)]
pub(crate) struct Lane {
    free_at: Time,
}

impl Lane {
    /// Books a transfer behind those before it. Gives the time at which its last byte has crossed.
    #[inline]
    fn book(&mut self, now: Time, timing: &Timing, bytes: usize, packets: usize) -> Time {
        let busy: Span = timing.pcie_rate.time_for(bytes + packets * timing.pcie_packet_overhead);
        self.free_at = self.free_at.max(now) + busy;
        self.free_at
    }
}

impl Bus<'_> {
    #[inline]
    fn pcie_packets(&self, bytes: usize) -> usize {
        if bytes <= self.timing.pcie_max_payload { 1 } else { bytes.div_ceil(self.timing.pcie_max_payload) }
    }

    /// Starts a DMA read. Gives the time at which to complete it with [`Self::dma_read`].
    #[inline]
    pub fn start_read(&mut self, bytes: usize) -> Time {
        let (now, packets) = (self.now(), self.pcie_packets(bytes));
        self.wiring.to_host.book(now, self.timing, 0, 1);
        self.wiring.to_device.book(now, self.timing, bytes, packets) + self.timing.dma_read_latency
    }

    /// Starts a DMA write. Gives the time at which to complete it with [`Self::dma_write`].
    #[inline]
    pub fn start_write(&mut self, bytes: usize) -> Time {
        let (now, packets) = (self.now(), self.pcie_packets(bytes));
        self.wiring.to_host.book(now, self.timing, bytes, packets) + self.timing.dma_write_latency
    }

    /// Books a write-combined store by a CPU. Gives the time at which the chip can act on it.
    #[inline]
    pub fn book_store(&mut self, bytes: usize) -> Time {
        let now = self.now();
        self.wiring.to_device.book(now, self.timing, bytes, 1) + self.timing.pio_latency
    }
}
