//! The results. The names are the keys of `hfi1-sim bench --json`.

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

/// What one core moves through a real card, as `docs/timing.md` cites it.
const CARD_PACKETS_PER_S: f64 = 3.2e6;

/// Medians, in wall time.
#[derive(Debug, Default, Serialize)]
pub struct Figures {
    pub(crate) small_packets_per_s: f64,
    pub(crate) bulk_gb_per_s: f64,
    pub(crate) memcpy_gb_per_s: f64,
    pub(crate) packet_ns: f64,
    pub(crate) served_packet_ns: f64,
    pub(crate) all_busy_packet_ns: f64,
    pub(crate) ten_times_packet_ns: f64,
    pub(crate) hfis_4_packet_ns: f64,
    pub(crate) hfis_48_packet_ns: f64,
    pub(crate) growth_kib: f64,
    pub(crate) mib_per_hfi: f64,
    pub(crate) posted_writes_per_s: f64,
    pub(crate) peer_posted_writes_per_s: f64,
    pub(crate) read_us: f64,
    pub(crate) peer_read_us: f64,
    pub(crate) ring_read_us: f64,
}

impl Display for Figures {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const PLAIN: &str = "one context, two HFIs";
        const PEER: &str = "the vfio_user crate's server";
        let rows = [
            (
                "8-byte messages, million/s",
                self.small_packets_per_s / 1e6,
                CARD_PACKETS_PER_S / 1e6,
                "one core on a card",
            ),
            ("1 MiB messages, GB/s", self.bulk_gb_per_s, self.memcpy_gb_per_s, "memcpy"),
            ("With the sinks of run --out, ns a packet", self.served_packet_ns, self.packet_ns, PLAIN),
            ("160 contexts and 16 engines, ns a packet", self.all_busy_packet_ns, self.packet_ns, PLAIN),
            ("10 times the packets, ns a packet", self.ten_times_packet_ns, self.packet_ns, PLAIN),
            ("4 HFIs, ns a packet", self.hfis_4_packet_ns, self.packet_ns, PLAIN),
            ("48 HFIs, ns a packet", self.hfis_48_packet_ns, self.packet_ns, PLAIN),
            (
                "Posted writes, million/s",
                self.posted_writes_per_s / 1e6,
                self.peer_posted_writes_per_s / 1e6,
                PEER,
            ),
            ("Register read, µs", self.read_us, self.peer_read_us, PEER),
            ("Register read through the ring, µs", self.ring_read_us, self.read_us, "the socket"),
        ];
        writeln!(f, "{:42}{:>8}{:>10}{:>7}  BASELINE IS", "WORK", "TWIN", "BASELINE", "RATIO")?;
        for (work, twin, baseline, what) in rows {
            writeln!(f, "{work:42}{twin:8.2}{baseline:10.2}{:7.2}  {what}", twin / baseline)?;
        }
        write!(
            f,
            "Memory: {:.1} MiB for each of 48 HFIs, with its buffers; {} KiB more after 10 times the packets",
            self.mib_per_hfi, self.growth_kib
        )
    }
}
