//! The server's end of a ring. It trusts nothing in the shared memory, and never waits for QEMU.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use crate::attendant::Attendant;
use crate::grant::{CpuCosts, Grant, Picos};
use crate::layout::{Access, Doorbell, Message, SLOTS, Shared};
use crate::linux::{self, Mapping};

/// The files of one ring, which carries the accesses of one QEMU to all its HFIs.
#[derive(Clone, Debug)]
pub struct Ring {
    /// The shared memory.
    pub memory: Arc<File>,
    /// The eventfd that wakes the server.
    pub doorbell: Arc<File>,
    /// Those who answer the ring's guest.
    pub attendant: Attendant,
}

impl Ring {
    /// An empty ring.
    pub fn new() -> io::Result<Self> {
        let memory = File::from(memfd_create("hfi1-ring", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        memory.set_len(size_of::<Shared>() as u64)?;
        fcntl_add_seals(&memory, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        let doorbell = File::from(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        Ok(Self { memory: Arc::new(memory), doorbell: Arc::new(doorbell), attendant: Attendant::default() })
    }

    /// How many accesses the server has taken, modulo 2^32.
    pub fn carried(&self) -> io::Result<u32> {
        Ok(Mapping::new(&self.memory)?.server.consumed.load(Acquire))
    }

    /// Whether the plugin has sent anything.
    pub fn has_begun(&self) -> io::Result<bool> {
        Ok(Mapping::new(&self.memory)?.guest.produced.load(Acquire) != 0)
    }

    /// Under the virtual clock, the model time of the server's last answer.
    pub fn time(&self) -> io::Result<Picos> {
        Ok(Mapping::new(&self.memory)?.grant.load().start)
    }
}

/// Takes accesses out of a ring.
pub struct Consumer {
    shared: Mapping,
    doorbell: Arc<File>,
    taken: u32,
}

impl Consumer {
    /// The only consumer of a new `ring`.
    pub fn new(ring: &Ring) -> io::Result<Self> {
        Ok(Self { shared: Mapping::new(&ring.memory)?, doorbell: Arc::clone(&ring.doorbell), taken: 0 })
    }

    /// Whether any access waits.
    #[inline]
    pub fn has_accesses(&self) -> bool {
        self.shared.guest.produced.load(SeqCst) != self.taken
    }

    /// Gives `serve` each access that waits, with its data, which a read replaces.
    #[inline]
    pub fn drain(&mut self, mut serve: impl FnMut(Access, &mut [u8])) {
        let mut answer = 0;
        self.take(|message, data, _| {
            if let Message::Access(access) = message {
                let mut data = data.to_le_bytes();
                serve(access, &mut data[..access.bytes.into()]);
                if access.is_read {
                    answer = u64::from_le_bytes(data);
                }
            }
        });
        self.release(answer);
    }

    /// Gives `each` the messages that wait, with their data and their time. The plugin does not learn of that.
    #[inline]
    pub fn take(&mut self, mut each: impl FnMut(Message, u64, Picos)) {
        let produced = self.shared.guest.produced.load(Acquire);
        // No plugin gets further ahead than that, so this only bounds the work that a wild count causes.
        for ahead in (1..=produced.wrapping_sub(self.taken).min(SLOTS)).rev() {
            let slot = self.shared.slot(produced.wrapping_sub(ahead));
            each(slot.message.load(Relaxed).into(), slot.data.load(Relaxed), slot.time.load(Relaxed));
        }
        self.taken = produced;
    }

    /// Says what the guest's work costs, before its QEMU starts.
    pub fn set_costs(&self, costs: CpuCosts) {
        self.shared.grant.store_costs(costs);
    }

    /// Answers the last message that was taken, with the `value` of a read.
    pub fn answer(&self, value: u64, grant: &Grant) {
        self.shared.grant.store(grant);
        self.shared.server.is_passed_over.store(0, Relaxed);
        self.release(value);
    }

    /// Tells the plugin that its answer will take a while.
    pub fn pass_over(&self) {
        self.shared.server.is_passed_over.store(1, Relaxed);
    }

    #[inline]
    fn release(&self, answer: u64) {
        let Shared { server, sleepers, .. } = &*self.shared;
        server.answer.store(answer, Relaxed);
        server.core.store(linux::sched_getcpu(), Relaxed);
        server.consumed.store(self.taken, SeqCst);
        if sleepers.guest.load(SeqCst) != 0 {
            linux::futex_wake(&server.consumed);
        }
    }

    /// Whether the last access came from the core that this thread is on, so that spinning would hold up the next.
    #[inline]
    pub fn shares_core(&self) -> bool {
        self.shared.guest.core.load(Relaxed) == linux::sched_getcpu()
    }

    /// Says when the plugin is to ring. Before a sleep, [`Self::has_accesses`] must be asked after this.
    #[inline]
    pub fn want(&self, doorbell: Doorbell) {
        self.shared.sleepers.server.store(doorbell as u32, SeqCst);
    }

    /// A descriptor that is readable from a ring until [`Self::silence`].
    pub fn doorbell(&self) -> BorrowedFd<'_> {
        self.doorbell.as_fd()
    }

    /// Forgets that the doorbell has rung.
    pub fn silence(&self) {
        // The read fails only if it has not.
        let _ = (&*self.doorbell).read(&mut [0; 8]);
    }
}
