//! Keeps model time in step with the wall, since vfio-user carries no time, unless the guests lead it.

use std::time::Instant;

use hfi1_model::{Host, Simulation, Span, Time};

/// How far ahead of the wall clock events are run. No sleep is so short, and drivers bound some waits by counting polls.
const LOOKAHEAD: Span = Span::micros(100);

/// How many events are run before the sockets are polled again.
const EVENTS_AT_ONCE: usize = 256;

/// A driver that reads again this soon is in a loop, and waking up for its next read would cost more than waiting.
const READ_LOOP: Span = Span::micros(150);

/// What model time follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Leader {
    Wall,
    /// The virtual clock. Only the conductor runs the model then, and an input arrives at the model's time.
    Guests,
}

/// The wall clock, in model time. It moves only at [`Self::tick`].
pub(crate) struct WallClock {
    pub(crate) leader: Leader,
    started: Instant,
    origin: Time,
    wall: Time,
    last_read: Time,
    awake_until: Time,
}

impl WallClock {
    /// Takes `origin` for the present.
    pub(crate) fn new(origin: Time, leader: Leader) -> Self {
        Self {
            leader,
            started: Instant::now(),
            origin,
            wall: origin,
            last_read: Time::ZERO,
            awake_until: Time::ZERO,
        }
    }

    pub(crate) fn tick(&mut self) -> Time {
        self.wall = self.origin + Span::from(self.started.elapsed());
        self.wall
    }

    /// Sets the clock forward if the supervisor has run the model ahead of it, as for a packet from a machine whose clock
    /// is ahead. Events would otherwise wait for the difference.
    pub(crate) fn keep_up_with(&mut self, model: Time) {
        if self.leader == Leader::Wall && model > self.tick() + LOOKAHEAD {
            self.origin = self.origin + (model - (self.wall + LOOKAHEAD));
        }
    }

    pub(crate) fn wall(&self) -> Time {
        self.wall
    }

    pub(crate) fn note_read(&mut self) {
        if self.wall - std::mem::replace(&mut self.last_read, self.wall) < READ_LOOP {
            self.awake_until = self.wall + READ_LOOP;
        }
    }

    pub(crate) fn expects_read(&self) -> bool {
        self.wall < self.awake_until
    }

    /// Runs what is due, and gives the time of an input that arrives now.
    ///
    /// A guest can order more work than the model does in real time. Then model time falls behind the wall for a
    /// while, and the input does not wait for it.
    #[inline]
    pub(crate) fn catch_up<H: Host>(&self, simulation: &mut Simulation<H>) -> Time {
        if self.leader == Leader::Guests {
            return simulation.now();
        }
        let is_behind = simulation.run_events(self.wall, EVENTS_AT_ONCE) == EVENTS_AT_ONCE;
        if is_behind { simulation.now() } else { self.wall.max(simulation.now()) }
    }

    /// Runs a batch of the events that are due or nearly so, and tells whether there were any.
    pub(crate) fn run_events<H: Host>(&self, simulation: &mut Simulation<H>) -> bool {
        self.leader == Leader::Wall && simulation.run_events(self.wall + LOOKAHEAD, EVENTS_AT_ONCE) > 0
    }

    /// How long until [`Self::run_events`] has work. Sleeps overrun by about as much as this is early.
    pub(crate) fn until_next_event<H: Host>(&self, simulation: &Simulation<H>) -> Option<Span> {
        simulation.next_due().filter(|_| self.leader == Leader::Wall).map(|due| due - (self.wall + LOOKAHEAD))
    }
}
