//! Traffic of full-size packets among many HFIs, sent by SDMA as fast as the fabric takes them.

mod host;
mod transit;

use hfi1_model::lab::{self, Lab};
use hfi1_model::{End, Load, Setup, Span};

use self::host::Host;
pub use self::transit::Latency;
use self::transit::Transit;
use crate::Error;

/// The hosts fill their rings and empty their queues after every so many packet times.
const PACKETS_IN_A_STEP: usize = 4;
/// With nothing arriving for so long, something is lost.
const PATIENCE: Span = Span::millis(100);

/// Who sends to whom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Each HFI sends to the next, which in a fat tree is on the next edge switch.
    Shift,
    /// All others send to the first.
    Incast,
    /// Each sends a packet to every other in turn.
    AllToAll,
}

impl Pattern {
    /// The number of HFIs that send.
    pub fn senders(self, hfis: usize) -> usize {
        if self == Self::Incast { hfis - 1 } else { hfis }
    }

    /// Enough packets for each sender that the start does not count, and that an all-to-all has whole rounds.
    pub fn usual_packets(self, hfis: usize) -> u64 {
        256_u64.next_multiple_of(if self == Self::AllToAll { hfis as u64 - 1 } else { 1 })
    }

    /// Where the packet with this `number` goes.
    fn target(self, from: usize, number: u64, hfis: usize) -> usize {
        match self {
            Self::Shift => (from + 1) % hfis,
            Self::Incast => 0,
            Self::AllToAll => (from + 1 + (number % (hfis as u64 - 1)) as usize) % hfis,
        }
    }
}

/// What a fabric has made of a pattern.
pub struct FabricPrediction {
    /// The simulation, as the traffic has left it.
    pub lab: Lab,
    /// The HFIs that have sent.
    pub senders: usize,
    /// The packets that have left an HFI.
    pub packets_sent: u64,
    /// Those that the right host has found, with the right payload.
    pub packets_received: u64,
    /// From the first packet's leaving to the last one's arriving.
    pub duration: Span,
    /// From a packet's leaving its HFI to its reaching the other host's memory.
    pub latency: Latency,
}

impl FabricPrediction {
    /// The payload of every packet.
    pub const PAYLOAD_BYTES: usize = lab::MTU;

    /// The payload that arrived in a second, in MB.
    pub fn mb_per_s(&self) -> f64 {
        self.packets_received as f64 * Self::PAYLOAD_BYTES as f64 * 1e6 / self.duration.as_picos() as f64
    }

    /// Each direction of a link for which packets have waited, as its sending end and its other one. The longest first.
    pub fn waits(&self) -> Vec<([End; 2], Load)> {
        let links = self.lab.backend().links().into_iter();
        let ways =
            links.flat_map(|link| [(link.ends, link.sent[0]), ([link.ends[1], link.ends[0]], link.sent[1])]);
        let mut waits: Vec<_> = ways.filter(|(_, load)| load.wait != Span::ZERO).collect();
        waits.sort_by_key(|(_, load)| std::cmp::Reverse(load.wait));
        waits
    }
}

/// Lets each sender send so many `packets`. `setup` has two HFIs or more. `progress` hears how many have arrived.
pub fn predict_fabric(
    setup: Setup,
    pattern: Pattern,
    packets: u64,
    mut progress: impl FnMut(u64),
) -> Result<FabricPrediction, Error> {
    let (count, timing) = (setup.hfis, &setup.timing);
    let packet_time = timing.link_rate.time_for(lab::MTU).max(timing.pcie_time(lab::MTU));
    let mut lab = lab::start(setup)?;
    let transit = Transit::watch(lab.backend_mut());
    let mut hosts = lab.hfis().map(|hfi| Host::new(&mut lab, hfi)).collect::<Result<Vec<_>, _>>()?;
    let senders = pattern.senders(count);
    let (mut received, mut last_arrival) = (0, lab.now());
    while received < packets * senders as u64 && lab.now() < last_arrival + PATIENCE {
        for from in count - senders..count {
            while hosts[from].queued < packets {
                let header = hosts[from].header_to(&hosts[pattern.target(from, hosts[from].queued, count)]);
                if !hosts[from].queue(&mut lab, &header)? {
                    break;
                }
            }
            hosts[from].submit(&mut lab);
        }
        lab.wait(packet_time * PACKETS_IN_A_STEP as u64);
        let arrived: u64 = hosts.iter_mut().map(|host| host.receive(&mut lab)).sum::<Result<_, _>>()?;
        if arrived != 0 {
            (received, last_arrival) = (received + arrived, lab.now());
            progress(received);
        }
    }
    let packets_sent = lab.hfis().map(|hfi| lab.backend().counters(hfi).sdma_packets).sum();
    let (duration, latency) = transit.summary().ok_or(Error::Lost)?;
    Ok(FabricPrediction { lab, senders, packets_sent, packets_received: received, duration, latency })
}
