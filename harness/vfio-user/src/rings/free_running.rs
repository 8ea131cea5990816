//! Rings under the wall's clock, and when to spin, doze or sleep for the next access.

use hfi1_csr::Instance;
use hfi1_model::{HfiId, Simulation, Span, Time};
use hfi1_ring::{Consumer, Doorbell};

use super::{ATTENTION, Attached, Rings, SPIN_SLICE};
use crate::Clients;
use crate::clock::WallClock;
use crate::function::Function;

/// The length of a dozing server's sleeps. Writes gather meanwhile, where each would otherwise cost a wake-up.
const NAP: Span = Span::micros(20);

/// Within [`ATTENTION`] of the last access the server spins if reads have come that close, and otherwise it dozes.
#[derive(Default)]
pub(crate) struct FreeRunning {
    rings: Vec<Attached>,
    last_access: Time,
    last_read: Time,
    spin_until: Time,
}

impl Rings for FreeRunning {
    fn attach(&mut self, ring: Attached) {
        self.rings.push(ring);
    }

    fn consumer(&self, number: usize) -> Option<&Consumer> {
        Some(&self.rings.get(number)?.consumer)
    }

    fn drain(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> bool {
        let mut worked = false;
        for Attached { consumer, hfis, .. } in
            self.rings.iter_mut().filter(|ring| ring.consumer.has_accesses())
        {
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

    fn spin(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> bool {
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

    fn before_sleep(&self, wall: Time, sleep: Option<Span>) -> Option<Span> {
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

    fn admits_commands(&self, _: Time) -> bool {
        true
    }
}
