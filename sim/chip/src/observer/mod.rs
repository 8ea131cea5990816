//! Events that the kernel names by what a context is *for*, which no register states.
//!
//! The observer works that out from how the driver sets the registers up. It only reports: nothing that the chip
//! does depends on it.

pub(crate) mod handlers;

use hfi1_bus::{Bus, Posted};
use hfi1_csr::fields::{CreditWord, RcvCtxtCtrl, RcvKeyCtrl, buffer_bytes};
use hfi1_csr::reg::*;
use hfi1_csr::{BusAddr, Csr, Each, Engine, RcvContext, RegisterFile, SendContext, Sender, Slot, Write};
use hfi1_trace::{EngineState, Event, EventKind, EventSet, Level, Node, UserContext};
use hfi1_wire::{Extension, Headers, Packet, ReceiveType};

/// The driver keeps this job key for its own KDETH packets.
const KERNEL_JOB_KEY: u16 = 32;
const RHF_DWORDS: usize = 2;

#[derive(Default)]
pub(crate) struct Observer {
    /// `hfi1_set_ctxt_jkey` gives a send context its job key, and then the receive context that goes with it.
    last_keyed: Option<SendContext>,
    partners: Each<RcvContext, Option<SendContext>>,
    engines: Each<Engine, EngineState>,
}

impl Observer {
    #[inline]
    pub(crate) fn written(&mut self, bus: &mut Bus, write: &Write) {
        match write.csr {
            Csr::SEND_CTXT_CHECK_JOB_KEY(context) => self.last_keyed = Some(context),
            Csr::RCV_HDR_HEAD(context) => trace_header_queue(bus, context),
            Csr::SEND_DMA_CTRL(engine) => {
                handlers::engine_controlled(bus, engine, &mut self.engines[engine], write.fields())
            }
            Csr::RCV_KEY_CTRL(context) => {
                self.partners[context] =
                    self.last_keyed.take().filter(|_| write.fields::<RcvKeyCtrl>().enable());
            }
            Csr::RCV_CTXT_CTRL(context) if write.rising::<RcvCtxtCtrl>().enable() => {
                if let Some(partner) = self.user_partner(bus.regs, context) {
                    let user = describe(bus.regs, context, partner);
                    bus.trace(Event::UserContextInfo(&user));
                    bus.trace(Event::UserContextData(&user));
                }
            }
            _ => {}
        }
    }

    fn user_partner(&self, regs: &RegisterFile, context: RcvContext) -> Option<SendContext> {
        self.partners[context].filter(|&partner| is_user(regs, partner))
    }

    #[inline]
    pub(crate) fn launched(&self, bus: &mut Bus, sender: Sender, packet: &Packet) {
        const KINDS: EventSet =
            EventSet::of(&[EventKind::PioOutputIbhdr, EventKind::AckOutputIbhdr, EventKind::SdmaOutputIbhdr]);
        if bus.tracer.wants_any(KINDS) {
            Self::report_launch(bus, sender, packet);
        }
    }

    #[inline(never)]
    fn report_launch(bus: &mut Bus, sender: Sender, packet: &Packet) {
        let kind = match sender {
            Sender::Pio(context) if is_user(bus.regs, context) => return,
            // Only ack contexts may use every VL.
            Sender::Pio(context) if bus.regs.get(SEND_CTXT_CHECK_VL, context) == 0 => {
                EventKind::AckOutputIbhdr
            }
            Sender::Pio(_) => EventKind::PioOutputIbhdr,
            Sender::Sdma(_) => EventKind::SdmaOutputIbhdr,
        };
        if bus.tracer.wants(kind)
            && let Some(headers) = packet.headers()
        {
            match kind {
                EventKind::AckOutputIbhdr => bus.trace_at(sender, Event::AckOutput(&headers)),
                EventKind::PioOutputIbhdr => bus.trace_at(sender, Event::PioOutput(&headers)),
                _ if is_user_kdeth(bus.regs, &headers) => {}
                _ => bus.trace_at(sender, Event::SdmaOutput(&headers)),
            }
        }
    }

