//! The state of a chip's injected faults: each waits for its trigger, is in force, fires, and is over.
//!
//! A unit calls [`Bus::try_fire`] wherever a fault could disturb it. With none in force, that costs one branch.

use std::fmt::Display;
use std::sync::Arc;

use hfi1_csr::{Instance, RegisterFile, RegisterId};
use hfi1_fault::{Fault, FaultId, Kind, Mode, State};
use hfi1_time::{Alarm, Time, Timer};
use hfi1_trace::Event;

use crate::Bus;
use crate::random::Random;

/// The state of a fault. For a fault on several HFIs, the furthest from being over is reported.
#[derive(Clone, Copy, Debug, derive_more::Display, PartialEq, Eq, PartialOrd, Ord)]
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

/// The faults of one chip. No reset ends them.
pub struct Faults {
    live: Vec<Injected>,
    over: Vec<(FaultId, u64)>,
    /// A bit for each kind of fault that is in force.
    in_force: u32,
    needs_poll: bool,
    last_write: Option<RegisterId>,
    alarm: Alarm,
}

impl Default for Faults {
    fn default() -> Self {
        let alarm = Alarm::new(Timer::Fault);
        Self { live: Vec::new(), over: Vec::new(), in_force: 0, needs_poll: false, last_write: None, alarm }
    }
}

impl Faults {
    /// The number of faults that are pending or in force.
    pub fn live(&self) -> usize {
        self.live.len()
    }

    /// Every fault that the chip has been given, with how often it has fired there.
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
}

