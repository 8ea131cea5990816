//! The port's sending side. Each sender's packets leave in order: the oldest is checked, then waits on its VL for
//! link credits and for the arbiter.

mod arbiter;
mod checks;
mod counters;
mod credits;
mod drops;
pub(crate) mod stall;
mod time_scale;
mod tracing;
mod waits;

use std::collections::VecDeque;

use hfi1_bus::{Bus, Release};
use hfi1_csr::fields::SendCtrl;
use hfi1_csr::reg::*;
use hfi1_csr::{Csr, Each, RegisterFile, Sender, Source, Write};
use hfi1_time::{Alarm, DelayLine, LinkTimer, PacketTiming, Timer};
use hfi1_trace::Wait;
use hfi1_wire::LogicalState;
use hfi1_wire::{CreditLedger, CreditLimits, LaneSet, Lanes, Packet, Pbc, Signal, Vl};

use crate::cable::Cable;

use self::arbiter::Arbiter;
use self::time_scale::PendingDeparture;
use self::waits::Waits;

pub(crate) struct Egress {
    queues: Each<Sender, VecDeque<(Packet, Release)>>,
    /// For each VL, the senders whose oldest packet has passed its checks and waits there.
    lanes: Lanes<Sender>,
    /// The sender whose packet is on the wire, and its departure if that has yet to be reported.
    sending: Option<(Sender, Option<PendingDeparture>)>,
    /// Departures whose report to the sender the time scale delays.
    lagging: DelayLine<(Sender, Pbc)>,
    wire_free: Alarm,
    state: LogicalState,
    arbiter: Arbiter,
    ledger: CreditLedger,
    limits: CreditLimits,
    waits: Waits,
    /// The wait that was last traced for each VL, so that each is traced once.
    traced_waits: [Option<(Sender, Wait)>; Vl::LANES],
}

impl Default for Egress {
    fn default() -> Self {
        Self {
            queues: Each::default(),
            lanes: Default::default(),
            sending: None,
            lagging: DelayLine::new(Timer::Link(LinkTimer::EgressFree)),
            wire_free: Alarm::new(Timer::Link(LinkTimer::EgressFree)),
            state: LogicalState::Down,
            arbiter: Arbiter::default(),
            ledger: CreditLedger::default(),
            limits: CreditLimits::default(),
            waits: Waits::default(),
            traced_waits: Default::default(),
        }
    }
}

impl Egress {
    #[inline]
    pub(crate) fn launch(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        sender: Sender,
        packet: Packet,
        release: Release,
    ) {
        if self.wins_at_once(bus, sender, &packet) {
            self.trace_waits(bus, Some(packet.vl()));
            self.transmit(bus, cable, sender, packet, release);
        } else {
            self.queues[sender].push_back((packet, release));
            if self.queues[sender].len() == 1 && !self.is_sending(sender) {
                self.check_oldest(bus, sender);
                self.send_next(bus, cable);
            }
        }
        self.publish_occupancy(bus, sender);
    }

    /// Whether a new packet finds the port idle and may leave, so that it need not be queued. If so, the arbiter has
    /// charged for it.
    #[inline]
    fn wins_at_once(&mut self, bus: &Bus, sender: Sender, packet: &Packet) -> bool {
        // A sender's packets wait only while the wire is busy, or while it is on a lane.
        !self.wire_free.is_set()
            && self.lanes.occupied().is_empty()
            && !bus.timing.is_scaled()
            && self.may_send(bus.regs)
            && self.affords(packet)
            && self.drop_reason(bus.regs, sender, packet).is_none()
            && self.arbiter.choose(bus.regs, LaneSet::only(packet.vl()), |_| packet.credits()).is_some()
    }

    pub(crate) fn withdraw(&mut self, bus: &mut Bus, cable: &mut Cable, sender: Sender) {
        self.lanes.retain(|&waiting| waiting != sender);
        self.waits.keep_only(bus, self.lanes.occupied());
        self.sending.take_if(|(on_wire, _)| *on_wire == sender);
        self.finish_drain(bus, cable, sender);
        self.abandon_queue(bus, sender);
        self.publish_occupancy(bus, sender);
        self.send_next(bus, cable);
    }

    fn abandon_queue(&mut self, bus: &mut Bus, sender: Sender) {
        self.queues[sender].drain(..).for_each(|(packet, _)| bus.abandon(sender, packet));
    }

    #[inline]
    pub(crate) fn written(&mut self, bus: &mut Bus, cable: &mut Cable, write: &Write) {
        match write.csr {
            Csr::SEND_CTRL(()) => {
                if write.fields::<SendCtrl>().credit_manager_reset() {
                    self.ledger = CreditLedger::default();
                }
                self.recheck_waiting(bus, cable);
            }
            Csr::SEND_CM_GLOBAL_CREDIT(()) | Csr::SEND_CM_CREDIT_VL(_) | Csr::SEND_CM_CREDIT_VL15(()) => {
                self.limits = credits::credit_limits(bus.regs);
                Vl::all().for_each(|vl| self.trace_credits(bus, vl));
                self.send_next(bus, cable);
            }
            Csr::SEND_LOW_PRIORITY_LIST(_) | Csr::SEND_HIGH_PRIORITY_LIST(_) => {
                self.arbiter.lists_written(bus.regs);
                self.send_next(bus, cable);
            }
            _ => {}
        }
    }

    #[inline]
    pub(crate) fn follow_state(&mut self, bus: &mut Bus, cable: &mut Cable, state: LogicalState) {
        if std::mem::replace(&mut self.state, state) != state {
            if state == LogicalState::Down {
                self.ledger = CreditLedger::default();
            }
            self.recheck_waiting(bus, cable);
        }
    }

