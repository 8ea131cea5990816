//! The twin's counters that show that a step has used the device.

use serde::Deserialize;

/// A counter of an HFI. It is displayed by its name in `counters.json`.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Counter {
    PioPackets,
    SdmaPackets,
    MadPackets,
    RxPackets,
    RxBytes,
    RxExpected,
    RxRsmSteered,
    Freezes,
}

#[derive(Deserialize)]
struct Counters {
    pio_packets: u64,
    sdma_packets: u64,
    mad_packets: u64,
    rx_packets: u64,
    rx_bytes: u64,
    rx_expected: u64,
    rx_rsm_steered: u64,
    freezes: u64,
}

#[derive(Deserialize)]
struct Hfi {
    counters: Counters,
}

/// The part of `hfi1-sim status --json` that is evidence.
#[derive(Default, Deserialize)]
pub(crate) struct Status {
    hfis: Vec<Hfi>,
}

impl Status {
    /// Text that is no status has no counters, and so proves nothing.
    pub(crate) fn parse(text: &str) -> Self {
        serde_json::from_str(text).unwrap_or_default()
    }

    /// How far a counter of one HFI has risen since `earlier`.
    pub(crate) fn rise(&self, earlier: &Self, hfi: usize, counter: Counter) -> u64 {
        let counts = self.count(hfi, counter).zip(earlier.count(hfi, counter));
        counts.map_or(0, |(now, then)| now.saturating_sub(then))
    }

    fn count(&self, hfi: usize, counter: Counter) -> Option<u64> {
        let counters = &self.hfis.get(hfi)?.counters;
        Some(match counter {
            Counter::PioPackets => counters.pio_packets,
            Counter::SdmaPackets => counters.sdma_packets,
            Counter::MadPackets => counters.mad_packets,
            Counter::RxPackets => counters.rx_packets,
            Counter::RxBytes => counters.rx_bytes,
            Counter::RxExpected => counters.rx_expected,
            Counter::RxRsmSteered => counters.rx_rsm_steered,
            Counter::Freezes => counters.freezes,
        })
    }
}
