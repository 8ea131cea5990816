//! Writing a packet that has found room to host memory.

use hfi1_bus::{Bus, Posted};
use hfi1_csr::flags::rcv_counter;
use hfi1_csr::reg::*;
use hfi1_csr::{BusAddr, Location, RcvContext, Source};
use hfi1_time::Time;
use hfi1_trace::{Event, Fate};
use hfi1_wire::{Packet, ReceiveType, Rhf};

use crate::eager;
use crate::header_queue::Entry;

/// The pieces of memory that a payload goes to, each an address and a length. Unused ones have length 0.
pub(crate) type Segments = [(BusAddr, usize); 2];

/// Everything that is to be written for one packet.
pub(crate) struct Delivery {
    pub(crate) context: RcvContext,
    pub(crate) rhf: Rhf,
    pub(crate) header_bytes: usize,
    /// The header's entry in the queue, or `None` if the header is suppressed.
    pub(crate) entry: Option<Entry>,
    pub(crate) payload: Segments,
    pub(crate) urgent: bool,
    /// The RSM rule that chose the context.
    pub(crate) steered_by: Option<u8>,
}

impl Delivery {
    /// Starts the DMA writes. Gives the time at which to [complete](Self::complete) them.
    #[inline]
    pub(crate) fn start(&self, bus: &mut Bus) -> Time {
        let mut due = bus.now();
        for (address, bytes) in self.payload {
            if bytes != 0 {
                bus.prefetch(address, bytes);
                due = bus.start_write(bytes);
            }
        }
        if self.entry.is_some() { bus.start_write(self.header_bytes + size_of::<Rhf>()) } else { due }
    }

    /// Writes the packet to the host. Software polls the RHF or the tail, so each follows all that it announces.
    #[inline]
    pub(crate) fn complete(&self, bus: &mut Bus, packet: &Packet) -> Option<Posted> {
        let (header, mut payload) = packet.contents().split_at(self.header_bytes);
        let queue = RCV_HDR_ADDR.at(self.context);
        let buffers = self.buffer_register();
        for (address, bytes) in self.payload.into_iter().filter(|&(_, bytes)| bytes != 0) {
            bus.dma_write(buffers, address, &payload[..bytes]);
            payload = &payload[bytes..];
        }
        if self.rhf.eager_used() {
            eager::publish_tails(bus.regs, self.context, self.rhf, self.payload[0].1);
        }
        let posted = self.entry.map(|entry| {
            let rhf = self.rhf.with_sequence(entry.sequence).with_header_offset(entry.header_offset_dwords);
            if !header.is_empty() {
                bus.dma_write(queue, entry.header_address, header);
            }
            bus.dma_write(queue, entry.header_address + header.len(), &rhf.into_bits().to_le_bytes());
            bus.regs.set(RCV_HDR_TAIL, self.context, entry.tail_after);
            if bus.regs.get(RCV_CTXT_CTRL, self.context).tail_to_host() {
                let address = bus.regs.get(RCV_HDR_TAIL_ADDR, self.context);
                bus.dma_write(RCV_HDR_TAIL_ADDR.at(self.context), address, &entry.tail_after.to_le_bytes());
            }
            Posted { context: self.context, rhf, steered: self.steered_by.is_some() }
        });
        if let Some(rule) = self.steered_by {
            bus.trace(Event::Steered(self.context, rule.into()));
        }
        bus.trace_received(packet, || match posted {
            Some(posted) => Fate::Posted(self.context, posted.rhf),
            None => Fate::Suppressed(self.context, self.rhf),
        });
        if self.urgent {
            bus.raise(Source::receive_urgent(self.context));
        }
        self.count(bus, packet);
        posted
    }

    #[inline]
    fn buffer_register(&self) -> Location {
        if self.rhf.eager_used() { RCV_EGR_CTRL } else { RCV_TID_CTRL }.at(self.context)
    }

    #[inline]
    fn count(&self, bus: &mut Bus, packet: &Packet) {
        bus.regs.count(RCV_COUNTER_ARRAY64, rcv_counter::PACKETS, 1);
        bus.regs.count(RCV_COUNTER_ARRAY64, rcv_counter::DWORDS, self.rhf.dwords());
        if self.rhf.has_errors() {
            bus.regs.count(RCV_COUNTER_ARRAY32, rcv_counter::LENGTH_ERR, self.rhf.length_error().into());
            bus.regs.count(RCV_COUNTER_ARRAY32, rcv_counter::ICRC_ERR, self.rhf.icrc_error().into());
            bus.regs.count(RCV_COUNTER_ARRAY32, rcv_counter::EBP, self.rhf.link_error().into());
        }
        let counters = &mut *bus.counters;
        if packet.is_management() {
            counters.mad_packets += 1;
            return;
        }
        counters.rx_packets += 1;
        counters.rx_bytes += packet.wire_bytes() as u64;
        counters.rx_expected += u64::from(self.rhf.receive_type() == ReceiveType::Expected);
        counters.rx_rsm_steered += u64::from(self.steered_by.is_some());
        counters.rx_suppressed += u64::from(self.entry.is_none());
        counters.rx_errors += u64::from(self.entry.is_some() && self.rhf.has_errors());
    }
}
