//! The virtual clock: the model and the guests take turns, in the order of their times.
//!
//! Only one of them runs at any moment, and what runs next depends on nothing but model time and the seed. So a run
//! repeats. The host gets its say at *pauses*, during which the clock stands still.

use hfi1_model::{Simulation, Span, Time, Timing};
use hfi1_ring::{Consumer, CpuCosts, Doorbell};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

use super::guest::{Guest, State};
use super::{ATTENTION, Attached, Rings, SPIN_SLICE};
use crate::Clients;
use crate::clock::WallClock;

/// The least that a guest runs before it stops for the model's next event. It may see that event so much too late.
const GRAIN: Span = Span::nanos(40);
/// While the chips write to memory, a CPU gets at most so far ahead of any other.
const LEAST_LEAD: Span = Span::nanos(250);
/// Each change of CPU is slow to emulate, so the lead grows to this fraction of the time since the last such write.
const LEAD_SHARE: u64 = 32;
const MOST_LEAD: Span = Span::micros(100);

/// The time between pauses while a guest is at work. Its disks and shares answer within this.
const PAUSE_INTERVAL: Span = Span::micros(200);
/// How soon they answer a guest that has nothing else to do.
const HOST_LATENCY: Span = Span::micros(5);
const IDLE_PAUSE_INTERVAL: Span = Span::millis(20);
/// How many pauses follow a guest's work at the shorter interval. The second passes on what one guest sent to another.
const EAGER_PAUSES: u8 = 2;

/// On the wall: how often a pause asks whether the host is done, and lets QEMU answer its monitor meanwhile.
const HOST_POLL: Span = Span::micros(50);
const MONITOR_POLL: Span = Span::millis(2);
/// On the wall: how often the server looks whether a silent guest has gone.
const PRESENCE_POLL: Span = Span::millis(20);
/// On the wall: how long a command waits for a pause, if a guest does not yield.
const COMMAND_PATIENCE: Span = Span::millis(2000);

/// A stop of the clock, in which each QEMU in turn exchanges data with the host.
struct Pause {
    /// The guest whose turn it is.
    guest: usize,
    /// When on the wall to go on with it.
    next_look: Time,
    /// When on the wall its QEMU gets a round even if the host is still busy.
    next_round: Time,
}

pub(crate) struct Conductor {
    guests: Vec<Guest>,
    costs: CpuCosts,
    interrupt_latency: Span,
    random: Xoshiro256PlusPlus,
    /// The guest that has had the last answer, and when on the wall.
    last_answer: Option<(usize, Time)>,
    /// The count of DMA writes, and when it last changed.
    last_traffic: (u64, Time),
    pause: Option<Pause>,
    next_pause: Time,
    eager_pauses: u8,
    /// When the last pause began, in model time and on the wall.
    last_pause: (Time, Time),
}

impl Conductor {
    pub(crate) fn new(timing: &Timing) -> Self {
        let costs = CpuCosts {
            instruction: timing.cpu_instruction.as_picos().max(1),
            pause: timing.cpu_pause.as_picos(),
            read: timing.register_read.as_picos(),
            block_store: timing.block_store.as_picos(),
        };
        Self {
            guests: Vec::new(),
            costs,
            interrupt_latency: timing.interrupt_latency,
            random: Xoshiro256PlusPlus::seed_from_u64(timing.seed),
            last_answer: None,
            last_traffic: (0, Time::ZERO),
            pause: None,
            next_pause: Time::ZERO,
            eager_pauses: 0,
            last_pause: (Time::ZERO, Time::ZERO),
        }
    }

