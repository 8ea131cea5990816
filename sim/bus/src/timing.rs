//! Every delay and rate of the model.

use hfi1_wire::{FLIT_BYTES, Packet};

use crate::{Rate, Span};

/// The timing profile. The core clock, the rates and the switch hop are published; the rest is assumed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// One tick of the 805 MHz core clock.
    pub core_clock: Span,

    /// PCIe 3.0 x16 after its line code, each way.
    pub pcie_rate: Rate,
    /// The most data in one PCIe packet.
    pub pcie_max_payload: usize,
    /// The framing, header and CRC of one PCIe packet.
    pub pcie_packet_overhead: usize,
    /// From a DMA read's request to its first data.
    pub dma_read_latency: Span,
    /// From a DMA write leaving the chip to a CPU seeing it.
    pub dma_write_latency: Span,
    /// From a packet's last PIO store to its being ready to leave.
    pub pio_latency: Span,

    /// The link after its line code and CRCs, each way.
    pub link_rate: Rate,
    /// From one end of a cable to the other, SerDes included.
    pub cable_latency: Span,
    /// From a packet's first flit entering the switch to its leaving.
    pub switch_hop: Span,
    /// From a packet's last flit arriving to its DMA starting.
    pub receive_pipeline: Span,

    /// The check of a firmware signature.
    pub signature_check: Span,
    /// From releasing the 8051's reset to its being ready.
    pub firmware_start: Span,
    /// One command to the 8051.
    pub firmware_command: Span,
    /// Polling on a card, where it was seen to take this long.
    pub polling: Span,
    /// Polling once the host has started an SDMA engine. That ends a probe, so nothing is gained by waiting on.
    pub short_polling: Span,
    /// From both ends accepting each other to the link being up.
    pub link_configuration: Span,

    /// The built-in manager's pause after a link comes up, and before it asks a port again.
    pub manager_pause: Span,
    /// How long the built-in manager waits for an answer before it repeats a request.
    pub manager_timeout: Span,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            core_clock: Span::picos(1242),
            pcie_rate: Rate::megabits(126_031),
            pcie_max_payload: 256,
            pcie_packet_overhead: 24,
            dma_read_latency: Span::nanos(600),
            dma_write_latency: Span::nanos(250),
            pio_latency: Span::nanos(300),
            link_rate: Rate::megabits(100_000),
            cable_latency: Span::nanos(60),
            switch_hop: Span::nanos(105),
            receive_pipeline: Span::nanos(80),
            signature_check: Span::micros(20),
            firmware_start: Span::millis(1),
            firmware_command: Span::micros(10),
            polling: Span::millis(4700),
            short_polling: Span::millis(200),
            link_configuration: Span::millis(5),
            manager_pause: Span::millis(20),
            manager_timeout: Span::millis(500),
        }
    }
}

impl Timing {
    /// How long `packet` occupies a link.
    #[inline]
    pub fn wire_time(&self, packet: &Packet) -> Span {
        self.link_rate.time_for(packet.flits() * FLIT_BYTES)
    }
}
