//! QEMU's end of a ring.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use crate::grant::{CpuCosts, Grant, Picos};
use crate::layout::{Access, Doorbell, Message, SLOTS};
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
        self.push(Message::Access(access), data, 0);
        if !access.is_read {
            self.ring_if(Doorbell::Always);
            return Ok(0);
        }
        self.await_empty(&round_trip)?;
        Ok(self.shared.server.answer.load(Relaxed))
    }

    /// What the guest's work costs under the virtual clock.
    pub fn costs(&self) -> CpuCosts {
        self.shared.grant.load_costs()
    }

    /// Whether there is room to [`Self::post`] a message, and to [`Self::ask`] after that.
    pub fn has_room(&self) -> bool {
        self.produced.wrapping_sub(self.consumed) < SLOTS - 1
    }

    /// Under the virtual clock, posts a message that has no answer. The server need not see it before the next question.
    pub fn post(&mut self, message: Message, data: u64, time: Picos) {
        self.push(message, data, time);
    }

    /// Under the virtual clock, sends any other message. Returns the value of a read, and the server's grant.
    ///
    /// The wait has no limit, because the server holds the clock on purpose. If it dies, its QEMU is killed.
    pub fn ask(&mut self, message: Message, time: Picos) -> (u64, Grant) {
        self.push(message, 0, time);
        self.ring_if(Doorbell::ForReads);
        if !self.spin() {
            while !self.sleep() {}
        }
        self.consumed = self.produced;
        (self.shared.server.answer.load(Relaxed), self.shared.grant.load())
    }

    fn push(&mut self, message: Message, data: u64, time: Picos) {
        let slot = self.shared.slot(self.produced);
        slot.message.store(message.into(), Relaxed);
        slot.data.store(data, Relaxed);
        slot.time.store(time, Relaxed);
        self.produced = self.produced.wrapping_add(1);
        self.shared.guest.core.store(linux::sched_getcpu(), Relaxed);
        self.shared.guest.produced.store(self.produced, SeqCst);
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

    /// Spins briefly, unless that would keep the server or another guest off its core. Tells whether the ring is empty.
    fn spin(&self) -> bool {
        let start = Instant::now();
        while !self.is_empty() {
            let server = &self.shared.server;
            if server.core.load(Relaxed) == linux::sched_getcpu()
                || server.is_passed_over.load(Relaxed) != 0
                || start.elapsed() > SPIN_LIMIT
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
