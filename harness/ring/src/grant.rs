//! What the server tells a guest that runs on the virtual clock.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

/// A model time or a span of it, in picoseconds.
pub type Picos = u64;

/// How much model time a guest's CPU takes for its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuCosts {
    /// Any instruction. It is not 0.
    pub instruction: Picos,
    /// What a `pause` adds to that.
    pub pause: Picos,
    /// What a read of a register adds.
    pub read: Picos,
    /// What the stores of 64 bytes to the HFI add.
    pub block_store: Picos,
}

/// An MSI-X message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupt {
    /// The HFI's number in its twin.
    pub hfi: u8,
    /// The vector.
    pub vector: u8,
}

/// The leave to run on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// The model's time.
    pub start: Picos,
    /// The time at which the guest must yield.
    pub horizon: Picos,
    /// How far one of its CPUs may get ahead of the others.
    pub lead: Picos,
    /// Whether QEMU is now to exchange data with the host.
    pub serves_host: bool,
    /// The interrupts that arrive now, up to [`Self::MAX_INTERRUPTS`].
    pub interrupts: Vec<Interrupt>,
}

impl Grant {
    /// The most interrupts in one grant.
    pub const MAX_INTERRUPTS: usize = 16;
}

/// A [`Grant`] and the [`CpuCosts`] in shared memory. The count of consumed messages orders the accesses to them.
#[repr(C, align(128))]
pub(crate) struct SharedGrant {
    times: [AtomicU64; 3],
    serves_host: AtomicU32,
    interrupt_count: AtomicU32,
    interrupts: [AtomicU32; Grant::MAX_INTERRUPTS],
    costs: [AtomicU64; 4],
}

impl SharedGrant {
    pub(crate) fn store(&self, grant: &Grant) {
        store_all(&self.times, [grant.start, grant.horizon, grant.lead]);
        self.serves_host.store(grant.serves_host.into(), Relaxed);
        self.interrupt_count.store(grant.interrupts.len() as u32, Relaxed);
        for (word, &Interrupt { hfi, vector }) in self.interrupts.iter().zip(&grant.interrupts) {
            word.store(u32::from_le_bytes([hfi, vector, 0, 0]), Relaxed);
        }
    }

    pub(crate) fn load(&self) -> Grant {
        let [start, horizon, lead] = load_all(&self.times);
        let words = self.interrupts.iter().take(self.interrupt_count.load(Relaxed) as usize);
        let interrupts = words.map(|word| word.load(Relaxed).to_le_bytes());
        let interrupts = interrupts.map(|[hfi, vector, ..]| Interrupt { hfi, vector }).collect();
        Grant { start, horizon, lead, serves_host: self.serves_host.load(Relaxed) != 0, interrupts }
    }

    pub(crate) fn store_costs(&self, CpuCosts { instruction, pause, read, block_store }: CpuCosts) {
        store_all(&self.costs, [instruction, pause, read, block_store]);
    }

    pub(crate) fn load_costs(&self) -> CpuCosts {
        let [instruction, pause, read, block_store] = load_all(&self.costs);
        CpuCosts { instruction, pause, read, block_store }
    }
}

fn store_all<const N: usize>(words: &[AtomicU64; N], values: [u64; N]) {
    words.iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
}

fn load_all<const N: usize>(words: &[AtomicU64; N]) -> [u64; N] {
    words.each_ref().map(|word| word.load(Relaxed))
}
