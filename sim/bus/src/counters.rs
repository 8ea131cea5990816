//! The twin's own counters, which software can neither see nor clear.

use serde::{Deserialize, Serialize};

/// What one HFI has done since the simulation began. Management packets count only where it says so.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counters {
    /// Packets sent by PIO.
    pub pio_packets: u64,
    /// Packets sent by SDMA.
    pub sdma_packets: u64,
    /// Bytes sent by PIO and SDMA.
    pub tx_bytes: u64,
    /// Packets that were refused or discarded before they left.
    pub tx_dropped: u64,
    /// Packets delivered to a receive context.
    pub rx_packets: u64,
    /// Bytes delivered to receive contexts.
    pub rx_bytes: u64,
    /// Delivered packets that were expected (TID) packets.
    pub rx_expected: u64,
    /// Delivered packets whose context an RSM rule chose.
    pub rx_rsm_steered: u64,
    /// Delivered packets whose header was suppressed.
    pub rx_suppressed: u64,
    /// Delivered packets that were posted with an error flag.
    pub rx_errors: u64,
    /// Times that a full receive context held up the port.
    pub rx_held: u64,
    /// Packets that arrived and were dropped.
    pub rx_dropped: u64,
    /// Management packets sent or delivered.
    pub mad_packets: u64,
    /// Management packets dropped, in either direction.
    pub mad_dropped: u64,
    /// Credit words written.
    pub credit_returns: u64,
    /// SDMA descriptors retired.
    pub sdma_descriptors: u64,
    /// MSI-X messages sent.
    pub interrupts: u64,
    /// Freezes, asked for by software or caused by a fatal error.
    pub freezes: u64,
    /// Wrap-arounds of the PIO rings.
    pub pio_ring_wraps: u64,
    /// Wrap-arounds of the 11-bit counters in the credit words.
    pub credit_counter_wraps: u64,
    /// Wrap-arounds of the SDMA descriptor rings.
    pub sdma_ring_wraps: u64,
    /// Wrap-arounds of the header queues.
    pub header_queue_wraps: u64,
    /// Wrap-arounds of the eager rings.
    pub eager_ring_wraps: u64,
    /// DMAs that failed.
    pub dma_faults: u64,
    /// Wrong uses of the chip by software, which the checker found.
    pub driver_mistakes: u64,
    /// Uses of something that the twin does not model.
    pub not_modelled: u64,
}