impl Bus<'_> {
    /// The chip's faults.
    pub fn faults(&self) -> &Faults {
        &self.state.faults
    }

    /// Whether a fault of one of these kinds is in force.
    #[inline(always)]
    pub fn fault_active(&self, kinds: &[Kind]) -> bool {
        self.state.faults.in_force & kinds.iter().fold(0, |bits, &kind| bits | 1 << kind as u32) != 0
    }

    /// Fires the first fault of `kind` that is in force, that `picks` accepts, and that its rate lets fire.
    ///
    /// `target` names what the fault hits, for the trace.
    #[inline(always)]
    pub fn try_fire(
        &mut self,
        kind: Kind,
        picks: impl Fn(&Fault, &RegisterFile) -> bool,
        target: impl Display,
    ) -> Option<Firing> {
        if self.fault_active(&[kind]) { self.find_firing(kind, &{ picks }, &{ target }) } else { None }
    }

    #[cold]
    fn find_firing(
        &mut self,
        kind: Kind,
        picks: &dyn Fn(&Fault, &RegisterFile) -> bool,
        target: &dyn Display,
    ) -> Option<Firing> {
        let mut candidates = self.state.faults.live.iter_mut().filter(|live| {
            live.fault.kind() == kind
                && matches!(live.phase, Phase::InForce { .. })
                && picks(&live.fault, self.regs)
        });
        let chosen = candidates.find_map(|live| live.rng.happens(live.fault.repeat.rate).then_some(live))?;
        let firing = Firing { id: chosen.id, fault: chosen.fault.clone(), random: chosen.rng.next_u32() };
        self.fire(firing.id, target);
        Some(firing)
    }

    /// Counts and reports a firing of a fault that is in force, unless it is a lasting one that has fired.
    pub fn fire(&mut self, id: FaultId, target: &dyn Display) {
        let live = &mut self.state.faults.live;
        let Some(place) = live.iter().position(|injected| injected.id == id) else { return };
        let Injected { fault, phase: Phase::InForce { has_fired, .. }, fired, .. } = &mut live[place] else {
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
        self.trace(Event::Fault(id, kind, format_args!("{target}")));
        if spent {
            self.end_round(place);
            self.reschedule_faults();
        }
    }

    /// Adds a fault to the chip. Its trigger is polled before time moves on.
    pub fn inject(&mut self, id: FaultId, fault: Arc<Fault>) {
        let seed = self.timing.seed ^ (u64::from(id.0) << 8 | self.hfi.index() as u64).rotate_right(24);
        let phase = if fault.waits_for_link() { Phase::Dormant } else { self.waiting(&fault) };
        let faults = &mut self.state.faults;
        faults.live.push(Injected { id, fault, phase, fired: 0, rounds: 0, rng: Random::new(seed) });
        faults.needs_poll = true;
        faults.last_write = None;
    }

    /// Ends the fault `id` for good, or all faults if `id` is `None`.
    pub fn clear_faults(&mut self, id: Option<FaultId>) {
        while let Some(place) = self.faults().live.iter().position(|live| id.is_none_or(|id| id == live.id)) {
            self.state.faults.live[place].rounds = u64::MAX;
            self.end_round(place);
        }
        self.reschedule_faults();
    }

    /// Records a register write, for the faults with an `on-write` trigger.
    #[inline]
    pub fn record_write(&mut self, register: RegisterId) {
        self.state.faults.last_write = Some(register);
    }

    /// Whether a trigger may have been met, so that [`Self::advance_faults`] must be called.
    #[inline]
    pub fn faults_need_poll(&self) -> bool {
        self.state.faults.needs_poll
    }

    /// Handles a wakeup of [`Timer::Fault`].
    pub fn fault_timer(&mut self) {
        let faults = &mut self.state.faults;
        faults.needs_poll |= faults.alarm.expire(&mut self.clock);
        faults.last_write = None;
    }

    /// Ends the faults whose time is up and begins those whose trigger is met. Tells whether there were any.
    pub fn advance_faults(
        &mut self,
        port_came_up: bool,
        is_in: impl Fn(&RegisterFile, State) -> bool,
    ) -> bool {
        let now = self.now();
        let written = self.state.faults.last_write.take();
        let mut changed = false;
        let expired =
            |live: &Injected| matches!(live.phase, Phase::InForce { until: Some(end), .. } if end <= now);
        while let Some(place) = self.faults().live.iter().position(expired) {
            self.end_round(place);
            changed = true;
        }
        for place in 0..self.faults().live.len() {
            let Injected { fault, phase, .. } = &self.faults().live[place];
            let mut phase =
                if matches!(phase, Phase::Dormant) && port_came_up { self.waiting(fault) } else { *phase };
            if let Phase::Waiting { earliest, packets } = phase
                && earliest <= now
                && packets <= self.data_packets()
                && fault.trigger.on_write.is_none_or(|register| written == Some(register))
                && fault.trigger.when.is_none_or(|state| is_in(self.regs, state))
            {
                phase = Phase::InForce {
                    until: fault.repeat.duration.map(|span| now + span.into()),
                    has_fired: false,
                };
                changed = true;
            }
            self.state.faults.live[place].phase = phase;
        }
        self.reschedule_faults();
        changed
    }

    fn data_packets(&self) -> u64 {
        self.counters.pio_packets + self.counters.sdma_packets + self.counters.rx_packets
    }

    fn waiting(&self, fault: &Fault) -> Phase {
        let packets = self.data_packets().saturating_add(fault.trigger.after_packets);
        Phase::Waiting { earliest: self.now() + fault.trigger.after.into(), packets }
    }

    /// Takes a fault out of force. One that may fire again waits for its trigger anew.
    fn end_round(&mut self, place: usize) {
        let Injected { id, ref fault, phase, fired, rounds, .. } = self.faults().live[place];
        let kind = fault.kind();
        let rounds = rounds.saturating_add(1);
        let waiting = self.waiting(fault);
        let again = kind.mode() != Mode::Recurring && rounds < fault.repeat.count;
        if kind.mode() == Mode::Lasting && matches!(phase, Phase::InForce { has_fired: true, .. }) {
            self.trace(Event::FaultEnded(id, kind));
        }
        let faults = &mut self.state.faults;
        if again {
            faults.live[place].phase = waiting;
            faults.live[place].rounds = rounds;
        } else {
            faults.live.remove(place);
            faults.over.push((id, fired));
        }
    }

    /// Recomputes which kinds are in force, whether triggers need polling, and the next deadline.
    fn reschedule_faults(&mut self) {
        let now = self.now();
        let faults = &mut self.state.faults;
        faults.in_force = faults.in_force().fold(0, |bits, (_, fault)| bits | 1 << fault.kind() as u32);
        faults.needs_poll = faults.live.iter().any(|live| match live.phase {
            Phase::Dormant => true,
            Phase::Waiting { earliest, .. } => earliest <= now,
            Phase::InForce { .. } => live.fault.kind().mode() == Mode::Instant,
        });
        let deadlines = faults.live.iter().filter_map(|live| match live.phase {
            Phase::Dormant => None,
            Phase::Waiting { earliest, .. } => Some(earliest).filter(|&earliest| earliest > now),
            Phase::InForce { until, .. } => until,
        });
        match deadlines.min() {
            Some(deadline) => faults.alarm.set(&mut self.clock, deadline),
            None => faults.alarm.cancel(),
        }
    }
}

const _: () = assert!(Kind::ALL.len() <= u32::BITS as usize);
