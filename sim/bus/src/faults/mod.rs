//! The state of a node's injected faults: each waits for its trigger, is in force, fires, and is over.

mod chip;
mod packets;

use std::fmt::Display;
use std::sync::Arc;

use hfi1_csr::Instance;
use hfi1_fault::{Effect, Fault, FaultId, Kind, Mode, Trigger};
use hfi1_time::{Alarm, Clock, NodeTimer, Time, Timer};
use hfi1_trace::{Event, Node};
use hfi1_wire::Width;

pub use self::packets::describe_packet;
use crate::Tracer;
use crate::random::Random;

/// The state of a fault. For a fault on several HFIs, the furthest from being over is reported.
#[derive(
    Clone,
    Copy,
    Debug,
    derive_more::Display,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
#[non_exhaustive]
pub enum Progress {
    /// The fault has ended or been cleared.
    #[display("over")]
    Over,
    /// The fault's trigger will count from the moment when the port comes up.
    #[display("waiting for the port to come up")]
    Dormant,
    /// The fault's trigger has not been met.
    #[display("waiting for its trigger")]
    Waiting,
    /// The fault has been triggered, and fires on whatever it applies to.
    #[display("in force")]
    InForce,
}

/// One firing of a fault, or for a lasting fault one more thing that it disturbs.
pub struct Firing {
    /// The fault's number.
    pub id: FaultId,
    /// The fault that fired.
    pub fault: Arc<Fault>,
    /// A random number from the fault's generator, for choices such as the bit to corrupt.
    pub random: u32,
}

#[derive(Clone, Copy)]
enum Phase {
    Dormant,
    Waiting { earliest: Time, packets: u64 },
    InForce { until: Option<Time>, has_fired: bool },
}

struct Injected {
    id: FaultId,
    fault: Arc<Fault>,
    phase: Phase,
    fired: u64,
    /// How many times the fault has been in force and ended.
    rounds: u64,
    /// Each fault has its own generator, so that no other fault changes its choices.
    rng: Random,
}

/// What the faults of a chip or a switch need of it.
pub struct FaultSite<'a, 'c, T: NodeTimer> {
    /// The node's clock.
    pub clock: &'a mut Clock<'c, T>,
    /// The sinks for events.
    pub tracer: &'a mut Tracer,
    /// The node itself.
    pub node: Node,
    /// The packets so far that count towards a fault's `after-packets`.
    pub data_packets: &'a dyn Fn(&Fault) -> u64,
}

impl<T: NodeTimer> FaultSite<'_, '_, T> {
    fn trace(&mut self, event: Event) {
        self.tracer.emit(self.clock.now(), self.node, event);
    }

    fn waiting(&self, fault: &Fault) -> Phase {
        let packets = (self.data_packets)(fault).saturating_add(fault.trigger.after_packets);
        Phase::Waiting { earliest: self.clock.now() + fault.trigger.after.into(), packets }
    }
}

/// The faults of one chip or switch. No reset ends them.
pub struct Faults<T = Timer> {
    live: Vec<Injected>,
    over: Vec<(FaultId, u64)>,
    /// A bit for each kind of fault that is in force.
    in_force: u64,
    needs_poll: bool,
    alarm: Alarm<T>,
}

impl Default for Faults {
    fn default() -> Self {
        Self::new(Timer::Fault)
    }
}

impl<T: NodeTimer> Faults<T> {
    /// No faults yet. The scheduler knows their deadlines as `timer`.
    pub fn new(timer: T) -> Self {
        Self { live: Vec::new(), over: Vec::new(), in_force: 0, needs_poll: false, alarm: Alarm::new(timer) }
    }

    /// The number of faults that are pending or in force.
    pub fn live(&self) -> usize {
        self.live.len()
    }

    /// Every fault that the node has been given, with how often it has fired there.
    pub fn progress(&self) -> impl Iterator<Item = (FaultId, Progress, u64)> {
        let live = self.live.iter().map(|injected| {
            let progress = match injected.phase {
                Phase::Dormant => Progress::Dormant,
                Phase::Waiting { .. } => Progress::Waiting,
                Phase::InForce { .. } => Progress::InForce,
            };
            (injected.id, progress, injected.fired)
        });
        live.chain(self.over.iter().map(|&(id, fired)| (id, Progress::Over, fired)))
    }

    /// The faults that are in force.
    pub fn in_force(&self) -> impl Iterator<Item = (FaultId, &Arc<Fault>)> {
        let in_force = self.live.iter().filter(|injected| matches!(injected.phase, Phase::InForce { .. }));
        in_force.map(|injected| (injected.id, &injected.fault))
    }

    /// The losses of lanes that are in force, each with the width that it leaves.
    pub fn lane_losses(&self) -> impl Iterator<Item = (FaultId, &Arc<Fault>, Width)> {
        self.in_force().filter_map(|(id, fault)| match fault.effect {
            Effect::LaneLoss { left } => Some((id, fault, left)),
            _ => None,
        })
    }

    /// Whether a fault of one of these kinds is in force.
    #[inline(always)]
    pub fn is_active(&self, kinds: &[Kind]) -> bool {
        self.in_force & kinds.iter().fold(0, |bits, &kind| bits | 1 << kind as u32) != 0
    }

    /// Fires the first fault of `kind` that is in force, that `picks` accepts, and that its rate lets fire.
    #[cold]
    pub fn try_fire(
        &mut self,
        site: &mut FaultSite<T>,
        kind: Kind,
        picks: &dyn Fn(&Fault) -> bool,
        target: &dyn Display,
    ) -> Option<Firing> {
        let mut candidates = self.live.iter_mut().filter(|live| {
            live.fault.kind() == kind && matches!(live.phase, Phase::InForce { .. }) && picks(&live.fault)
        });
        let chosen = candidates.find_map(|live| live.rng.happens(live.fault.repeat.rate).then_some(live))?;
        let firing = Firing { id: chosen.id, fault: chosen.fault.clone(), random: chosen.rng.next_u32() };
        self.fire(site, firing.id, target);
        Some(firing)
    }

