//! How long a packet takes between two chips, and what the time scale adds.
//!
//! The host bus also carries management packets, and cannot tell them from data. So it keeps its speed, and the
//! ports add the delay that a slower bus would have caused.

use hfi1_time::{Span, Timing};
use hfi1_wire::{FLIT_BYTES, Packet};

use crate::pcie::bus_time;

/// The times of one packet's journey.
#[derive(Clone, Copy)]
pub struct Passage<'a> {
    timing: &'a Timing,
    bytes: usize,
    scale: u64,
}

impl<'a> Passage<'a> {
    /// The journey of `packet`.
    #[inline]
    pub fn of(packet: &Packet, timing: &'a Timing) -> Self {
        let scale = match timing.time_scale.get() {
            scale @ 2.. if !packet.is_management() => scale.into(),
            _ => 1,
        };
        Self { timing, bytes: packet.flits() * FLIT_BYTES, scale }
    }

    /// How long it occupies a link, if so many clocks of silence follow it.
    #[inline]
    pub fn on_wire(self, silent_clocks: u64) -> Span {
        (self.timing.link_rate.time_for(self.bytes) + self.timing.core_clock * silent_clocks) * self.scale
    }

    /// How much later than at full speed a PIO sender gets its blocks back.
    #[inline]
    pub fn credit_lag(self) -> Span {
        (self.timing.pio_latency + self.timing.dma_write_latency) * (self.scale - 1)
    }

    /// From its first flit reaching a port to the start of its DMA.
    ///
    /// Assumed: the DMA starts while the packet is still arriving, since a bad CRC is reported with a payload that
    /// has been written. It starts so late that it never runs dry, and its last PCIe packet follows the last flit.
    #[inline]
    pub fn until_dma(self) -> Span {
        let timing = self.timing;
        let overlap = match self.bytes.saturating_sub(timing.pcie_max_payload) {
            0 => Span::ZERO,
            early_bytes => bus_time(timing, early_bytes),
        };
        let flight = timing.pio_latency + timing.cable_latency + timing.dma_write_latency;
        self.on_wire(0).saturating_sub(overlap)
            + timing.receive_pipeline * self.scale
            + flight * (self.scale - 1)
    }
}