    #[inline]
    pub(crate) fn wake(&mut self, bus: &mut Bus, cable: &mut Cable) {
        if bus.timing.is_scaled() {
            self.report_lagging_departures(bus);
        }
        if !self.wire_free.expire(&mut bus.clock) {
            return;
        }
        if let Some((sender, unreported)) = self.sending.take() {
            if let Some(departure) = unreported {
                self.report_departure(bus, sender, departure);
            }
            self.check_oldest(bus, sender);
        }
        self.send_next(bus, cable);
    }

    fn is_sending(&self, sender: Sender) -> bool {
        self.sending.is_some_and(|(on_wire, _)| on_wire == sender)
    }

    /// Queues the sender on the VL of its oldest packet that may leave, and drops the packets before that one.
    #[inline]
    fn check_oldest(&mut self, bus: &mut Bus, sender: Sender) {
        while let Some((packet, _)) = self.queues[sender].front() {
            let Some(reason) = self.drop_reason(bus.regs, sender, packet) else {
                self.lanes.push(packet.vl(), sender);
                break;
            };
            if let Some((packet, _)) = self.queues[sender].pop_front() {
                self.refuse(bus, sender, packet, reason);
            }
        }
        self.publish_occupancy(bus, sender);
    }

    /// Checks the waiting packets again, after a change of the port's state or of the VLs that it supports.
    fn recheck_waiting(&mut self, bus: &mut Bus, cable: &mut Cable) {
        for sender in self.lanes.take_all() {
            self.check_oldest(bus, sender);
        }
        self.waits.keep_only(bus, self.lanes.occupied());
        self.send_next(bus, cable);
    }

    /// Brings the counters of waits up to date.
    pub(crate) fn count_waits(&mut self, bus: &mut Bus) {
        self.waits.count(bus);
    }

    /// Starts a packet, if the wire is free and one may go.
    #[inline]
    pub(crate) fn send_next(&mut self, bus: &mut Bus, cable: &mut Cable) {
        if !self.lanes.occupied().is_empty() {
            self.send_waiting(bus, cable);
        }
    }

    #[inline(never)]
    fn send_waiting(&mut self, bus: &mut Bus, cable: &mut Cable) {
        self.send_overtaking(bus, cable);
        if !self.wire_free.is_set() && !self.lanes.occupied().is_empty() {
            self.arbitrate(bus, cable);
        }
    }

    fn arbitrate(&mut self, bus: &mut Bus, cable: &mut Cable) {
        if !self.may_send(bus.regs) {
            self.waits.begin(bus, LaneSet::default(), false);
            return self.trace_waits(bus, None);
        }
        let blocks = |vl| {
            self.lanes
                .front(vl)
                .and_then(|&sender| self.queues[sender].front())
                .map_or(0, |(packet, _)| packet.credits())
        };
        let candidates = self.lanes.occupied().filter(|vl| self.ledger.affords(&self.limits, vl, blocks(vl)));
        let chosen = self.arbiter.choose(bus.regs, candidates, blocks);
        self.trace_waits(bus, chosen);
        self.waits.begin(bus, self.lanes.occupied().without(chosen), chosen.is_some());
        if let Some(vl) = chosen
            && let Some(sender) = self.lanes.pop(vl)
            && let Some((packet, release)) = self.queues[sender].pop_front()
        {
            self.transmit(bus, cable, sender, packet, release);
        }
    }

    #[inline]
    fn may_send(&self, regs: &RegisterFile) -> bool {
        self.state != LogicalState::Down && !regs.frozen() && regs.get(SEND_CTRL, ()).enable()
    }

    #[inline]
    fn transmit(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        sender: Sender,
        packet: Packet,
        release: Release,
    ) {
        let pbc = packet.pbc();
        let silent_clocks = u64::from(pbc.static_rate()) + bus.regs.get(SEND_STATIC_RATE_CONTROL, ());
        let timing = PacketTiming::of(&packet, bus.timing);
        let free = bus.now() + timing.on_wire(cable.width, silent_clocks);
        let departure = PendingDeparture::new(sender, pbc, timing);
        self.wire_free.set(&mut bus.clock, free);
        self.sending = Some((sender, (release == Release::Late).then_some(departure)));
        self.put_on_wire(bus, cable, sender, packet);
        if release == Release::Early {
            self.report_departure(bus, sender, departure);
        }
    }

    #[inline]
    fn put_on_wire(&mut self, bus: &mut Bus, cable: &mut Cable, sender: Sender, mut packet: Packet) {
        let pbc = packet.pbc();
        self.ledger.spend(packet.vl(), packet.credits());
        counters::count_sent(bus, sender, &packet);
        bus.trace_sent(sender, &mut packet);
        self.trace_credits(bus, pbc.vl());
        cable.transmit(bus, Signal::Packet(packet));
        if pbc.interrupt() {
            bus.raise(Source::PBC);
        }
    }

    /// Shows in the sender's egress status register how many of its packets have yet to leave.
    #[inline]
    fn publish_occupancy(&self, bus: &mut Bus, sender: Sender) {
        let queued = self.queues[sender].len() as u64 + u64::from(self.is_sending(sender));
        let packets = time_scale::published_occupancy(bus, queued);
        match sender {
            Sender::Pio(context) => bus.regs.set(SEND_EGRESS_CTXT_STATUS, context, packets),
            Sender::Sdma(engine) => bus.regs.set(SEND_EGRESS_SEND_DMA_STATUS, engine, packets),
        }
    }
}