    /// Does the next thing, if all guests are waiting. Tells whether a guest has been let run.
    fn conduct(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> bool {
        let running = self.guests.iter_mut().filter(|guest| guest.state == State::Running);
        if let Some(since) = running.filter_map(Guest::collect).min().filter(|_| self.pause.is_none()) {
            self.next_pause = self.next_pause.min(since.max(simulation.now()) + HOST_LATENCY);
        }
        if self.guests.iter().any(|guest| guest.state == State::Running) {
            return false;
        }
        if self.pause.is_some() {
            self.continue_pause(simulation.now(), clock.wall());
            return false;
        }
        let Some((due, next)) = self.run_model(simulation, clock) else { return false };
        if due >= self.next_pause {
            self.begin_pause(clock.wall());
            return false;
        }
        self.resume(next, simulation, clock);
        true
    }

    /// Runs events and posted writes until a guest or a pause is due. Gives the guest that is due first, and when.
    fn run_model(
        &mut self,
        simulation: &mut Simulation<Clients>,
        clock: &mut WallClock,
    ) -> Option<(Time, usize)> {
        loop {
            self.observe(simulation);
            let (due, next) = self.earliest(|_, guest| guest.due())?;
            let goal = due.min(self.next_pause);
            let write = self.earliest(|_, guest| guest.next_write().filter(|&time| time <= goal));
            let limit = write.map_or(goal, |(time, _)| time);
            if !simulation.step(limit) {
                simulation.run_until(limit);
                let Some((_, writer)) = write else { return Some((due, next)) };
                self.guests[writer].write(simulation, clock);
            }
        }
    }

    /// Notes what the model has just done to the guests.
    fn observe(&mut self, simulation: &mut Simulation<Clients>) {
        let (now, clients) = (simulation.now(), simulation.host_mut());
        if clients.dma_writes != self.last_traffic.0 {
            self.last_traffic = (clients.dma_writes, now);
        }
        self.guests
            .iter_mut()
            .for_each(|guest| guest.expect_interrupts(clients, now + self.interrupt_latency));
    }

    fn earliest(&self, time: impl Fn(usize, &Guest) -> Option<Time>) -> Option<(Time, usize)> {
        self.guests.iter().enumerate().filter_map(|(index, guest)| Some((time(index, guest)?, index))).min()
    }

    fn resume(&mut self, next: usize, simulation: &mut Simulation<Clients>, clock: &mut WallClock) {
        let (now, value) = (simulation.now(), self.guests[next].read(simulation, clock));
        self.observe(simulation);
        self.next_pause = self.next_pause.min(now + PAUSE_INTERVAL);
        self.eager_pauses = EAGER_PAUSES;
        let lead = self.lead(now);
        let other = self.earliest(|index, guest| guest.due().filter(|_| index != next));
        let write = self.earliest(|_, guest| guest.next_write());
        let bounds = [other, write].into_iter().flatten().map(|(time, _)| time + lead);
        let event = simulation.next_due().map(|due| due.max(now + GRAIN));
        self.guests[next].resume(value, now, bounds.chain(event).fold(self.next_pause, Time::min), lead);
        self.note_answer(next, clock.wall());
    }

    /// The seed takes up to half off each lead, so that another seed gives another interleaving.
    fn lead(&mut self, now: Time) -> Span {
        let share = Span::picos((now - self.last_traffic.1).as_picos() / LEAD_SHARE);
        let most = share.clamp(LEAST_LEAD, MOST_LEAD).as_picos();
        Span::picos(most - self.random.next_u64() % (most / 2))
    }

    fn note_answer(&mut self, guest: usize, wall: Time) {
        if let Some((earlier, _)) =
            self.last_answer.replace((guest, wall)).filter(|&(earlier, _)| earlier != guest)
        {
            self.guests[earlier].ring.consumer.pass_over();
        }
    }

    fn begin_pause(&mut self, wall: Time) {
        let (earlier, earlier_wall) = self.last_pause;
        let is_paced =
            self.guests.iter().any(|guest| guest.state != State::Gone && guest.ring.attendant.is_paced());
        let start = if is_paced { wall.max(earlier_wall + (self.next_pause - earlier)) } else { wall };
        self.last_pause = (self.next_pause, start);
        self.pause = Some(Pause { guest: 0, next_look: start, next_round: start + MONITOR_POLL });
    }

    fn continue_pause(&mut self, now: Time, wall: Time) {
        let Some(pause) = self.pause.as_mut().filter(|pause| pause.next_look <= wall) else { return };
        // A guest that stands in the middle of an instruction has its turn in the next pause.
        let Some(index) = (pause.guest..self.guests.len()).find(|&index| self.guests[index].has_yielded())
        else {
            self.pause = None;
            self.eager_pauses = self.eager_pauses.saturating_sub(1);
            self.next_pause = now + if self.eager_pauses > 0 { PAUSE_INTERVAL } else { IDLE_PAUSE_INTERVAL };
            return;
        };
        let is_settled = self.guests[index].ring.attendant.is_settled();
        if !is_settled && wall < pause.next_round {
            pause.next_look = wall + HOST_POLL;
            return;
        }
        *pause = Pause {
            guest: index + usize::from(is_settled),
            next_look: wall,
            next_round: wall + MONITOR_POLL,
        };
        self.guests[index].serve_host(now);
        self.note_answer(index, wall);
    }

    /// Whether the next message should come so soon that it is worth spinning for.
    fn expects_message(&self, wall: Time) -> bool {
        self.last_answer.is_some_and(|(index, answered)| {
            let guest = &self.guests[index];
            guest.state == State::Running && wall < answered + ATTENTION && !guest.ring.consumer.shares_core()
        })
    }
}

impl Rings for Conductor {
    fn attach(&mut self, ring: Attached) {
        ring.consumer.set_costs(self.costs);
        self.guests.push(Guest::new(ring));
    }

    fn consumer(&self, number: usize) -> Option<&Consumer> {
        Some(&self.guests.get(number)?.ring.consumer)
    }

    fn spin(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> bool {
        self.guests.iter_mut().for_each(|guest| guest.check_presence(simulation.host()));
        let end = clock.tick() + SPIN_SLICE;
        let mut worked = self.conduct(simulation, clock);
        // Each step of a pause returns to the server's loop, so that no command misses it.
        while self.pause.is_none() && self.expects_message(clock.tick()) && clock.wall() < end {
            std::hint::spin_loop();
            worked |= self.conduct(simulation, clock);
        }
        worked
    }

    fn before_sleep(&self, wall: Time, sleep: Option<Span>) -> Option<Span> {
        let mut running = self.guests.iter().filter(|guest| guest.state == State::Running).peekable();
        let longest = if self.expects_message(wall) {
            Span::ZERO
        } else if running.peek().is_some() {
            let has_sent = |guest: &Guest| {
                guest.ring.consumer.want(Doorbell::ForReads);
                guest.ring.consumer.has_accesses()
            };
            if running.any(has_sent) { Span::ZERO } else { PRESENCE_POLL }
        } else if self.guests.iter().all(|guest| guest.state == State::Gone) {
            return sleep;
        } else {
            self.pause.as_ref().map_or(Span::ZERO, |pause| pause.next_look - wall)
        };
        Some(sleep.map_or(longest, |sleep| sleep.min(longest)))
    }

    /// A guest catches up before it sends an access over the socket.
    fn drain(&mut self, _: &mut Simulation<Clients>, _: &mut WallClock) -> bool {
        false
    }

    fn admits_commands(&self, wall: Time) -> bool {
        self.pause.is_some()
            || self.guests.iter().all(|guest| guest.state == State::Gone)
            || self.last_answer.is_none_or(|(_, answered)| wall > answered + COMMAND_PATIENCE)
    }
}
