//! What the hosts' software costs. Under QEMU the guest pays its own costs, so only predictions use these.

use hfi1_time::{Rate, Span, settings};

use crate::Benchmark;

settings! {
    /// The two published tables come from unlike hosts, so the costs that they reveal are given for each.
    #[derive(Clone, Copy)]
    pub(crate) struct HostCosts {
        ["host"]
        /// PSM2 builds a packet's header and finds room for it in the PIO ring.
        packet_send: Span = "packet_send" 30 Nanos in 1..=100_000, Assumed;
        /// PSM2 reads a new entry of its header queue and checks its sequence.
        packet_receive: Span = "packet_receive" 60 Nanos in 1..=100_000, Assumed;
        /// The system call that hands a buffer to an SDMA engine, with its pages already pinned.
        sdma_request: Span = "sdma_request" 1800 Nanos in 0..=100_000, Fitted;
        /// The driver builds one packet's header and descriptors.
        sdma_packet: Span = "sdma_packet" 150 Nanos in 0..=100_000, Assumed;
        /// The receiver gives a window of a rendezvous its TID buffers and its flow.
        tid_window: Span = "tid_window" 3900 Nanos in 0..=100_000, Fitted;

        ["host.latency"]
        /// An MPI send on the hosts of the ping-pong table, down to PSM2's first packet.
        latency_send: Span = "send" 200 Nanos in 0..=100_000, Fitted;
        /// What a blocking send adds for a message of several packets, which alone needs a request.
        latency_long_send: Span = "long_send" 350 Nanos in 0..=100_000, Fitted;
        /// Matching a message and completing its receive, on those hosts.
        latency_receive: Span = "receive" 130 Nanos in 0..=100_000, Fitted;
        /// The latency hosts' stores to one 64-byte PIO block.
        latency_pio_block: Span = "pio_block" 10.8 Nanos in 0..=1000, Fitted;
        /// The latency hosts' copy out of an eager buffer.
        latency_copy: Rate = "copy" 250 Gigabits in 1..=10_000, Assumed;

        ["host.bandwidth"]
        /// An MPI send on the Xeon E5-2695 v4 of the bandwidth table, down to PSM2's first packet.
        bandwidth_send: Span = "send" 230 Nanos in 0..=100_000, Fitted;
        /// Matching a message and completing its receive, on that host.
        bandwidth_receive: Span = "receive" 130 Nanos in 0..=100_000, Assumed;
        /// The bandwidth host's stores to one 64-byte PIO block, which go about as fast as PCIe takes them.
        bandwidth_pio_block: Span = "pio_block" 5.6 Nanos in 0..=1000, Fitted;
        /// The bandwidth host's copy out of an eager buffer.
        bandwidth_copy: Rate = "copy" 110 Gigabits in 1..=10_000, Fitted;
    }
}

/// The costs that differ between the hosts of the two tables.
#[derive(Clone, Copy)]
pub(crate) struct Processor {
    pub(crate) send: Span,
    pub(crate) receive: Span,
    pub(crate) pio_block: Span,
    pub(crate) copy: Rate,
}

impl HostCosts {
    pub(crate) fn processor(&self, benchmark: Benchmark) -> Processor {
        match benchmark {
            Benchmark::Latency => Processor {
                send: self.latency_send,
                receive: self.latency_receive,
                pio_block: self.latency_pio_block,
                copy: self.latency_copy,
            },
            Benchmark::Bandwidth => Processor {
                send: self.bandwidth_send,
                receive: self.bandwidth_receive,
                pio_block: self.bandwidth_pio_block,
                copy: self.bandwidth_copy,
            },
        }
    }
}
