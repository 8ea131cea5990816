//! The tracepoints that show packets: `*_ibhdr`, `hfi1_rcvhdr`, the RSM histogram, MADs and RPC-over-RDMA.

use hfi1_csr::reg::{RCV_KEY_CTRL, SEND_BTH_QP, SEND_CTXT_CHECK_VL};
use hfi1_csr::{RcvContext, RegisterFile, Sender};
use hfi1_trace::{Event, EventKind, EventSet, Fate, Mad, Place};
use hfi1_wire::{Extension, Headers, Packet, ReceiveType, Rhf};

use crate::contexts::is_user;
use crate::rpcrdma::{RPC_EVENTS, Side};
use crate::{Mirror, Output};

/// The driver keeps this job key for its own KDETH packets.
const KERNEL_JOB_KEY: u16 = 32;
const RHF_DWORDS: usize = 2;

/// The events that [`Mirror::packet_sent`] can report.
pub const SENT_EVENTS: EventSet = RPC_EVENTS;
/// The events that [`Mirror::packet_received`] can report.
pub const RECEIVED_EVENTS: EventSet = RPC_EVENTS.union(EventSet::of(&[EventKind::IbMadRecvDoneHandler]));

impl<O: Output> Mirror<'_, O> {
    /// Reports the headers of a packet that a send context or an engine hands to the port.
    #[inline(always)]
    pub fn packet_launched(self, sender: Sender, packet: &Packet) {
        const KINDS: EventSet =
            EventSet::of(&[EventKind::PioOutputIbhdr, EventKind::AckOutputIbhdr, EventKind::SdmaOutputIbhdr]);
        if self.output.wants_any(KINDS) {
            self.report_launch(sender, packet);
        }
    }

    #[inline(never)]
    fn report_launch(mut self, sender: Sender, packet: &Packet) {
        let Some(headers) = packet.headers() else { return };
        let event = match sender {
            Sender::Pio(context) if is_user(self.regs, context) => return,
            // Only ack contexts may use every VL.
            Sender::Pio(context) if self.regs.get(SEND_CTXT_CHECK_VL, context) == 0 => {
                Event::AckOutput(&headers)
            }
            Sender::Pio(_) => Event::PioOutput(&headers),
            Sender::Sdma(_) if is_user_kdeth(self.regs, &headers) => return,
            Sender::Sdma(_) => Event::SdmaOutput(&headers),
        };
        self.emit_at(sender, event);
    }

    /// Follows a packet whose first flit leaves the port.
    pub fn packet_sent(mut self, sender: Sender, packet: &Packet) {
        self.decode_rpc(sender.into(), Side::Sender, packet);
    }

    /// Follows a packet that has been delivered or dropped.
    pub fn packet_received(mut self, packet: &Packet, fate: Fate) {
        if let Fate::Posted(context, rhf) = fate
            && !rhf.has_errors()
        {
            if let Some(mad) = Mad::of(packet) {
                self.emit_at(context, Event::MadReceived(&mad));
            }
            self.decode_rpc(context.into(), Side::Receiver, packet);
        }
    }

    fn decode_rpc(&mut self, place: Place, side: Side, packet: &Packet) {
        if self.output.wants_any(RPC_EVENTS) {
            self.state.rpc.observe(side, packet, &mut |event| self.output.emit(Some(place), event));
        }
    }

    /// Reports a new entry of a header queue. `steered` says whether an RSM rule chose the context.
    #[inline(always)]
    pub fn header_posted(self, packet: &Packet, context: RcvContext, rhf: Rhf, steered: bool) {
        const KINDS: EventSet =
            EventSet::of(&[EventKind::Hfi1Rcvhdr, EventKind::InputIbhdr, EventKind::CtxtRsmHist]);
        if self.output.wants_any(KINDS) {
            self.report_header(packet, context, rhf, steered);
        }
    }

    #[inline(never)]
    fn report_header(mut self, packet: &Packet, context: RcvContext, rhf: Rhf, steered: bool) {
        // The kernel never sees the packets of a user context.
        if self.user_send_context(context).is_some() {
            return;
        }
        let Some(headers) = packet.headers() else { return };
        let receive_type = rhf.receive_type();
        // Netdev contexts are those without a job key.
        let netdev = steered && !self.regs.get(RCV_KEY_CTRL, context).enable();
        match receive_type {
            // The driver shows the length before it has worked it out.
            ReceiveType::Ib if netdev => self.emit(Event::HeaderEntry(context, rhf, None)),
            ReceiveType::Ib | ReceiveType::Eager => {
                let dwords =
                    self.regs.header_entry_dwords(context).checked_sub(rhf.header_offset() + RHF_DWORDS);
                self.emit(Event::HeaderEntry(context, rhf, dwords.map(|dwords| 4 * dwords)));
            }
            ReceiveType::Bypass if !netdev => {
                self.emit(Event::HeaderEntry(context, rhf, bypass_header_bytes(&headers)))
            }
            _ => {}
        }
        if rhf.has_errors() && !matches!(receive_type, ReceiveType::Eager | ReceiveType::Expected) {
            return;
        }
        self.emit_at(context, Event::Input(receive_type, &headers));
        if netdev && receive_type == ReceiveType::Ib {
            self.count_rsm(context);
        }
    }

    /// Reports the RSM histogram and then adds a packet to it, in the kernel's order.
    fn count_rsm(&mut self, context: RcvContext) {
        if self.output.wants_any(EventSet::of(&[EventKind::CtxtRsmHist])) {
            let histogram = &mut self.state.rsm_histogram;
            histogram.newest = context;
            self.output.emit(Some(context.into()), Event::RsmHistogram(histogram));
            histogram.packets[context] += 1;
        }
    }
}

/// The length of a 16B packet's headers, as `hfi1_setup_bypass_packet` counts it. In a management packet, two QP
/// numbers take the place of a DETH.
fn bypass_header_bytes(headers: &Headers) -> Option<usize> {
    let extension = match headers.bth {
        Some(bth) => bth.opcode().extension(),
        None => headers.is_management().then_some(Extension::Datagram),
    };
    Some(headers.rest_offset + extension?.bytes())
}

fn is_user_kdeth(regs: &RegisterFile, headers: &Headers) -> bool {
    headers.is_kdeth(regs.get(SEND_BTH_QP, ()).prefix())
        && headers.kdeth().is_some_and(|kdeth| kdeth.job_key() != KERNEL_JOB_KEY)
}
