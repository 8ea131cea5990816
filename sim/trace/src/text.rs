//! The text of events.

use std::fmt::{self, Display, Formatter};

use hfi1_csr::fields::{CreditWord, Descriptor};
use hfi1_csr::{Instance, RcvContext, SendContext};

use crate::{Event, Fate, Level, Node, Received, RsmHistogram, Sent, ibhdr};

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
        // The kernel's histogram names no device.
        if !matches!(self.event, Event::RsmHistogram(_)) {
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
                ibhdr::write(f, "9B", headers)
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
            Event::Held(context, queue) => write!(f, "the {queue} of context {context} is full"),
            Event::Dropped(bytes, reason) => write!(f, "{bytes} bytes: {reason}"),
            Event::DmaFault(direction, address, bytes, cause) => {
                write!(f, "{direction} of {bytes} bytes at {address}: {cause}")
            }
            Event::DriverMistake(mistake) => mistake.fmt(f),
            Event::NotModelled(gap) => gap.fmt(f),
        }
    }
}

/// The driver hands out send contexts from the top (`sc_hw_alloc`).
fn software_index(context: SendContext) -> usize {
    SendContext::COUNT - 1 - context.index()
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
    write!(f, "packet[{}]", counts().map(|(_, count)| count).sum::<u64>())?;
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
    use hfi1_csr::{Engine, HfiId};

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
