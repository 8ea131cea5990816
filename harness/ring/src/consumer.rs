//! The server's end of a ring. It trusts nothing in the shared memory, and never waits for QEMU.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use crate::layout::{Access, Doorbell, SLOTS, Shared};
use crate::linux::{self, Mapping};

/// The files of one ring, which carries the accesses of one QEMU to all its HFIs.
#[derive(Clone, Debug)]
pub struct Ring {
    /// The shared memory.
    pub memory: Arc<File>,
    /// The eventfd that wakes the server.
    pub doorbell: Arc<File>,
}

impl Ring {
    /// An empty ring.
    pub fn new() -> io::Result<Self> {
        let memory = File::from(memfd_create("hfi1-ring", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?);
        memory.set_len(size_of::<Shared>() as u64)?;
        fcntl_add_seals(&memory, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL)?;
        let doorbell = File::from(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        Ok(Self { memory: Arc::new(memory), doorbell: Arc::new(doorbell) })
    }

    /// How many accesses the server has taken, modulo 2^32.
    pub fn carried(&self) -> io::Result<u32> {
        Ok(Mapping::new(&self.memory)?.server.consumed.load(Acquire))
    }
}

/// Takes accesses out of a ring.
pub struct Consumer {
    shared: Mapping,
    doorbell: Arc<File>,
    consumed: u32,
}

impl Consumer {
    /// The only consumer of a new `ring`.
    pub fn new(ring: &Ring) -> io::Result<Self> {
        Ok(Self { shared: Mapping::new(&ring.memory)?, doorbell: Arc::clone(&ring.doorbell), consumed: 0 })
    }

    /// Whether any access waits.
    #[inline]
    pub fn has_accesses(&self) -> bool {
        self.shared.guest.produced.load(SeqCst) != self.consumed
    }

    /// Gives `serve` each access that waits, with its data, which a read replaces.
    #[inline]
    pub fn drain(&mut self, mut serve: impl FnMut(Access, &mut [u8])) {
        let Shared { guest, server, sleepers, .. } = &*self.shared;
        let produced = guest.produced.load(Acquire);
        // No plugin gets further ahead than that, so this only bounds the work that a wild count causes.
        for ahead in (1..=produced.wrapping_sub(self.consumed).min(SLOTS)).rev() {
            let slot = self.shared.slot(produced.wrapping_sub(ahead));
            let access = Access::from(slot.access.load(Relaxed));
            let mut data = slot.data.load(Relaxed).to_le_bytes();
            serve(access, &mut data[..access.bytes.into()]);
            if access.is_read {
                server.answer.store(u64::from_le_bytes(data), Relaxed);
            }
        }
        self.consumed = produced;
        server.core.store(linux::sched_getcpu(), Relaxed);
        server.consumed.store(produced, SeqCst);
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
