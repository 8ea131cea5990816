//! Every delay and rate of the model.

use std::num::NonZeroU32;

use crate::{Rate, Span, settings};

settings! {
    /// The delays and rates of the chips and the fabric. `hfi1-sim timing` says how each default is known.
    #[derive(Clone, Debug, PartialEq, Eq)]
    #[non_exhaustive]
    pub struct Timing {
        ["chip"]
        /// The core clock, whose ticks time interrupt mitigation and static rates.
        core_clock: Span = "clock" 805 Megahertz in 10..=100_000, Published;
        /// From a packet's last PIO store to its being ready to leave.
        pio_latency: Span = "pio_latency" 300 Nanos in 0..=100_000, Assumed;
        /// From a flit arriving to the earliest DMA that can carry it.
        receive_pipeline: Span = "receive_pipeline" 80 Nanos in 0..=100_000, Assumed;

        ["pcie"]
        /// PCIe 3.0 x16 after its line code, each way.
        pcie_rate: Rate = "rate" 126.031 Gigabits in 1..=10_000, Published;
        /// The most data in one PCIe packet.
        pcie_max_payload: usize = "max_payload" 256 Bytes in 64..=4096, Published;
        /// The framing, header and CRC of one PCIe packet.
        pcie_packet_overhead: usize = "packet_overhead" 24 Bytes in 0..=256, Published;
        /// From a DMA read's request to its first data, be that descriptors or payload.
        dma_read_latency: Span = "read_latency" 600 Nanos in 0..=100_000, Assumed;
        /// From a DMA write leaving the chip to a CPU seeing it.
        dma_write_latency: Span = "write_latency" 250 Nanos in 0..=100_000, Assumed;
        /// Maximum random delay added to each DMA. The seed decides how much.
        dma_jitter: Span = "jitter" 0 Nanos in 0..=100_000, Assumed;

        ["link"]
        /// The link after its line code and CRCs, each way.
        link_rate: Rate = "rate" 100 Gigabits in 1..=10_000, Published;
        /// From one end of a cable to the other, SerDes included.
        cable_latency: Span = "cable_latency" 60 Nanos in 0..=100_000, Assumed;
        /// From a packet's first flit entering the switch to its leaving.
        switch_hop: Span = "switch_hop" 105 Nanos in 0..=100_000, Published;

        ["firmware"]
        /// The check of a firmware signature.
        signature_check: Span = "signature_check" 20 Micros in 1..=50_000, Assumed;
        /// From releasing the 8051's reset to its being ready.
        firmware_start: Span = "start" 1 Millis in 0.001..=1000, Assumed;
        /// One command to the 8051.
        firmware_command: Span = "command" 10 Micros in 1..=10_000, Assumed;

        ["training"]
        /// From the start of a link to its offering itself to the neighbour. A card takes about 4700.
        polling: Span = "link_polling" 200 Millis in 1..=10_000, Assumed;
        /// From both ends accepting each other to the link being up.
        link_configuration: Span = "configuration" 5 Millis in 0.001..=1000, Assumed;

        ["manager"]
        /// The built-in manager's pause after a link comes up, and before it asks a port again.
        manager_pause: Span = "pause" 20 Millis in 1..=1000, Assumed;
        /// How long the built-in manager waits for an answer before it repeats a request.
        manager_timeout: Span = "timeout" 500 Millis in 10..=10_000, Assumed;

        ["cpu"]
        /// One instruction of a guest under the virtual clock.
        cpu_instruction: Span = "instruction" 0.26 Nanos in 0.01..=100, Fitted;
        /// What the instruction `pause` takes beyond that.
        cpu_pause: Span = "pause" 10 Nanos in 0..=1000, Assumed;
        /// A guest's wait for the value of a register.
        register_read: Span = "register_read" 550 Nanos in 0..=100_000, Assumed;
        /// A guest's stores of 64 bytes to the HFI, beyond their instructions.
        block_store: Span = "pio_block" 5 Nanos in 0..=10_000, Assumed;
        /// From the chip's sending an interrupt to a guest's CPU taking it.
        interrupt_latency: Span = "interrupt" 1800 Nanos in 0..=100_000, Fitted;
    }
    others {
        /// The factor by which data packets are slowed. Nothing else is.
        time_scale: NonZeroU32 = NonZeroU32::MIN;
        /// How many times slower the hosts are than real ones. It lengthens the lifetime of a packet in a switch.
        host_slowdown: NonZeroU32 = NonZeroU32::MIN;
        /// The seed of every random choice: DMA jitter, and the firings of faults.
        seed: u64 = 1;
    }
}