    /// Counts and reports a firing of a fault that is in force, unless it is a lasting one that has fired.
    pub fn fire(&mut self, site: &mut FaultSite<T>, id: FaultId, target: &dyn Display) {
        let Some(place) = self.live.iter().position(|injected| injected.id == id) else { return };
        let Injected { fault, phase: Phase::InForce { has_fired, .. }, fired, .. } = &mut self.live[place]
        else {
            return;
        };
        let kind = fault.kind();
        if *has_fired && kind.mode() == Mode::Lasting {
            return;
        }
        *has_fired = true;
        *fired += 1;
        let spent =
            kind.mode() == Mode::Instant || kind.mode() == Mode::Recurring && *fired == fault.repeat.count;
        site.trace(Event::Fault(id, kind, format_args!("{target}")));
        if spent {
            self.end_round(site, place);
            self.reschedule(site.clock);
        }
    }

    /// Adds a fault, whose choices follow from `seed`. Its trigger must be polled before time moves on.
    pub fn inject(&mut self, site: &FaultSite<T>, id: FaultId, fault: Arc<Fault>, seed: u64) {
        let place = match site.node {
            Node::Hfi(hfi) => hfi.index() as u64,
            Node::Switch(switch) => 1 << 16 | switch.index() as u64,
        };
        let seed = seed ^ (place >> 8 << 40 | u64::from(id.0) << 8 | place & 0xff).rotate_right(24);
        let phase = if fault.waits_for_link() { Phase::Dormant } else { site.waiting(&fault) };
        self.live.push(Injected { id, fault, phase, fired: 0, rounds: 0, rng: Random::new(seed) });
        self.needs_poll = true;
    }

    /// Ends the fault `id` for good, or all faults if `id` is `None`.
    pub fn clear(&mut self, site: &mut FaultSite<T>, id: Option<FaultId>) {
        while let Some(place) = self.live.iter().position(|live| id.is_none_or(|id| id == live.id)) {
            self.live[place].rounds = u64::MAX;
            self.end_round(site, place);
        }
        self.reschedule(site.clock);
    }

    /// Whether a trigger may have been met, so that [`Self::advance`] must be called.
    #[inline]
    pub fn need_poll(&self) -> bool {
        self.needs_poll
    }

    /// Handles a wakeup of the faults' timer.
    pub fn wake(&mut self, clock: &mut Clock<T>) {
        self.needs_poll |= self.alarm.expire(clock);
    }

    /// Ends the faults whose time is up and begins those whose trigger is met. Tells whether there were any.
    ///
    /// `holds` judges what a trigger asks beyond time and packets.
    pub fn advance(
        &mut self,
        site: &mut FaultSite<T>,
        port_came_up: bool,
        holds: impl Fn(&Trigger) -> bool,
    ) -> bool {
        let now = site.clock.now();
        let mut changed = false;
        let expired =
            |live: &Injected| matches!(live.phase, Phase::InForce { until: Some(end), .. } if end <= now);
        while let Some(place) = self.live.iter().position(expired) {
            self.end_round(site, place);
            changed = true;
        }
        for Injected { fault, phase, .. } in &mut self.live {
            if matches!(phase, Phase::Dormant) && port_came_up {
                *phase = site.waiting(fault);
            }
            if let Phase::Waiting { earliest, packets } = *phase
                && earliest <= now
                && packets <= (site.data_packets)(fault)
                && holds(&fault.trigger)
            {
                *phase = Phase::InForce {
                    until: fault.repeat.duration.map(|span| now + span.into()),
                    has_fired: false,
                };
                changed = true;
            }
        }
        self.reschedule(site.clock);
        changed
    }

    /// Takes a fault out of force. One that may fire again waits for its trigger anew.
    fn end_round(&mut self, site: &mut FaultSite<T>, place: usize) {
        let Injected { id, fault, phase, fired, rounds, .. } = &mut self.live[place];
        let kind = fault.kind();
        if kind.mode() == Mode::Lasting && matches!(phase, Phase::InForce { has_fired: true, .. }) {
            site.trace(Event::FaultEnded(*id, kind));
        }
        *rounds = rounds.saturating_add(1);
        if kind.mode() != Mode::Recurring && *rounds < fault.repeat.count {
            *phase = site.waiting(fault);
        } else {
            self.over.push((*id, *fired));
            self.live.remove(place);
        }
    }

    /// Recomputes which kinds are in force, whether triggers need polling, and the next deadline.
    fn reschedule(&mut self, clock: &mut Clock<T>) {
        let now = clock.now();
        self.in_force = self.in_force().fold(0, |bits, (_, fault)| bits | 1 << fault.kind() as u32);
        self.needs_poll = self.live.iter().any(|live| match live.phase {
            Phase::Dormant => true,
            Phase::Waiting { earliest, .. } => earliest <= now,
            Phase::InForce { .. } => live.fault.kind().mode() == Mode::Instant,
        });
        let deadlines = self.live.iter().filter_map(|live| match live.phase {
            Phase::Dormant => None,
            Phase::Waiting { earliest, .. } => Some(earliest).filter(|&earliest| earliest > now),
            Phase::InForce { until, .. } => until,
        });
        match deadlines.min() {
            Some(deadline) => self.alarm.set(clock, deadline),
            None => self.alarm.cancel(),
        }
    }
}

const _: () = assert!(Kind::ALL.len() <= u64::BITS as usize);
