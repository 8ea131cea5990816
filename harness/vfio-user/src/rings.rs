//! Serving the register accesses that come through rings, and when to spin, doze or sleep for the next.

use std::ops::Range;

use hfi1_csr::Instance;
use hfi1_model::{HfiId, Simulation, Span, Time};
use hfi1_ring::{Consumer, Doorbell};
use rustix::event::{PollFd, PollFlags};

use crate::Clients;
use crate::clock::WallClock;
use crate::function::Function;

/// How long the server expects a further access. After reads that were so close it spins, and otherwise it dozes.
const ATTENTION: Span = Span::micros(300);
/// The length of a dozing server's sleeps. Writes gather meanwhile, where each would otherwise cost a wake-up.
const NAP: Span = Span::micros(20);
/// How long the server spins before it looks at the sockets again.
const SPIN_SLICE: Span = Span::micros(25);

struct Attached {
    consumer: Consumer,
    /// The HFIs of the ring's guest. It reaches no other.
    hfis: Range<usize>,
}

#[derive(Default)]
pub(crate) struct Rings {
    rings: Vec<Attached>,
    last_access: Time,
    last_read: Time,
    spin_until: Time,
}

impl Rings {
    pub(crate) fn attach(&mut self, consumer: Consumer, hfis: Range<usize>) {
        self.rings.push(Attached { consumer, hfis });
    }

    pub(crate) fn interests(&self) -> impl Iterator<Item = PollFd<'_>> {
        self.rings.iter().map(|ring| PollFd::from_borrowed_fd(ring.consumer.doorbell(), PollFlags::IN))
    }

    /// Serves all accesses that wait, and tells whether there were any.
    pub(crate) fn drain(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> bool {
        let mut worked = false;
        for Attached { consumer, hfis } in self.rings.iter_mut().filter(|ring| ring.consumer.has_accesses()) {
            let wall = clock.tick();
            let mut has_read = false;
            consumer.drain(|access, data| {
                if hfis.contains(&access.hfi.into()) {
                    let hfi = HfiId::wrapping(access.hfi.into());
                    Function { simulation, clock, hfi, is_on_ring: true }.serve_from_ring(access, data);
                }
                has_read |= access.is_read;
            });
            let is_read_loop = has_read && wall - std::mem::replace(&mut self.last_read, wall) < ATTENTION;
            if consumer.shares_core() {
                self.spin_until = Time::ZERO;
            } else if is_read_loop || wall < self.spin_until {
                self.spin_until = wall + ATTENTION;
            }
            self.last_access = wall;
            worked = true;
        }
        worked
    }

    /// Keeps serving for a moment if a guest reads in a loop. Tells whether there was any work.
    pub(crate) fn spin(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> bool {
        let end = clock.wall() + SPIN_SLICE;
        let mut worked = false;
        while clock.wall() < self.spin_until.min(end) {
            if self.drain(simulation, clock) {
                worked = true;
            } else {
                clock.tick();
                worked |= clock.run_events(simulation);
                std::hint::spin_loop();
            }
        }
        worked
    }

    /// Asks for the doorbell before a sleep of at most `sleep`, and returns how long that may now be.
    pub(crate) fn before_sleep(&self, wall: Time, sleep: Option<Span>) -> Option<Span> {
        if self.rings.is_empty() {
            return sleep;
        }
        if sleep == Some(Span::ZERO) || wall < self.spin_until {
            return Some(Span::ZERO);
        }
        let is_dozing = wall < self.last_access + ATTENTION;
        let doorbell = if is_dozing { Doorbell::ForReads } else { Doorbell::Always };
        self.rings.iter().for_each(|ring| ring.consumer.want(doorbell));
        if self.rings.iter().any(|ring| ring.consumer.has_accesses()) {
            return Some(Span::ZERO);
        }
        sleep.into_iter().chain(is_dozing.then_some(NAP)).min()
    }

    /// `has_rung` is asked once for each of the [`Self::interests`].
    pub(crate) fn after_sleep(&self, mut has_rung: impl FnMut() -> bool) {
        for Attached { consumer, .. } in &self.rings {
            consumer.want(Doorbell::Never);
            if has_rung() {
                consumer.silence();
            }
        }
    }
}
