//! The text of events.

use std::fmt::{self, Display, Formatter};

use hfi1_csr::fields::{CreditWord, Descriptor};
use hfi1_csr::{Instance, RcvContext};
use hfi1_wire::Rhf;

use crate::filter::software_index;
use crate::{Event, Fate, Level, Node, Received, RsmHistogram, Segment, Sent, ibhdr, sources};

impl Event<'_> {
    /// What follows the event's name in a trace, given where it happened.
    pub fn text(&self, node: Node) -> impl Display {
        Text { event: self, node }
    }
}

struct Text<'a> {
    event: &'a Event<'a>,
    node: Node,
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // The kernel's text for these events has no device name.
        if !matches!(
            self.event,
            Event::RsmHistogram(_)
                | Event::RcvArrayWrite(..)
                | Event::MadReceived(_)
                | Event::SegmentDecoded(_)
                | Event::SegmentEncoded(_)
                | Event::ChunkPosted(_)
        ) {
            write!(f, "[{}] ", self.node)?;
        }
        match *self.event {
            Event::UserContextData(user) => write!(
                f,
                "ctxt {}:? cred:{}, credaddr:{:#x}, piobase:?, rcvhdr_cnt:{}, rcvbase:{}, rcvegrc:{}, rcvegrb:{}, subctxt_cnt:?",
                user.context,
                user.credits,
                user.credit_word.into_bits(),
                user.header_entries,
                user.header_queue,
                user.eager_buffers,
                user.first_eager_buffer,
            ),
            Event::UserContextInfo(user) => write!(
                f,
                "ctxt {}:? egrtids:{}, egr_size:{}, hdrq_cnt:{}, hdrq_size:{}, sdma_ring_size:?",
                user.context,
                user.eager_buffers,
                user.eager_buffer_bytes,
                user.header_entries,
                user.header_entry_bytes,
            ),
            Event::RsmHistogram(histogram) => rsm_histogram(f, histogram),
            Event::PioOutput(headers) | Event::AckOutput(headers) | Event::SdmaOutput(headers) => {
                ibhdr::header_text(headers).fmt(f)
            }
            Event::Input(receive_type, headers) => ibhdr::write(f, receive_type, headers),
            Event::PioFree(context, blocks) => {
                write!(f, "ctxt {}({context}) extra {blocks}", software_index(context))
            }
            Event::WantPioInterrupt(context, control) => write!(
                f,
                "ctxt {}({context}) on {} credit_ctrl {:#x}",
                software_index(context),
                u8::from(control.interrupt()),
                control.into_bits(),
            ),
            Event::SdmaDescriptor(engine, slot, descriptor) => {
                write!(f, "SDE({engine}) ")?;
                sdma_descriptor(f, descriptor)?;
                write!(f, " to ?,{slot}")
            }
            Event::CreditReturn(context, address, word) => {
                write!(
                    f,
                    "ctxt {}({context}) hw_free {:#x} to {address} free {} due to",
                    software_index(context),
                    word.into_bits(),
                    word.freed()
                )?;
                credit_reasons(f, word)
            }
            Event::Interrupt(source, vector) => write!(f, "source {source} vector {vector}"),
            Event::LinkState(physical, logical) => write!(f, "physical {physical} logical {logical}"),
            Event::SubnetManager(hfi, lid, step) => write!(f, "{hfi} lid {lid}: {step}"),
            Event::PacketSent(Sent { serial, sender, packet }) => write!(
                f,
                "packet {serial} of {} bytes from {sender} on {} pbc {:#x}",
                packet.wire_bytes(),
                packet.vl(),
                packet.pbc().into_bits()
            ),
            Event::PacketReceived(received) => packet_received(f, received),
            Event::PioRing(context, Level { used, size }) => {
                write!(f, "ctxt {}({context}) uses {used} of {size} blocks", software_index(context))
            }
            Event::SdmaRing(engine, Level { used, size }) => {
                write!(f, "SDE({engine}) uses {used} of {size} descriptors")
            }
            Event::HeaderQueue(context, Level { used, size }) => {
                write!(f, "ctxt {context} uses {used} of {size} entries")
            }
            Event::LinkCredits(vl, blocks) => write!(f, "{vl} may send {blocks} blocks"),
            Event::SdmaProgress(engine, head) => {
                write!(f, "SDE({engine}) hwhead {head} swhead ? next_descq_idx ? tx_head ? tx_tail ?")
            }
            Event::SdmaState(_, current, new) => write!(f, "current state {current} new state {new}"),
            Event::SdmaInterrupt(engine, status) | Event::SdmaForcedProgress(engine, status) => {
                write!(f, "SDE({engine}) status {status:x}")
            }
            Event::HeaderEntry(context, rhf, header_bytes) => header_entry(f, context, rhf, header_bytes),
            Event::RcvArrayWrite(_, entry) => write!(f, "addr ? value {:x}", entry.into_bits()),
            Event::Steered(context, rule) => write!(f, "rule {rule} chose context {context}"),
            Event::GeneralInterrupt(source) => write!(f, "source: {} [{source}]", sources::name(source)),
            Event::ReceiveInterrupt(context, tail) => {
                write!(f, "ctxt {context} SlowPath: ? DmaRtail: {}", u8::from(tail))
            }
            Event::SenderWaits(sender, vl, wait) => write!(f, "{sender} waits on {vl}: {wait}"),
            Event::MadReceived(mad) => mad.fmt(f),
            Event::SegmentDecoded(one) | Event::SegmentEncoded(one) => segment(f, one),
            Event::ChunkPosted(chunk) => {
                write!(f, "cq.id=? cid=? sqecount={} xid={:#010x}", chunk.operations, chunk.xid)
            }
            Event::RegisterRead(location, value) | Event::RegisterWrite(location, value) => {
                write!(f, "{location} {value:#x}")
            }
            Event::Held(context, queue) => write!(f, "the {queue} of context {context} is full"),
            Event::Dropped(bytes, reason) => write!(f, "{bytes} bytes: {reason}"),
            Event::DmaFault(direction, address, bytes, cause) => {
                write!(f, "{direction} of {bytes} bytes at {address}: {cause}")
            }
            Event::Fault(id, kind, target) => write!(f, "{kind} (fault {id}): {target}"),
            Event::FaultEnded(id, kind) => write!(f, "{kind} (fault {id})"),
            Event::DriverMistake(mistake) => {
                write!(f, "{mistake} (rule {}", mistake.rule())?;
                mistake.register().iter().try_for_each(|register| write!(f, ", {register}"))?;
                f.write_str(")")
            }
            Event::NotModelled(gap) => gap.fmt(f),
        }
    }
}

