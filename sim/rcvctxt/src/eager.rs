//! A context's ring of eager buffers, into which payloads are packed as they come.

use hfi1_bus::Bus;
use hfi1_csr::fields::{RcvArraySpan, buffer_bytes};
use hfi1_csr::reg::{
    RCV_ARRAY, RCV_CTXT_CTRL, RCV_EGR_CTRL, RCV_EGR_INDEX_HEAD, RCV_EGR_INDEX_TAIL, RCV_EGR_OFFSET_TAIL,
};
use hfi1_csr::{BusAddr, RcvContext, RegisterFile, Slot};
use hfi1_wire::{BLOCK_BYTES, Rhf};

/// The most buffers, and the largest, that the RHF's index and offset can express.
const MAX_BUFFERS: usize = 1 << 11;
const MAX_BUFFER_BYTES: usize = BLOCK_BYTES << 12;

pub(crate) enum NoRoom {
    /// The next buffer is the one that software may still be reading.
    RingFull,
    /// The buffer is invalid, or smaller than the payload.
    BadBuffer,
}

pub(crate) struct EagerRing {
    context: RcvContext,
    span: RcvArraySpan,
    index: usize,
    used_bytes: usize,
}

impl EagerRing {
    pub(crate) fn new(regs: &mut RegisterFile, context: RcvContext) -> Self {
        publish_tails(regs, context, Rhf::new(), 0);
        Self { context, span: regs.get(RCV_EGR_CTRL, context), index: 0, used_bytes: 0 }
    }

    /// Puts the ring's position into `rhf`. The netdev path reads it even for a packet without payload.
    pub(crate) fn position(&self, rhf: Rhf) -> Rhf {
        rhf.with_eager_index(self.index).with_eager_offset(self.used_bytes % MAX_BUFFER_BYTES / BLOCK_BYTES)
    }

    /// Finds room for a payload, which never spans two buffers, and notes it in `rhf`.
    #[inline]
    pub(crate) fn reserve(&mut self, bus: &mut Bus, bytes: usize, rhf: &mut Rhf) -> Result<BusAddr, NoRoom> {
        let one_packet_each = bus.regs.get(RCV_CTXT_CTRL, self.context).one_packet_per_buffer();
        let room_in = |index, used_bytes| {
            let (address, size) = self.buffer(bus.regs, index)?;
            (used_bytes + bytes <= size).then_some(address + used_bytes)
        };
        let address = match room_in(self.index, self.used_bytes) {
            Some(address) if self.used_bytes == 0 || !one_packet_each => address,
            _ if self.used_bytes == 0 => return Err(NoRoom::BadBuffer),
            _ => {
                let next = (self.index + 1) % self.buffers();
                if next as u64 == bus.regs.get(RCV_EGR_INDEX_HEAD, self.context) {
                    return Err(NoRoom::RingFull);
                }
                let address = room_in(next, 0).ok_or(NoRoom::BadBuffer)?;
                self.index = next;
                self.used_bytes = 0;
                bus.counters.eager_ring_wraps += u64::from(next == 0);
                address
            }
        };
        *rhf = self.position(*rhf).with_eager_used(true);
        self.used_bytes += bytes.next_multiple_of(BLOCK_BYTES);
        Ok(address)
    }

    fn buffers(&self) -> usize {
        self.span.entries().min(MAX_BUFFERS)
    }

    /// A buffer's address and size. Of the context's size and the RcvArray's, the smaller counts, so DMA stays inside.
    fn buffer(&self, regs: &RegisterFile, index: usize) -> Option<(BusAddr, usize)> {
        let entry =
            (index < self.buffers()).then(|| regs.get(RCV_ARRAY, Slot::at(self.span.first() + index)))?;
        let (address, size) = entry.buffer()?;
        let limit =
            buffer_bytes(regs.get(RCV_CTXT_CTRL, self.context).eager_size_code()).unwrap_or(MAX_BUFFER_BYTES);
        Some((address, size.min(limit)))
    }
}

/// Moves the tail registers past a payload that has been written where `rhf` says.
///
/// They must move no sooner: after an overflow PSM2 releases all buffers up to the tail, once it has seen every header.
#[inline]
pub(crate) fn publish_tails(regs: &mut RegisterFile, context: RcvContext, rhf: Rhf, bytes: usize) {
    regs.set(RCV_EGR_INDEX_TAIL, context, rhf.eager_index() as u64);
    regs.set(RCV_EGR_OFFSET_TAIL, context, (rhf.eager_offset() + bytes.div_ceil(BLOCK_BYTES)) as u64);
}