    #[inline]
    pub(crate) fn posted(&self, bus: &mut Bus, packet: &Packet, posted: Posted) {
        const KINDS: EventSet = EventSet::of(&[
            EventKind::HeaderQueue,
            EventKind::Hfi1Rcvhdr,
            EventKind::InputIbhdr,
            EventKind::CtxtRsmHist,
        ]);
        if bus.tracer.wants_any(KINDS) {
            self.report_entry(bus, packet, posted);
        }
    }

    #[inline(never)]
    fn report_entry(&self, bus: &mut Bus, packet: &Packet, Posted { context, rhf, steered }: Posted) {
        trace_header_queue(bus, context);
        let (None, Some(headers)) = (self.user_partner(bus.regs, context), packet.headers()) else { return };
        let receive_type = rhf.receive_type();
        // Netdev contexts are those without a job key.
        let netdev = steered && !bus.regs.get(RCV_KEY_CTRL, context).enable();
        match receive_type {
            // The driver shows the length before it has worked it out.
            ReceiveType::Ib if netdev => bus.trace(Event::HeaderEntry(context, rhf, None)),
            ReceiveType::Ib | ReceiveType::Eager => {
                let dwords =
                    bus.regs.header_entry_dwords(context).checked_sub(rhf.header_offset() + RHF_DWORDS);
                bus.trace(Event::HeaderEntry(context, rhf, dwords.map(|dwords| 4 * dwords)));
            }
            ReceiveType::Bypass if !netdev => {
                bus.trace(Event::HeaderEntry(context, rhf, bypass_header_bytes(&headers)))
            }
            _ => {}
        }
        if rhf.has_errors() && !matches!(receive_type, ReceiveType::Eager | ReceiveType::Expected) {
            return;
        }
        bus.trace_at(context, Event::Input(receive_type, &headers));
        if netdev && receive_type == ReceiveType::Ib {
            bus.tracer.count_rsm(bus.clock.now(), Node::Hfi(bus.hfi), context);
        }
    }
}

/// As `hfi1_setup_bypass_packet` counts them. In a management packet, two QP numbers stand for a DETH.
fn bypass_header_bytes(headers: &Headers) -> Option<usize> {
    let extension = match headers.bth {
        Some(bth) => bth.opcode().extension(),
        None => headers.is_management().then_some(Extension::Datagram),
    };
    Some(headers.rest_offset + extension?.bytes())
}

#[inline]
fn trace_header_queue(bus: &mut Bus, context: RcvContext) {
    if bus.tracer.wants(EventKind::HeaderQueue) && bus.regs.get(RCV_CTXT_CTRL, context).enable() {
        bus.trace(Event::HeaderQueue(context, Level::of_header_queue(bus.regs, context)));
    }
}

/// Only user contexts are held to some opcodes.
fn is_user(regs: &RegisterFile, context: SendContext) -> bool {
    regs.get(SEND_CTXT_CHECK_OPCODE, context).mask() != 0
}

fn is_user_kdeth(regs: &RegisterFile, headers: &Headers) -> bool {
    headers.is_kdeth(regs.get(SEND_BTH_QP, ()).prefix())
        && headers.kdeth().is_some_and(|kdeth| kdeth.job_key() != KERNEL_JOB_KEY)
}

fn describe(regs: &RegisterFile, context: RcvContext, partner: SendContext) -> UserContext {
    let eager = regs.get(RCV_EGR_CTRL, context);
    let first = regs.get(RCV_ARRAY, Slot::at(eager.first())).buffer();
    let packed_size = buffer_bytes(regs.get(RCV_CTXT_CTRL, context).eager_size_code());
    UserContext {
        context,
        credits: regs.get(SEND_CTXT_CTRL, partner).depth(),
        credit_word: CreditWord::new().with_freed(regs.get(SEND_CTXT_CREDIT_STATUS, partner).reported()),
        header_queue: regs.get(RCV_HDR_ADDR, context),
        header_entries: regs.header_entries(context),
        header_entry_bytes: regs.header_entry_dwords(context) * 4,
        first_eager_buffer: first.map_or(BusAddr(0), |(address, _)| address),
        eager_buffers: eager.entries(),
        eager_buffer_bytes: packed_size.or(first.map(|(_, bytes)| bytes)).unwrap_or(0),
    }
}
