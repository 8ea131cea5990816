//! The receive side: 160 contexts, each with a header queue, a ring of eager buffers and expected (TID) buffers.
//!
//! Packets wait in one buffer, in order of arrival. For the oldest, the registers choose a context, and the
//! context finds room, drops it, or holds it, which holds up the whole port. What found room is then written
//! to the host: payload, header, RHF, tail and interrupt, in that order.
#![forbid(unsafe_code)]

mod classify;
mod coalescing;
mod context;
mod delivery;
mod eager;
mod expected;
mod header_queue;
mod rsm;
mod steer;

use std::collections::VecDeque;

use hfi1_bus::{Bus, Transfer};
use hfi1_csr::fields::{RcvArrayEntry, RcvCtxtCtrl, RsmCfg, TidFlow};
use hfi1_csr::flags::rcv_counter;
use hfi1_csr::reg::{RCV_ARRAY, RCV_COUNTER_ARRAY32, RCV_CTXT_STATUS, RCV_HDR_OVFL_CNT, RCV_TID_FLOW_TABLE};
use hfi1_csr::{Csr, Each, Instance, RcvContext, Write};
use hfi1_fault::Kind;
use hfi1_time::{DelayLine, ReceiveTimer, Timer};
use hfi1_trace::{DropReason, Event, FullQueue, Gap};
use hfi1_wire::Packet;

use crate::coalescing::Coalescer;
use crate::context::{Context, NotPlaced};
use crate::delivery::Delivery;

/// A sequence number that no entry of a header queue has.
const NO_SEQUENCE: u8 = 0;

/// The receive unit.
pub struct Receiver {
    buffer: VecDeque<Packet>,
    /// The context that the oldest packet in the buffer waits for.
    held_by: Option<RcvContext>,
    /// The contexts that are enabled.
    contexts: Each<RcvContext, Option<Context>>,
    /// The interrupt timers. They outlive a disable, so that each context has one alarm however often it is enabled.
    coalescers: Each<RcvContext, Coalescer>,
    deliveries: DelayLine<(Packet, Delivery)>,
}

impl Default for Receiver {
    fn default() -> Self {
        Self {
            buffer: VecDeque::new(),
            held_by: None,
            contexts: Each::default(),
            coalescers: Each::from_fn(Coalescer::new),
            deliveries: DelayLine::new(Timer::Receive(ReceiveTimer::Delivery)),
        }
    }
}

impl Receiver {
    /// Takes a packet from the port, which has made sure that the buffer has room.
    #[inline]
    pub fn arrive(&mut self, bus: &mut Bus, packet: Packet) {
        if self.held_by.is_some() {
            self.buffer.push_back(packet);
        } else if let Some((context, queue)) = self.offer(bus, packet) {
            count_hold(bus, context, queue);
        }
    }

    /// Acts on a write to a register.
    #[inline]
    pub fn written(&mut self, bus: &mut Bus, write: &Write) {
        match write.csr {
            Csr::RCV_HDR_HEAD(id) => {
                if let Some(context) = &self.contexts[id] {
                    context.check_head(bus);
                    self.coalescers[id].restart(bus);
                }
            }
            Csr::RCV_CTXT_CTRL(id) if write.rising::<RcvCtxtCtrl>().enable() => {
                self.contexts[id] = Context::enable(bus, id)
            }
            Csr::RCV_CTXT_CTRL(id) if write.falling::<RcvCtxtCtrl>().enable() => {
                self.contexts[id] = None;
                self.coalescers[id].stop();
                // The driver zeroes or frees the context's memory next, so no DMA may follow.
                self.deliveries.remove(
                    |(_, delivery)| delivery.context == id,
                    |(packet, _)| discard(bus, packet, DropReason::ContextDisabled(id)),
                );
            }
            // Assumed: headers that were posted while the interrupt was off still get one.
            Csr::RCV_CTXT_CTRL(id)
                if write.rising::<RcvCtxtCtrl>().interrupt() && self.contexts[id].is_some() =>
            {
                self.coalescers[id].restart(bus)
            }
            Csr::RCV_ARRAY(index) if write.fields::<RcvArrayEntry>().write_enable() => {
                // The driver unpins a buffer that it has taken back, so the packets in flight are written first.
                if bus.regs.get(RCV_ARRAY, index).buffer().is_some() {
                    self.deliver_all(bus);
                }
                bus.regs.set(RCV_ARRAY, index, write.fields())
            }
            Csr::RCV_TID_FLOW_TABLE(flow) => {
                let seen = TidFlow::new()
                    .with_sequence_error_seen(true)
                    .with_generation_error_seen(true)
                    .into_bits();
                bus.regs.update(RCV_TID_FLOW_TABLE, flow, |entry| {
                    (entry.into_bits() & !(write.value & seen)).into()
                });
            }
            Csr::RCV_RSM_CFG(rule) if write.fields::<RsmCfg>().enable() & !(1 << rule.index()) != 0 => {
                bus.not_modelled(Gap::RsmChain)
            }
            _ => {}
        }
        // Any register may have been the reason for a hold: a head, a policy, an enable or a steering table.
        if self.held_by.is_some() {
            self.drain_buffer(bus);
        }
    }

