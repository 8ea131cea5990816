//! What a port of a switch counts, for its performance agent.

use hfi1_time::Span;
use hfi1_wire::{FLIT_BYTES, Packet, Vl};

/// The traffic of one direction of a link, since the simulation began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Load {
    /// The packets that were sent.
    pub packets: u64,
    /// Their bytes, in whole flits.
    pub bytes: u64,
    /// How long packets have waited for credits while the wire was idle. It is known only where a switch sends.
    pub wait: Span,
}

impl Load {
    /// The load that has these figures. Not part of the stable interface.
    #[doc(hidden)]
    pub fn new(packets: u64, bytes: u64, wait: Span) -> Self {
        Self { packets, bytes, wait }
    }

    /// This load, and what a counter lost when it went from `before` to `after`.
    fn with_loss(self, before: Self, after: Self) -> Self {
        Self {
            packets: self.packets + before.packets - after.packets,
            bytes: self.bytes + before.bytes - after.bytes,
            wait: Span::picos((self.wait + before.wait).as_picos() - after.wait.as_picos()),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LaneCounters {
    pub(crate) sent_flits: u64,
    pub(crate) received_flits: u64,
    pub(crate) sent_packets: u64,
    pub(crate) received_packets: u64,
    /// How long it had a packet while the wire was idle.
    pub(crate) wait: Span,
    pub(crate) discards: u64,
    /// Those of them whose lifetime ran out.
    pub(crate) congestion_discards: u64,
    pub(crate) marks: u64,
}

#[derive(Default)]
pub(crate) struct PortCounters {
    pub(crate) lanes: [LaneCounters; Vl::LANES],
    /// How long any VL had a packet while the wire was idle.
    pub(crate) wait: Span,
    pub(crate) sent_multicast: u64,
    pub(crate) received_multicast: u64,
    pub(crate) inbound_violations: u64,
    pub(crate) outbound_violations: u64,
    /// Packets that came in here and had no route.
    pub(crate) relay_errors: u64,
    pub(crate) overruns: u64,
    pub(crate) link_downs: u64,
    /// What was sent and received before a manager cleared the counters.
    cleared: [Load; 2],
}

impl PortCounters {
    #[inline]
    pub(crate) fn count_received(&mut self, packet: &Packet) {
        let lane = &mut self.lanes[packet.vl().slot()];
        lane.received_flits += packet.flits() as u64;
        lane.received_packets += 1;
        self.received_multicast += u64::from(packet.is_multicast());
    }

    #[inline]
    pub(crate) fn count_sent(&mut self, packet: &Packet) {
        let lane = &mut self.lanes[packet.vl().slot()];
        lane.sent_flits += packet.flits() as u64;
        lane.sent_packets += 1;
        self.sent_multicast += u64::from(packet.is_multicast());
    }

    /// The sums over all VLs, with the port's own wait.
    pub(crate) fn totals(&self) -> LaneCounters {
        let sum = |counter: fn(&LaneCounters) -> u64| self.lanes.iter().map(counter).sum();
        LaneCounters {
            sent_flits: sum(|lane| lane.sent_flits),
            received_flits: sum(|lane| lane.received_flits),
            sent_packets: sum(|lane| lane.sent_packets),
            received_packets: sum(|lane| lane.received_packets),
            wait: self.wait,
            discards: sum(|lane| lane.discards),
            congestion_discards: sum(|lane| lane.congestion_discards),
            marks: sum(|lane| lane.marks),
        }
    }

    /// What was sent and what was received, whatever has been cleared.
    pub(crate) fn loads(&self) -> [Load; 2] {
        let all = self.totals();
        let load = |packets, flits, wait| Load { packets, bytes: flits * FLIT_BYTES as u64, wait };
        let counted = [
            load(all.sent_packets, all.sent_flits, all.wait),
            load(all.received_packets, all.received_flits, Span::ZERO),
        ];
        [0, 1].map(|way| self.cleared[way].with_loss(counted[way], Load::default()))
    }

    /// Lets `clear` reset counters, and keeps [`Self::loads`] as they are.
    pub(crate) fn clear(&mut self, clear: impl FnOnce(&mut Self)) {
        let before = self.loads();
        clear(self);
        let after = self.loads();
        self.cleared = [0, 1].map(|way| self.cleared[way].with_loss(before[way], after[way]));
    }
}
