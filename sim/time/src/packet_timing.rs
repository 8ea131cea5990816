//! How long a packet takes between two chips, and all that the time scale changes about that.
//!
//! The time scale slows data packets only. The host bus also carries management packets, and cannot tell them from
//! data. So it keeps its speed, and the ports add the delay that a slower bus would have caused.

use hfi1_wire::{FLIT_BYTES, Packet, Vl, Width};

use crate::{Span, Timing};

/// For the ports. Not part of the stable interface.
#[doc(hidden)]
impl Timing {
    /// Whether a time scale slows data packets.
    #[inline]
    pub fn is_scaled(&self) -> bool {
        self.time_scale.get() > 1
    }

    /// Whether packets on `vl` pass those that the time scale has slowed, so that management keeps its speed.
    #[inline]
    pub fn overtakes(&self, vl: Vl) -> bool {
        self.is_scaled() && vl == Vl::MANAGEMENT
    }

    /// How long `bytes` occupy one direction of a link of this `width`.
    #[inline]
    pub fn link_time(&self, bytes: usize, width: Width) -> Span {
        if width == Width::FULL {
            return self.link_rate.time_for(bytes);
        }
        std::hint::cold_path();
        self.link_rate.time_for(bytes * usize::from(Width::FULL.lanes()) / usize::from(width.lanes()))
    }

    /// How long `bytes` occupy one direction of the PCIe link. A request without data still takes a packet.
    #[inline]
    pub fn pcie_time(&self, bytes: usize) -> Span {
        let packets =
            if bytes <= self.pcie_max_payload { 1 } else { bytes.div_ceil(self.pcie_max_payload.max(1)) };
        self.pcie_rate.time_for(packets.saturating_mul(self.pcie_packet_overhead).saturating_add(bytes))
    }
}

/// The delays of one packet, with the time scale applied.
#[derive(Clone, Copy)]
pub struct PacketTiming<'a> {
    timing: &'a Timing,
    bytes: usize,
    scale: u64,
}

impl<'a> PacketTiming<'a> {
    /// The delays of `packet`.
    #[inline(always)]
    pub fn of(packet: &Packet, timing: &'a Timing) -> Self {
        let is_slowed = timing.is_scaled() && !packet.is_management();
        let scale = if is_slowed { timing.time_scale.get().into() } else { 1 };
        Self { timing, bytes: packet.flits() * FLIT_BYTES, scale }
    }

    /// How long the packet occupies a link of this `width`, if so many clocks of silence follow it.
    #[inline]
    pub fn on_wire(self, width: Width, silent_clocks: u64) -> Span {
        (self.timing.link_time(self.bytes, width) + self.timing.core_clock * silent_clocks) * self.scale
    }

    /// How long a switch must hold a packet from a link of this `width`, lest a full link run dry as it passes it on.
    pub fn catch_up(self, width: Width) -> Span {
        self.on_wire(width, 0).saturating_sub(self.on_wire(Width::FULL, 0))
    }

    /// How much later than at full speed a PIO sender gets its blocks back.
    #[inline]
    pub fn credit_lag(self) -> Span {
        (self.timing.pio_latency + self.timing.dma_write_latency) * (self.scale - 1)
    }

    /// The time from the packet's first flit reaching a port to the start of its DMA.
    ///
    /// Assumed: the DMA starts while the packet is still arriving, since a bad CRC is reported with a payload that
    /// has been written. It starts so late that it never runs dry, and its last PCIe packet follows the last flit.
    #[inline]
    pub fn until_dma(self, width: Width) -> Span {
        let timing = self.timing;
        let overlap = match self.bytes.saturating_sub(timing.pcie_max_payload) {
            0 => Span::ZERO,
            early_bytes => timing.pcie_time(early_bytes),
        };
        let flight = timing.pio_latency + timing.cable_latency + timing.dma_write_latency;
        self.on_wire(width, 0).saturating_sub(overlap)
            + timing.receive_pipeline * self.scale
            + flight * (self.scale - 1)
    }
}