    /// Handles a wakeup of one of the unit's timers.
    #[inline]
    pub fn wake(&mut self, bus: &mut Bus, timer: ReceiveTimer) {
        match timer {
            ReceiveTimer::InterruptTimeout(id) => self.coalescers[id].wake(bus),
            ReceiveTimer::Delivery => {
                while let Some(pending) = self.deliveries.pop(&mut bus.clock) {
                    deliver(bus, &mut self.coalescers, pending);
                }
            }
        }
    }

    /// Drops the packets that are on their way to the host, whose memory may have a new owner after a reset.
    pub fn cancel_deliveries(&mut self, bus: &mut Bus) {
        self.deliveries.remove(|_| true, |(packet, _)| discard(bus, packet, DropReason::ReceiveDisabled));
    }

    /// Drops the packets that wait for room. The chip is frozen already, so later ones are dropped too.
    ///
    /// Packets that have found room are written first, or they would leave holes in their queues. So the unit keeps no
    /// packet, and a reset can replace it without losing any of the port's receive buffer.
    pub fn freeze(&mut self, bus: &mut Bus) {
        self.deliver_all(bus);
        self.drain_buffer(bus);
    }

    fn deliver_all(&mut self, bus: &mut Bus) {
        self.deliveries.remove(|_| true, |pending| deliver(bus, &mut self.coalescers, pending));
    }

    fn drain_buffer(&mut self, bus: &mut Bus) {
        let mut was_held_by = self.held_by.take();
        if let Some(context) = was_held_by {
            bus.regs.set(RCV_CTXT_STATUS, context, 0);
        }
        while let Some(packet) = self.buffer.pop_front() {
            if let Some((context, queue)) = self.offer(bus, packet) {
                if was_held_by.is_none() {
                    count_hold(bus, context, queue);
                }
                return;
            }
            was_held_by = None;
        }
    }

    /// Offers the oldest packet to its context. If that holds it, it is first in the buffer, and the result says why.
    fn offer(&mut self, bus: &mut Bus, packet: Packet) -> Option<(RcvContext, FullQueue)> {
        match self.place(bus, &packet) {
            Ok(mut delivery) => {
                if let Some(entry) = &mut delivery.entry
                    && bus.try_fire_on(Kind::BadSequence, &packet).is_some()
                {
                    entry.sequence = NO_SEQUENCE;
                }
                let due = delivery.start(bus);
                self.deliveries.push(&mut bus.clock, due, (packet, delivery));
            }
            Err(NotPlaced::Drop(reason)) => discard(bus, packet, reason),
            Err(NotPlaced::Hold(context, queue)) => {
                bus.regs.set(RCV_CTXT_STATUS, context, 1);
                self.held_by = Some(context);
                self.buffer.push_front(packet);
                return Some((context, queue));
            }
        }
        None
    }

    #[inline]
    fn place(&mut self, bus: &mut Bus, packet: &Packet) -> Result<Delivery, NotPlaced> {
        let route = steer::route(bus.regs, packet).map_err(NotPlaced::Drop)?;
        let context = self.contexts[route.context]
            .as_mut()
            .ok_or(NotPlaced::Drop(DropReason::ContextDisabled(route.context)))?;
        context.place(bus, packet, &route)
    }
}

#[inline]
fn deliver(
    bus: &mut Bus,
    coalescers: &mut Each<RcvContext, Coalescer>,
    (packet, delivery): (Packet, Delivery),
) {
    let posted = delivery.complete(bus, &packet);
    if posted.is_some() {
        coalescers[delivery.context].header_posted(bus);
    }
    bus.hand_over(Transfer::Consumed(packet, posted));
}

fn count_hold(bus: &mut Bus, context: RcvContext, queue: FullQueue) {
    bus.counters.rx_held += 1;
    bus.regs.count(RCV_COUNTER_ARRAY32, rcv_counter::EGR_STALL, usize::from(queue == FullQueue::Eager));
    bus.trace(Event::Held(context, queue));
}

fn discard(bus: &mut Bus, packet: Packet, reason: DropReason) {
    match reason {
        DropReason::TooShort => bus.regs.count(RCV_COUNTER_ARRAY32, rcv_counter::SHORT_ERR, 1),
        DropReason::Full(context, _) => bus.regs.count(RCV_HDR_OVFL_CNT, context, 1),
        _ => {}
    }
    bus.count_incoming_drop(&packet, reason);
    bus.hand_over(Transfer::Consumed(packet, None));
}
