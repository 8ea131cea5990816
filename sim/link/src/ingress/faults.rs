//! What faults do to packets as they come out of the cable.
//!
//! A packet that is held back keeps its link credits, as it would in a switch. So few can be held at once.

use hfi1_bus::{Bus, Firing};
use hfi1_csr::reg::RCV_BTH_QP;
use hfi1_fault::{Effect, FaultId, Kind};
use hfi1_time::{Alarm, LinkTimer, Time, Timer};
use hfi1_trace::DropReason;
use hfi1_wire::{LogicalState, Packet};

use crate::cable::Cable;

use super::Ingress;

const KINDS: &[Kind] = &[Kind::Drop, Kind::Corrupt, Kind::Delay, Kind::Reorder, Kind::Duplicate, Kind::Fecn];

struct Held {
    due: Time,
    fault: FaultId,
    /// Whether the packet is released behind the next one on its VL, if that comes before it is due.
    follows_next: bool,
    packet: Packet,
}

/// The packets that are held back, soonest first.
pub(super) struct HeldPackets {
    held: Vec<Held>,
    alarm: Alarm,
}

impl Default for HeldPackets {
    fn default() -> Self {
        Self { held: Vec::new(), alarm: Alarm::new(Timer::Link(LinkTimer::HeldPacket)) }
    }
}

impl HeldPackets {
    #[inline]
    pub(super) fn is_needed(&self, bus: &Bus) -> bool {
        bus.fault_active(KINDS) || !self.held.is_empty()
    }

    fn hold(&mut self, bus: &mut Bus, firing: &Firing, packet: Packet) {
        let (by, follows_next) = match firing.fault.effect {
            Effect::Delay { by, .. } => (by, false),
            Effect::Reorder { by, .. } => (by, true),
            _ => unreachable!("{} holds no packets back", firing.fault.kind()),
        };
        let due = bus.now() + by.into();
        let place = self.held.partition_point(|held| held.due <= due);
        self.held.insert(place, Held { due, fault: firing.id, follows_next, packet });
        self.alarm.set(&mut bus.clock, self.held[0].due);
    }
}

impl Ingress {
    #[cold]
    pub(super) fn apply_faults(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        state: LogicalState,
        mut packet: Packet,
    ) {
        if bus.try_fire_on(Kind::Drop, &packet).is_some() {
            return self.discard(bus, cable, state, packet, DropReason::Fault);
        }
        if let Some(firing) = bus.try_fire_on(Kind::Corrupt, &packet) {
            firing.corrupt(&mut packet, bus.regs.get(RCV_BTH_QP, ()).prefix());
        }
        if bus.try_fire_on(Kind::Fecn, &packet).is_some() {
            packet.mark_fecn();
        }
        let vl = packet.vl();
        if bus.try_fire_on(Kind::Duplicate, &packet).is_some() {
            self.duplicate_blocks[vl.slot()] += packet.credits();
            let copy = bus.pool.copy(&packet);
            self.accept(bus, cable, state, copy);
        }
        let follows = |held: &Held| held.follows_next && held.packet.vl() == vl;
        let is_followed = self.held_back.held.iter().any(follows);
        let delay = bus.try_fire_on(Kind::Delay, &packet);
        match delay.or_else(|| if is_followed { None } else { bus.try_fire_on(Kind::Reorder, &packet) }) {
            Some(firing) => self.held_back.hold(bus, &firing, packet),
            None => {
                self.accept(bus, cable, state, packet);
                self.release_matching(bus, cable, state, follows);
            }
        }
    }

    pub(crate) fn wake_held(&mut self, bus: &mut Bus, cable: &mut Cable, state: LogicalState) {
        let now = bus.now();
        self.held_back.alarm.expire(&mut bus.clock);
        self.release_matching(bus, cable, state, |held| held.due <= now);
    }

    /// Releases the packets that `fault` holds back, or those of all faults if it is `None`.
    #[inline]
    pub(crate) fn release_held(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        state: LogicalState,
        fault: Option<FaultId>,
    ) {
        if !self.held_back.held.is_empty() {
            self.release_matching(bus, cable, state, |held| fault.is_none_or(|fault| fault == held.fault));
        }
    }

    fn release_matching(
        &mut self,
        bus: &mut Bus,
        cable: &mut Cable,
        state: LogicalState,
        chosen: impl Fn(&Held) -> bool,
    ) {
        let mut all = std::mem::take(&mut self.held_back.held);
        all.extract_if(.., |held| chosen(held)).for_each(|held| self.accept(bus, cable, state, held.packet));
        match all.first() {
            Some(next) => self.held_back.alarm.set(&mut bus.clock, next.due),
            None => self.held_back.alarm.cancel(),
        }
        self.held_back.held = all;
    }
}
