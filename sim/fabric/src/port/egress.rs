//! The packets that wait to leave by a port, and the credits and the arbitration that they wait for.

use hfi1_time::{Alarm, Span, SwitchTimer, Time};
use hfi1_wire::{Arbiter, CreditLedger, CreditLimits, Lanes, Packet, Vl};

use super::{Marking, PortCounters, PortNumber, Settings};

/// What the driver offers for VL15: its `CM_VL15_CREDITS`. Training replaces it.
pub(crate) const USUAL_VL15_BLOCKS: u32 = 0x110;
/// The blocks in a unit of PortInfo's high limit, as the driver's `hfi1_set_ib_cfg` takes it.
const HIGH_LIMIT_BLOCKS: u64 = 64;

/// The buffer that a queued packet is charged to.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// That of the port and the VL by which it came in, during this generation of the link.
    Port(PortNumber, Vl, u32),
    /// The output port's own, as for a copy of a multicast packet or a packet from port 0.
    Switch,
}

pub(crate) struct Egress {
    /// Blocks that wait here with [`Origin::Switch`].
    pub(crate) own_blocks: u32,
    /// How the neighbour's buffer is divided.
    pub(crate) limits: CreditLimits,
    pub(crate) ledger: CreditLedger,
    pub(crate) wire_free: Time,
    /// Set only while a packet waits for the wire, or for the end of its lifetime.
    pub(crate) alarm: Alarm<SwitchTimer>,
    pub(crate) arbiter: Arbiter,
    pub(crate) marking: Marking,
    lanes: Lanes<(Packet, Origin)>,
    /// The blocks in each VL's queue.
    queued_blocks: [u32; Vl::LANES],
    /// Since when the first packet of each VL has been the first.
    first_since: [Time; Vl::LANES],
    /// The counters have all waits up to this time.
    counted_until: Time,
}

impl Egress {
    pub(super) fn new(number: PortNumber) -> Self {
        Self {
            own_blocks: 0,
            limits: CreditLimits::isolating(USUAL_VL15_BLOCKS),
            ledger: CreditLedger::default(),
            wire_free: Time::ZERO,
            alarm: Alarm::new(SwitchTimer::Output(number.0)),
            arbiter: Arbiter::default(),
            marking: Marking::default(),
            lanes: Lanes::default(),
            queued_blocks: [0; _],
            first_since: [Time::ZERO; _],
            counted_until: Time::ZERO,
        }
    }

    /// Starts afresh with a neighbour that keeps so many blocks for VL15, and gives the packets that were waiting.
    pub(crate) fn restart(
        &mut self,
        vl15_blocks: Option<u32>,
    ) -> impl Iterator<Item = (Packet, Origin)> + use<> {
        self.limits = CreditLimits::isolating(vl15_blocks.unwrap_or(USUAL_VL15_BLOCKS));
        self.ledger = CreditLedger::default();
        self.queued_blocks = [0; _];
        self.lanes.take_all()
    }

    #[inline]
    pub(crate) fn has_packets(&self) -> bool {
        !self.lanes.occupied().is_empty()
    }

    /// Charges for `packet` and returns true, if it has nothing to wait for and nothing to compete with.
    #[inline]
    pub(crate) fn cut_through(&mut self, now: Time, packet: &Packet) -> bool {
        let (vl, blocks) = (packet.vl(), packet.credits());
        let is_clear =
            !self.has_packets() && self.wire_free <= now && self.ledger.affords(&self.limits, vl, blocks);
        if is_clear {
            self.ledger.spend(vl, blocks);
        }
        is_clear
    }

    /// The wait that [`Self::count_waits`] would add.
    pub(crate) fn uncounted_wait(&self, now: Time) -> Span {
        if self.has_packets() { now - self.counted_until.max(self.wire_free) } else { Span::ZERO }
    }

    /// Must come before the queues or the wire change, and before the counters are read.
    pub(crate) fn count_waits(&mut self, now: Time, counters: &mut PortCounters) {
        let wait = self.uncounted_wait(now);
        self.counted_until = now;
        if wait != Span::ZERO {
            counters.wait = counters.wait + wait;
            for vl in Vl::all().filter(|&vl| self.lanes.occupied().contains(vl)) {
                counters.lanes[vl.slot()].wait = counters.lanes[vl.slot()].wait + wait;
            }
        }
    }

    pub(crate) fn enqueue(&mut self, now: Time, packet: Packet, origin: Origin) {
        if !self.lanes.occupied().contains(packet.vl()) {
            self.first_since[packet.vl().slot()] = now;
        }
        self.queued_blocks[packet.vl().slot()] += packet.credits();
        self.lanes.push(packet.vl(), (packet, origin));
    }

    /// The next packet that has credits: VL15's, or else that of the data VL whose turn it is.
    pub(crate) fn dequeue(&mut self, now: Time, settings: &Settings) -> Option<(Packet, Origin)> {
        let candidates = self.lanes.occupied().filter(|vl| self.may_send(vl));
        let vl = if candidates.contains(Vl::MANAGEMENT) {
            Vl::MANAGEMENT
        } else if settings.arbitration.is_some() {
            let high_limit = u64::from(settings.info.high_limit.get()) * HIGH_LIMIT_BLOCKS;
            let blocks = |vl| self.lanes.front(vl).map_or(0, |(packet, _)| packet.credits());
            self.arbiter.weighted(candidates, high_limit, blocks)?
        } else {
            self.arbiter.round_robin(candidates)?
        };
        self.send(now, vl)
    }

    /// VL15's oldest packet, if it has credits.
    pub(crate) fn dequeue_management(&mut self, now: Time) -> Option<(Packet, Origin)> {
        if self.may_send(Vl::MANAGEMENT) { self.send(now, Vl::MANAGEMENT) } else { None }
    }

    /// The VL whose first packet will be the next to run out of its lifetime, and when. `scale` lengthens that.
    pub(crate) fn next_expiry(&self, settings: &Settings, scale: u64) -> Option<(Time, Vl)> {
        let waiting = Vl::all().filter(|&vl| self.lanes.occupied().contains(vl));
        let expiries =
            waiting.filter_map(|vl| Some((self.first_since[vl.slot()] + settings.lifetime(vl)? * scale, vl)));
        expiries.min_by_key(|&(time, _)| time)
    }

    /// Takes the first packet of `vl` without sending it.
    pub(crate) fn remove(&mut self, now: Time, vl: Vl) -> Option<(Packet, Origin)> {
        self.first_since[vl.slot()] = now;
        self.lanes.pop(vl).inspect(|(packet, _)| self.queued_blocks[vl.slot()] -= packet.credits())
    }

    /// Whether a data packet that has just left its queue gets a FECN.
    pub(crate) fn marks(&mut self, packet: &Packet) -> bool {
        let vl = packet.vl();
        self.marking.threshold != 0
            && vl != Vl::MANAGEMENT
            && self.marking.marks(packet.credits(), self.queued_blocks[vl.slot()], !self.may_send(vl))
    }

    #[inline]
    fn may_send(&self, vl: Vl) -> bool {
        self.lanes
            .front(vl)
            .is_some_and(|(packet, _)| self.ledger.affords(&self.limits, vl, packet.credits()))
    }

    #[inline]
    fn send(&mut self, now: Time, vl: Vl) -> Option<(Packet, Origin)> {
        self.remove(now, vl).inspect(|(packet, _)| self.ledger.spend(vl, packet.credits()))
    }
}