/// The error bits of an RHF, as `rhf_err_flags` masks them.
pub(crate) fn error_flags(rhf: Rhf) -> u64 {
    rhf.into_bits() >> 53 << 53
}

fn header_entry(
    f: &mut Formatter<'_>,
    context: RcvContext,
    rhf: Rhf,
    header_bytes: Option<usize>,
) -> fmt::Result {
    let kind = rhf.receive_type();
    write!(f, "ctxt {context} eflags {:#x} etype {},{kind} hlen ", error_flags(rhf), kind.into_bits())?;
    match header_bytes {
        Some(bytes) => write!(f, "{bytes}")?,
        None => f.write_str("?")?,
    }
    write!(f, " tlen {} updegr ? etail {}", rhf.dwords() * 4, rhf.eager_index())
}

fn segment(
    f: &mut Formatter<'_>,
    Segment { xid, role, number, handle, length, offset }: Segment,
) -> fmt::Result {
    write!(f, "cq.id=? cid=? segno={number} ")?;
    if let Some(position) = role.position() {
        write!(f, "position={position} ")?;
    }
    write!(f, "{length}@{offset:#018x}:{handle:#010x} xid={xid:#010x}")
}

fn packet_received(f: &mut Formatter<'_>, Received { serial, fate, packet }: Received) -> fmt::Result {
    match serial {
        Some(serial) => write!(f, "packet {serial}")?,
        None => f.write_str("the manager's packet")?,
    }
    write!(f, " of {} bytes ", packet.wire_bytes())?;
    match fate {
        Fate::Posted(context, rhf) => write!(f, "to context {context} rhf {:#x}", rhf.into_bits()),
        Fate::Suppressed(context, _) => write!(f, "to context {context} without its header"),
        Fate::Dropped(reason) => write!(f, "dropped: {reason}"),
    }
}

