//! A context's ring in the send memory: which bytes have arrived, and which packets they complete.

use hfi1_csr::PIO_MEMORY_BYTES;
use hfi1_csr::fields::SendCtxtCtrl;
use hfi1_csr::flags::SendCtxtErrors;
use hfi1_trace::Level;
use hfi1_wire::{BLOCK_BYTES, Packet, Pbc, Pool, array_at};

const MEMORY_BLOCKS: usize = PIO_MEMORY_BYTES / BLOCK_BYTES;
const MAX_DEPTH: usize = 1024;

/// The memory that all rings lie in. Rings that overlap overwrite each other.
#[derive(Default)]
pub(crate) struct SendMemory(Vec<u8>);

impl SendMemory {
    /// Must come before a ring is used. The chips of a large fabric that send only by SDMA so save a MiB each.
    pub(crate) fn allocate(&mut self) {
        if self.0.is_empty() {
            self.0 = vec![0; PIO_MEMORY_BYTES];
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Block {
    /// A bit for each byte that has been stored since the block was freed.
    written: u64,
    through_sop_alias: bool,
}

impl Block {
    fn is_complete(self) -> bool {
        self.written == u64::MAX
    }
}

/// What a store has made of its block.
pub(crate) enum Stored {
    /// The block still lacks some bytes.
    Partial,
    BlockComplete,
}

/// A send context's ring.
///
/// In ring order from `oldest`: `launched` blocks that wait to be freed, then `complete` ones that make no whole
/// packet yet, then those that are still being filled.
pub(crate) struct Ring {
    base: usize,
    blocks: Box<[Block]>,
    oldest: usize,
    launched: usize,
    complete: usize,
    /// The blocks of the newest packet.
    pub(crate) last_packet: usize,
    pub(crate) largest_packet: usize,
}

impl Ring {
    pub(crate) fn fits(control: SendCtxtCtrl) -> bool {
        (1..=MAX_DEPTH).contains(&control.depth()) && control.base() + control.depth() <= MEMORY_BLOCKS
    }

    /// An empty ring that goes on where `freed` blocks have left it.
    pub(crate) fn new(control: SendCtxtCtrl, freed: u64) -> Self {
        let depth = if Self::fits(control) { control.depth() } else { 0 };
        Self {
            base: control.base(),
            blocks: vec![Block::default(); depth].into(),
            oldest: freed.checked_rem(depth as u64).unwrap_or(0) as usize,
            launched: 0,
            complete: 0,
            last_packet: 0,
            largest_packet: 0,
        }
    }

    /// Takes a store at `offset` into the ring.
    ///
    /// Assumed: what causes each error bit. The driver only names the bits, and restarts the context after any.
    #[inline]
    pub(crate) fn store(
        &mut self,
        memory: &mut SendMemory,
        offset: usize,
        sop_alias: bool,
        data: &[u8],
    ) -> Result<Stored, SendCtxtErrors> {
        let slot = offset / BLOCK_BYTES;
        let start = offset % BLOCK_BYTES;
        let block = self.blocks.get_mut(slot).ok_or(SendCtxtErrors::WRITE_OUT_OF_BOUNDS)?;
        if start + data.len() > BLOCK_BYTES {
            return Err(SendCtxtErrors::WRITE_CROSSES_BOUNDARY);
        }
        if block.is_complete() {
            return Err(SendCtxtErrors::WRITE_OVERFLOW);
        }
        if block.written != 0 && block.through_sop_alias != sop_alias {
            return Err(SendCtxtErrors::INCONSISTENT_SOP);
        }
        block.through_sop_alias = sop_alias;
        block.written |= u64::MAX.unbounded_shr((BLOCK_BYTES - data.len()) as u32) << start;
        let stored = &mut memory.0[self.base * BLOCK_BYTES + offset..];
        // With the usual lengths known to the compiler, the copy needs no call.
        match data.len() {
            BLOCK_BYTES => stored[..BLOCK_BYTES].copy_from_slice(data),
            8 => stored[..8].copy_from_slice(data),
            bytes => stored[..bytes].copy_from_slice(data),
        }
        Ok(if block.is_complete() { Stored::BlockComplete } else { Stored::Partial })
    }

    /// Copies out the next packet in ring order, if all its blocks are complete.
    ///
    /// Assumed: `INCONSISTENT_SOP` is raised unless the first block, and no other, came through the SOP alias.
    #[inline]
    pub(crate) fn take_packet(
        &mut self,
        memory: &SendMemory,
        pool: &mut Pool,
    ) -> Result<Option<Packet>, SendCtxtErrors> {
        let depth = self.blocks.len();
        let first = self.slot_after(self.launched);
        let ring = &memory.0[self.base * BLOCK_BYTES..][..depth * BLOCK_BYTES];
        let pbc = Pbc::from_bits(array_at(ring, first * BLOCK_BYTES).map_or(0, u64::from_le_bytes));

        while self.complete < pbc.blocks() {
            let block = self.blocks[self.slot_after(self.launched + self.complete)];
            if self.launched + self.complete == depth || !block.is_complete() {
                return Ok(None);
            }
            if block.through_sop_alias != (self.complete == 0) {
                return Err(SendCtxtErrors::INCONSISTENT_SOP);
            }
            self.complete += 1;
        }

        let mut packet = pool.take(pbc);
        let to_end = &ring[first * BLOCK_BYTES + Pbc::BYTES..];
        packet.edit(|contents| match contents.split_at_mut_checked(to_end.len()) {
            None => contents.copy_from_slice(&to_end[..contents.len()]),
            Some((before_wrap, after_wrap)) => {
                before_wrap.copy_from_slice(to_end);
                after_wrap.copy_from_slice(&ring[..after_wrap.len()]);
            }
        });
        self.launched += pbc.blocks();
        self.complete = 0;
        self.last_packet = pbc.blocks();
        self.largest_packet = self.largest_packet.max(pbc.blocks());
        Ok(Some(packet))
    }

    /// Whether the first block after the launched packets has all its bytes.
    #[inline]
    pub(crate) fn is_next_block_complete(&self) -> bool {
        self.blocks[self.slot_after(self.launched)].is_complete()
    }

    /// Frees the oldest `count` launched blocks. Gives whether the ring wrapped.
    #[inline]
    pub(crate) fn free(&mut self, count: usize) -> bool {
        for step in 0..count {
            self.blocks[self.slot_after(step)] = Block::default();
        }
        let wrapped = self.oldest + count >= self.blocks.len();
        self.oldest = self.slot_after(count);
        self.launched -= count;
        wrapped
    }

    /// The blocks of whole packets that have yet to be freed.
    #[inline]
    pub(crate) fn level(&self) -> Level {
        Level { used: self.launched, size: self.blocks.len() }
    }

    /// Whether `slot` is among the `count` that were freed last.
    #[inline]
    pub(crate) fn was_just_freed(&self, slot: usize, count: usize) -> bool {
        let age =
            if slot < self.oldest { self.oldest - slot } else { self.oldest + self.blocks.len() - slot };
        age <= count
    }

    /// The blocks that have been stored to and make no whole packet yet.
    pub(crate) fn unfinished(&self) -> usize {
        self.blocks.iter().filter(|block| block.written != 0).count() - self.launched
    }

    /// The slot `steps` after the oldest. The depth is often no power of two, so this cannot be a mask.
    fn slot_after(&self, steps: usize) -> usize {
        let slot = self.oldest + steps;
        slot.checked_sub(self.blocks.len()).unwrap_or(slot)
    }
}
