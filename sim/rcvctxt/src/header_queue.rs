//! A context's header queue: a ring of entries that each end in an RHF.

use hfi1_bus::{Bus, Counters};
use hfi1_csr::reg::{RCV_HDR_ADDR, RCV_HDR_CNT, RCV_HDR_ENT_SIZE, RCV_HDR_HEAD, RCV_HDR_TAIL};
use hfi1_csr::{BusAddr, RcvContext, RegisterFile};
use hfi1_trace::Mistake;

const RHF_BYTES: usize = 8;
const LAST_SEQUENCE: u8 = 13;

/// Where one header goes.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// The header's address. It ends right against the RHF: the kernel takes its length from that distance.
    pub(crate) header_address: BusAddr,
    pub(crate) header_offset_dwords: usize,
    pub(crate) sequence: u8,
    pub(crate) tail_after: u64,
}

/// A header queue, as the registers described it at the enable. Like the head and tail registers, it counts dwords.
pub(crate) struct HeaderQueue {
    context: RcvContext,
    address: BusAddr,
    entry_dwords: usize,
    queue_dwords: usize,
    /// The tail with the entries that are in flight, which the tail register does not show yet.
    reserved_tail: usize,
    next_sequence: u8,
}

impl HeaderQueue {
    pub(crate) fn new(bus: &mut Bus, context: RcvContext) -> Option<Self> {
        bus.regs.set(RCV_HDR_TAIL, context, 0);
        let entries = bus.regs.header_entries(context);
        let entry_dwords = bus.regs.header_entry_dwords(context);
        if entries == 0 || entry_dwords == 0 {
            let register = if entries == 0 { RCV_HDR_CNT } else { RCV_HDR_ENT_SIZE };
            bus.mistake(Mistake::ImpossibleValue(register.at(context), bus.regs.get(register, context)));
            return None;
        }
        let address = bus.regs.get(RCV_HDR_ADDR, context);
        Some(Self {
            context,
            address,
            entry_dwords,
            queue_dwords: entries * entry_dwords,
            reserved_tail: 0,
            next_sequence: 1,
        })
    }

    /// The bytes of an entry that a header can use.
    pub(crate) fn header_room(&self) -> usize {
        self.entry_dwords * 4 - RHF_BYTES
    }

    pub(crate) fn is_full(&self, regs: &RegisterFile) -> bool {
        self.next_tail() == regs.get(RCV_HDR_HEAD, self.context).dwords()
    }

    pub(crate) fn check_head(&self, bus: &mut Bus) {
        let head = bus.regs.get(RCV_HDR_HEAD, self.context);
        if head.dwords() >= self.queue_dwords || !head.dwords().is_multiple_of(self.entry_dwords) {
            bus.mistake(Mistake::ImpossibleValue(RCV_HDR_HEAD.at(self.context), head.into_bits()));
        }
    }

    pub(crate) fn reserve(&mut self, counters: &mut Counters, header_bytes: usize) -> Entry {
        let offset = self.header_room() - header_bytes;
        let entry = Entry {
            header_address: self.address + (self.reserved_tail * 4 + offset),
            header_offset_dwords: offset / 4,
            sequence: self.next_sequence,
            tail_after: self.next_tail() as u64,
        };
        self.reserved_tail = self.next_tail();
        self.next_sequence = if self.next_sequence == LAST_SEQUENCE { 1 } else { self.next_sequence + 1 };
        counters.header_queue_wraps += u64::from(self.reserved_tail == 0);
        entry
    }

    fn next_tail(&self) -> usize {
        Some(self.reserved_tail + self.entry_dwords).filter(|&tail| tail < self.queue_dwords).unwrap_or(0)
    }
}
