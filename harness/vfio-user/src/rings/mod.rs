//! Serving the register accesses that come through rings, under either clock.

mod conductor;
mod free_running;
mod guest;

use std::ops::Range;

use hfi1_model::{Simulation, Span, Time};
use hfi1_ring::{Attendant, Consumer};

pub(crate) use self::conductor::Conductor;
pub(crate) use self::free_running::FreeRunning;
use crate::Clients;
use crate::clock::WallClock;

/// How long the server expects a further message from a guest that has just had an answer.
const ATTENTION: Span = Span::micros(300);
/// How long the server spins before it looks at the sockets again.
const SPIN_SLICE: Span = Span::micros(25);

/// The server's end of one guest's ring.
pub(crate) struct Attached {
    pub(crate) consumer: Consumer,
    pub(crate) attendant: Attendant,
    /// The HFIs of the ring's guest. It reaches no other.
    pub(crate) hfis: Range<usize>,
}

/// All the rings of a server. Its loop calls [`Self::spin`], [`Self::before_sleep`] and [`Self::drain`] in turn.
pub(crate) trait Rings: Send {
    fn attach(&mut self, ring: Attached);

    /// The ring with this number, in the order of their attachment.
    fn consumer(&self, number: usize) -> Option<&Consumer>;

    /// Keeps serving for a moment if more is expected. Tells whether there was any work.
    fn spin(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> bool;

    /// Asks for the doorbells before a sleep of at most `sleep`, and returns how long that may now be.
    fn before_sleep(&self, wall: Time, sleep: Option<Span>) -> Option<Span>;

    /// Serves what must come before the messages on the sockets. Tells whether there was any work.
    fn drain(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> bool;

    /// Whether the supervisor may change the model now.
    fn admits_commands(&self, wall: Time) -> bool;
}

impl dyn Rings {
    pub(crate) fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        (0..).map_while(|number| self.consumer(number))
    }
}
