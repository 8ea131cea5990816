//! QEMU's end of a ring.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use crate::layout::{Access, Doorbell, SLOTS};
use crate::linux::{self, Mapping};

/// How long a read spins for its answer. If that were shorter than waking an idle core takes in a virtual machine, each
/// side would fall asleep just before the other has woken, for every read of a loop.
const SPIN_LIMIT: Duration = Duration::from_micros(300);
/// How long a read sleeps before it asks whether the server is still there.
const SLEEP_LIMIT: Duration = Duration::from_millis(100);

/// The server did not take the access, and will take no other.
#[derive(Debug, PartialEq, Eq)]
pub struct ServerGone;

/// Puts accesses into a ring.
pub struct Producer {
    shared: Mapping,
    doorbell: File,
    produced: u32,
    /// The server's count when it was last looked at. Each look costs a cache miss.
    consumed: u32,
}

impl Producer {
    /// Goes on where an earlier producer has left the ring.
    pub fn new(memory: &File, doorbell: File) -> io::Result<Self> {
        let shared = Mapping::new(memory)?;
        let (produced, consumed) = (shared.guest.produced.load(SeqCst), shared.server.consumed.load(SeqCst));
        Ok(Self { shared, doorbell, produced, consumed })
    }

    /// Posts a write of `data`, or makes a read and returns its value.
    ///
    /// A server that is slow to answer is left to `round_trip`, which sends any request over the socket and tells
    /// whether a reply came. The server empties the ring before it replies, so a server that has died or stopped is
    /// met exactly as it is without a ring.
    pub fn access(
        &mut self,
        access: Access,
        data: u64,
        round_trip: impl Fn() -> bool,
    ) -> Result<u64, ServerGone> {
        if self.produced.wrapping_sub(self.consumed) >= SLOTS {
            self.consumed = self.shared.server.consumed.load(Acquire);
            if self.produced.wrapping_sub(self.consumed) >= SLOTS {
                self.await_empty(&round_trip)?;
            }
        }
        let slot = self.shared.slot(self.produced);
        slot.access.store(access.into(), Relaxed);
        slot.data.store(data, Relaxed);
        self.produced = self.produced.wrapping_add(1);
        self.shared.guest.core.store(linux::sched_getcpu(), Relaxed);
        self.shared.guest.produced.store(self.produced, SeqCst);
        if !access.is_read {
            self.ring_if(Doorbell::Always);
            return Ok(0);
        }
        self.await_empty(&round_trip)?;
        Ok(self.shared.server.answer.load(Relaxed))
    }

    /// Rings the doorbell, if the server has asked for at least `wanted`.
    fn ring_if(&self, wanted: Doorbell) {
        let asked = &self.shared.sleepers.server;
        if asked.load(SeqCst) >= wanted as u32 {
            asked.store(Doorbell::Never as u32, SeqCst);
            // An eventfd refuses a write only when it is full of earlier ones.
            let _ = (&self.doorbell).write(&1u64.to_ne_bytes());
        }
    }

    fn await_empty(&mut self, round_trip: impl Fn() -> bool) -> Result<(), ServerGone> {
        self.ring_if(Doorbell::ForReads);
        if !(self.spin() || self.sleep() || round_trip() && self.is_empty()) {
            return Err(ServerGone);
        }
        self.consumed = self.produced;
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.shared.server.consumed.load(SeqCst) == self.produced
    }

    /// Spins briefly, unless that would keep the server off its core. Tells whether the ring is empty.
    fn spin(&self) -> bool {
        let start = Instant::now();
        while !self.is_empty() {
            if self.shared.server.core.load(Relaxed) == linux::sched_getcpu() || start.elapsed() > SPIN_LIMIT
            {
                return false;
            }
            std::hint::spin_loop();
        }
        true
    }

    /// Sleeps until the ring is empty or [`SLEEP_LIMIT`] has passed. Tells whether it is empty.
    fn sleep(&self) -> bool {
        let start = Instant::now();
        loop {
            self.shared.sleepers.guest.store(1, SeqCst);
            let seen = self.shared.server.consumed.load(SeqCst);
            match SLEEP_LIMIT.checked_sub(start.elapsed()) {
                Some(left) if seen != self.produced => {
                    linux::futex_wait(&self.shared.server.consumed, seen, left)
                }
                _ => {
                    self.shared.sleepers.guest.store(0, Relaxed);
                    return seen == self.produced;
                }
            }
        }
    }
}
