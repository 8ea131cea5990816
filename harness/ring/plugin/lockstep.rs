//! The guest's side of the virtual clock: it stamps each access, charges for it, and keeps to the server's horizon.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::grant::{CpuCosts, Grant, Picos};
use crate::layout::{Access, Message};
use crate::producer::Producer;
use crate::qemu::{Cpu, clock};

/// How long posted writes may gather unseen. A chip takes longer than this to do anything about a packet.
const POSTING: Picos = 250_000;
/// A CPU's budget of instructions knows nothing of charges, so it is worked out anew once they exceed this.
const MAX_UNBUDGETED: Picos = 25_000;
const BLOCK_BYTES: u64 = 64;

/// A [`Lockstep`] that both the scheduler and the accesses of its CPUs use.
#[derive(Clone)]
pub(crate) struct SharedLockstep(Arc<Mutex<Lockstep>>);

impl SharedLockstep {
    pub(crate) fn new(producer: Producer) -> Self {
        let costs = producer.costs();
        Self(Arc::new(Mutex::new(Lockstep {
            producer,
            costs,
            horizon: 0,
            lead: 0,
            last_stamp: 0,
            slice: None,
        })))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Lockstep> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Lockstep {
    producer: Producer,
    costs: CpuCosts,
    /// When the guest must yield.
    pub(crate) horizon: Picos,
    /// How far a CPU may get ahead of the others.
    pub(crate) lead: Picos,
    /// Stamps never go back, because a CPU that is behind may have seen what one that is ahead has done.
    last_stamp: Picos,
    slice: Option<Slice>,
}

/// The run of one CPU.
#[derive(Clone, Copy)]
struct Slice {
    cpu: Cpu,
    end: Picos,
    charged: Picos,
}

impl Lockstep {
    /// Says that the guest has nothing to do before `time`, and waits for the leave to go on.
    pub(crate) fn yield_until(&mut self, time: Picos) -> Grant {
        let (_, grant) = self.producer.ask(Message::Yield, time);
        (self.horizon, self.lead) = (grant.horizon, grant.lead);
        grant
    }

    /// Asks for the next pause to come soon after `time`.
    pub(crate) fn ask_for_host(&mut self, time: Picos) {
        if self.producer.has_room() {
            self.producer.post(Message::NeedsHost, 0, time);
        }
    }

    /// Says that `cpu` now runs until `end`.
    pub(crate) fn begin_slice(&mut self, cpu: Cpu, end: Picos) {
        self.slice = Some(Slice { cpu, end, charged: 0 });
    }

    pub(crate) fn end_slice(&mut self) {
        self.slice = None;
    }

    /// Returns the value of a read. An access that no CPU makes, such as gdb's, is left to the socket.
    pub(crate) fn access(&mut self, access: Access, data: u64) -> Option<u64> {
        self.slice?;
        if access.is_read {
            let value = self.wait_for_model(Message::Access(access));
            self.charge(self.costs.read);
            return Some(value);
        }
        if !self.producer.has_room() {
            self.wait_for_model(Message::CatchUp);
        }
        self.last_stamp = self.last_stamp.max(clock::now());
        self.producer.post(Message::Access(access), data, self.last_stamp);
        self.horizon = self.horizon.min(self.last_stamp.saturating_add(POSTING));
        self.charge(self.costs.block_store * u64::from(access.bytes) / BLOCK_BYTES);
        Some(0)
    }

    /// Brings the model up to an access that the socket carries without a time. It costs as much as a read.
    pub(crate) fn before_socket(&mut self) {
        if self.slice.is_some() {
            self.wait_for_model(Message::CatchUp);
            // The access may make the chip do something sooner.
            self.horizon = 0;
            self.charge(self.costs.read);
        }
    }

    fn wait_for_model(&mut self, message: Message) -> u64 {
        let now = clock::now();
        let (value, grant) = self.producer.ask(message, self.last_stamp.max(now));
        (self.last_stamp, self.horizon, self.lead) = (grant.start, grant.horizon, grant.lead);
        self.charge(grant.start.saturating_sub(now));
        value
    }

    /// Also ends the slice, if its budget would take the CPU too far.
    fn charge(&mut self, span: Picos) {
        clock::charge(span);
        if let Some(Slice { cpu, end, charged }) = &mut self.slice {
            *charged += span;
            if self.horizon < *end || *charged > MAX_UNBUDGETED {
                cpu.exit();
            }
        }
    }
}