fn rsm_histogram(f: &mut Formatter<'_>, histogram: &RsmHistogram) -> fmt::Result {
    let counts = || RcvContext::all().map(|context| (context, histogram.packets[context]));
    write!(f, "packet[{}]", histogram.total())?;
    counts()
        .filter(|&(_, count)| count != 0)
        .try_for_each(|(context, count)| write!(f, "({context}:{count})"))
}

fn sdma_descriptor(f: &mut Formatter<'_>, descriptor: Descriptor) -> fmt::Result {
    let flag = |set, letter| if set { letter } else { '-' };
    write!(
        f,
        "flags:{}{}{}{}",
        flag(descriptor.interrupt(), 'I'),
        flag(descriptor.head_to_host(), 'H'),
        flag(descriptor.first(), 'F'),
        flag(descriptor.last(), 'L'),
    )?;
    if descriptor.first() {
        write!(
            f,
            " amode:{} aidx:{} alen:{}",
            descriptor.ahg_mode(),
            descriptor.ahg_index(),
            descriptor.ahg_dwords()
        )?;
    }
    let bits = descriptor.into_bits();
    write!(
        f,
        " addr:{:#018x} gen:{} len:{} d0:{:016x} d1:{:016x}",
        descriptor.address(),
        descriptor.generation(),
        descriptor.bytes(),
        bits as u64,
        bits >> 64,
    )
}

fn credit_reasons(f: &mut Formatter<'_>, word: CreditWord) -> fmt::Result {
    [
        (word.due_to_pbc(), " pbc"),
        (word.due_to_threshold(), " threshold"),
        (word.due_to_error(), " error"),
        (word.due_to_force(), " force"),
        (word.halted(), " (halted)"),
    ]
    .into_iter()
    .filter(|&(set, _)| set)
    .try_for_each(|(_, reason)| f.write_str(reason))
}

#[cfg(test)]
mod tests {
    use hfi1_csr::{Engine, HfiId, SendContext};

    use super::*;

    fn text(event: Event) -> String {
        event.text(Node::Hfi(HfiId::wrapping(1))).to_string()
    }

    #[test]
    fn the_histogram_counts_the_packets_before_this_one() {
        let mut histogram = RsmHistogram::default();
        let lines = [5, 5, 6, 5].map(|context| {
            let line = text(Event::RsmHistogram(&histogram));
            histogram.packets[RcvContext::wrapping(context)] += 1;
            line
        });
        assert_eq!(lines, ["packet[0]", "packet[1](5:1)", "packet[2](5:2)", "packet[3](5:2)(6:1)"]);
    }

    #[test]
    fn a_first_descriptor_shows_its_ahg_fields() {
        let descriptor = Descriptor::from_bits(0x2509 << 64 | 0x8038_0000_1234_5000);
        assert_eq!(
            text(Event::SdmaDescriptor(Engine::wrapping(3), 17, descriptor)),
            "[hfi1_1] SDE(3) flags:-HF- amode:1 aidx:5 alen:0 addr:0x0000000012345000 gen:2 len:56 \
             d0:8038000012345000 d1:0000000000002509 to ?,17"
        );
    }

    #[test]
    fn a_send_context_has_both_its_numbers() {
        assert_eq!(text(Event::PioFree(SendContext::wrapping(143), 7)), "[hfi1_1] ctxt 16(143) extra 7");
    }
}
