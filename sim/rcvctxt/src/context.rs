//! One enabled receive context: finding room in it for a packet.

use hfi1_bus::Bus;
use hfi1_csr::RcvContext;
use hfi1_csr::flags::rcv_counter;
use hfi1_csr::reg::{RCV_COUNTER_ARRAY32, RCV_CTXT_CTRL};
use hfi1_trace::{DropReason, FullQueue};
use hfi1_wire::{Bth, Kdeth, Packet, ReceiveType, Rhf};

use crate::classify::Class;
use crate::delivery::{Delivery, Segments};
use crate::eager::{EagerRing, NoRoom};
use crate::expected::{self, FlowCheck};
use crate::header_queue::HeaderQueue;
use crate::steer::Route;

/// Why a packet was not placed.
pub(crate) enum NotPlaced {
    Drop(DropReason),
    /// The packet waits for room. Nothing has changed, so it can be offered again.
    Hold(RcvContext, FullQueue),
}

pub(crate) struct Context {
    id: RcvContext,
    headers: HeaderQueue,
    eager: EagerRing,
}

impl Context {
    /// Enables a context. Gives `None` if the registers describe no header queue.
    pub(crate) fn enable(bus: &mut Bus, id: RcvContext) -> Option<Self> {
        Some(Self { id, headers: HeaderQueue::new(bus, id)?, eager: EagerRing::new(bus.regs, id) })
    }

    pub(crate) fn check_head(&self, bus: &mut Bus) {
        self.headers.check_head(bus);
    }

    /// Reserves room for a packet.
    #[inline]
    pub(crate) fn place(
        &mut self,
        bus: &mut Bus,
        packet: &Packet,
        route: &Route,
    ) -> Result<Delivery, NotPlaced> {
        // Assumed: what does not fit into an entry goes with the payload.
        let header_bytes = route.header_bytes.min(self.headers.header_room());
        let payload_bytes = packet.contents().len() - header_bytes;
        let mut rhf = self.eager.position(route.rhf);
        let (payload, with_header) = match route.class {
            Class::Kdeth { bth, kdeth, .. } if rhf.receive_type() == ReceiveType::Expected => {
                self.place_expected(bus, bth, kdeth, payload_bytes, &mut rhf)?
            }
            class => {
                self.need_header_room(bus)?;
                let wanted = payload_bytes != 0 && !matches!(class, Class::Malformed);
                let payload = if wanted {
                    self.place_eager(bus, payload_bytes, &mut rhf)?
                } else {
                    Segments::default()
                };
                (payload, true)
            }
        };
        Ok(Delivery {
            context: self.id,
            rhf,
            header_bytes,
            entry: with_header.then(|| self.headers.reserve(bus.counters, header_bytes)),
            payload,
            urgent: matches!(route.class, Class::Kdeth { kdeth, .. } if kdeth.interrupt()),
            steered_by: route.rsm_rule,
        })
    }

    fn need_header_room(&self, bus: &Bus) -> Result<(), NotPlaced> {
        if !self.headers.is_full(bus.regs) {
            Ok(())
        } else if bus.regs.get(RCV_CTXT_CTRL, self.id).hold_on_queue_full() {
            Err(NotPlaced::Hold(self.id, FullQueue::Headers))
        } else {
            Err(NotPlaced::Drop(DropReason::Full(self.id, FullQueue::Headers)))
        }
    }

    fn place_eager(&mut self, bus: &mut Bus, bytes: usize, rhf: &mut Rhf) -> Result<Segments, NotPlaced> {
        let counter = match self.eager.reserve(bus, bytes, rhf) {
            Ok(address) => return Ok([(address, bytes), Default::default()]),
            Err(NoRoom::RingFull) if bus.regs.get(RCV_CTXT_CTRL, self.id).hold_on_eager_full() => {
                return Err(NotPlaced::Hold(self.id, FullQueue::Eager));
            }
            Err(NoRoom::RingFull) => rcv_counter::TID_FULL_ERR,
            Err(NoRoom::BadBuffer) => rcv_counter::TID_VALID_ERR,
        };
        bus.regs.count(RCV_COUNTER_ARRAY32, counter, 1);
        rhf.set_tid_error(true);
        Ok(Segments::default())
    }

    /// Places an expected packet. Gives where its payload goes, and whether its header is posted.
    fn place_expected(
        &mut self,
        bus: &mut Bus,
        bth: Bth,
        kdeth: Kdeth,
        bytes: usize,
        rhf: &mut Rhf,
    ) -> Result<(Segments, bool), NotPlaced> {
        let buffers = expected::buffers(bus.regs, self.id, kdeth, bytes);
        // A damaged packet must neither reach memory nor move its flow.
        let Some(payload) = buffers.filter(|_| !rhf.has_errors()) else {
            self.need_header_room(bus)?;
            bus.regs.count(RCV_COUNTER_ARRAY32, rcv_counter::TID_VALID_ERR, usize::from(buffers.is_none()));
            rhf.set_tid_error(buffers.is_none());
            return Ok((Segments::default(), true));
        };
        let check = FlowCheck::of(bus.regs, self.id, bth, kdeth);
        if check.keep_header {
            self.need_header_room(bus)?;
        }
        check.commit(bus.regs);
        rhf.set_type_error(check.error);
        match (check.keep_payload, check.keep_header) {
            (false, false) => Err(NotPlaced::Drop(DropReason::StaleGeneration(self.id))),
            (false, true) => Ok((Segments::default(), true)),
            (true, with_header) => Ok((payload, with_header)),
        }
    }
}
