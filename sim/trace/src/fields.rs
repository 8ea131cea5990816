//! Events as named values, for programs.

use std::fmt::{self, Display};

use hfi1_csr::{Instance, SendContext, Sender};
use hfi1_wire::{Extension, Headers, LinkHeader, array_at};

use crate::filter::software_index;
use crate::{Event, Fate, Level, Received, Segment, Sent, sources};

/// The value of one field of an event.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// A count, an index or a field of at most 32 bits.
    Number(u64),
    /// An address or a whole register, which may need all 64 bits.
    Bits(u64),
    /// A name or a reason.
    Text(&'a dyn Display),
}

impl Value<'_> {
    /// The number or the bits, or `None` for text.
    pub fn as_u64(self) -> Option<u64> {
        match self {
            Self::Number(number) | Self::Bits(number) => Some(number),
            Self::Text(_) => None,
        }
    }
}

/// Numbers are decimal and bits are hexadecimal.
impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Bits(bits) => write!(f, "{bits:#x}"),
            Self::Text(text) => text.fmt(f),
        }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Event<'_> {
    /// The numeric field `name`, or `None` if the event lacks that field or it is text.
    pub fn number(&self, name: &str) -> Option<u64> {
        let mut found = None;
        visit_fields(self, &mut |field, value| {
            if field == name {
                found = value.as_u64();
            }
        });
        found
    }
}

/// Calls `visit` with the name and value of each field of `event`. Values that only the kernel knows are left out.
pub fn visit_fields(event: &Event, visit: &mut dyn FnMut(&'static str, Value)) {
    Fields(visit).event(event);
}

struct Fields<'a>(&'a mut dyn FnMut(&'static str, Value));

impl Fields<'_> {
    fn number(&mut self, name: &'static str, value: impl TryInto<u64>) -> &mut Self {
        self.optional(name, Some(value))
    }

    fn optional(&mut self, name: &'static str, value: Option<impl TryInto<u64>>) -> &mut Self {
        if let Some(value) = value.and_then(|value| value.try_into().ok()) {
            self.0(name, Value::Number(value));
        }
        self
    }

    fn index(&mut self, name: &'static str, instance: impl Instance) -> &mut Self {
        self.number(name, instance.index())
    }

    fn bits(&mut self, name: &'static str, value: u64) -> &mut Self {
        self.0(name, Value::Bits(value));
        self
    }

    fn text(&mut self, name: &'static str, value: impl Display) -> &mut Self {
        self.0(name, Value::Text(&value));
        self
    }

    fn send_context(&mut self, context: SendContext) -> &mut Self {
        self.number("ctxt", software_index(context)).index("hw_ctxt", context)
    }

    fn sender(&mut self, sender: Sender) -> &mut Self {
        match sender {
            Sender::Pio(context) => self.send_context(context),
            Sender::Sdma(engine) => self.index("engine", engine),
        }
    }

    fn level(&mut self, Level { used, size }: Level) -> &mut Self {
        self.number("used", used).number("size", size)
    }

    fn event(&mut self, event: &Event) -> &mut Self {
        match *event {
            Event::UserContextData(user) => self
                .index("ctxt", user.context)
                .number("cred", user.credits)
                .bits("credaddr", user.credit_word.into_bits())
                .number("rcvhdr_cnt", user.header_entries)
                .bits("rcvbase", user.header_queue.0)
                .number("rcvegrc", user.eager_buffers)
                .bits("rcvegrb", user.first_eager_buffer.0),
            Event::UserContextInfo(user) => self
                .index("ctxt", user.context)
                .number("egrtids", user.eager_buffers)
                .number("egr_size", user.eager_buffer_bytes)
                .number("hdrq_cnt", user.header_entries)
                .number("hdrq_size", user.header_entry_bytes),
            Event::RsmHistogram(histogram) => {
                self.number("packet", histogram.total()).index("ctxt", histogram.newest)
            }
            Event::PioOutput(headers) | Event::AckOutput(headers) | Event::SdmaOutput(headers) => {
                self.headers("9B", headers)
            }
            Event::Input(receive_type, headers) => self.headers(receive_type, headers),
            Event::PioFree(context, blocks) => self.send_context(context).number("extra", blocks),
            Event::WantPioInterrupt(context, control) => self
                .send_context(context)
                .number("on", control.interrupt())
                .bits("credit_ctrl", control.into_bits()),
            Event::CreditReturn(context, address, word) => self
                .send_context(context)
                .bits("hw_free", word.into_bits())
                .bits("addr", address.0)
                .number("free", word.freed()),
            Event::SdmaDescriptor(engine, slot, descriptor) => self
                .index("engine", engine)
                .number("slot", slot)
                .bits("addr", descriptor.address())
                .number("len", descriptor.bytes())
                .number("gen", descriptor.generation())
                .number("first", descriptor.first())
                .number("last", descriptor.last())
                .bits("d0", descriptor.into_bits() as u64)
                .bits("d1", (descriptor.into_bits() >> 64) as u64),
            Event::SdmaProgress(engine, head) => self.index("engine", engine).number("hwhead", head),
            Event::SdmaState(engine, current, new) => {
                self.index("engine", engine).text("current", current).text("new", new)
            }
            Event::SdmaInterrupt(engine, status) | Event::SdmaForcedProgress(engine, status) => {
                self.index("engine", engine).bits("status", status)
            }
            Event::HeaderEntry(context, rhf, header_bytes) => self
                .index("ctxt", context)
                .bits("eflags", crate::text::error_flags(rhf))
                .number("etype", rhf.receive_type().into_bits())
                .optional("hlen", header_bytes)
                .number("tlen", rhf.dwords() * 4)
                .number("etail", rhf.eager_index()),
            Event::RcvArrayWrite(index, entry) => {
                self.number("index", index).bits("value", entry.into_bits())
            }
            Event::Steered(context, rule) => self.index("ctxt", context).number("rule", rule),
            Event::Held(context, queue) => self.index("ctxt", context).text("queue", queue),
            Event::Interrupt(source, vector) => self.index("source", source).index("vector", vector),
            Event::GeneralInterrupt(source) => {
                self.index("source", source).text("name", sources::name(source))
            }
            Event::ReceiveInterrupt(context, tail) => self.index("ctxt", context).number("dma_rtail", tail),
            Event::LinkState(physical, logical) => self.text("physical", physical).text("logical", logical),
            Event::SenderWaits(sender, vl, wait) => {
                self.sender(sender).number("vl", vl.into_bits()).text("reason", wait)
            }
            Event::MadReceived(mad) => self
                .number("qp", mad.envelope.dest_qp)
                .number("length", mad.length)
                .number("base_ver", mad.header.base_version)
                .number("class", mad.header.class)
                .number("class_ver", mad.header.class_version)
                .number("method", mad.header.method)
                .number("status", mad.header.status)
                .number("class_specific", u16::from_be_bytes(mad.header.hops))
                .bits("tid", mad.header.transaction)
                .number("attr_id", mad.header.attribute)
                .number("attr_mod", mad.header.modifier)
                .number("slid", mad.slid())
                .number("src_qp", mad.envelope.source_qp)
                .number("sl", mad.sl)
                .number("pkey", mad.pkey),
            Event::SubnetManager(hfi, lid, step) => {
                self.text("hfi", hfi).number("lid", lid.0).text("step", step)
            }
            Event::SegmentDecoded(segment) | Event::SegmentEncoded(segment) => self.segment(segment),
            Event::ChunkPosted(chunk) => self.number("xid", chunk.xid).number("sqecount", chunk.operations),
            Event::PacketSent(Sent { serial, sender, packet }) => self
                .number("serial", serial.0)
                .number("bytes", packet.wire_bytes())
                .sender(sender)
                .number("vl", packet.vl().into_bits())
                .bits("pbc", packet.pbc().into_bits()),
            Event::PacketReceived(received) => self.received(received),
            Event::PioRing(context, level) => self.send_context(context).level(level),
            Event::SdmaRing(engine, level) => self.index("engine", engine).level(level),
            Event::HeaderQueue(context, level) => self.index("ctxt", context).level(level),
            Event::LinkCredits(vl, blocks) => self.number("vl", vl.into_bits()).number("blocks", blocks),
            Event::RegisterRead(location, value) | Event::RegisterWrite(location, value) => {
                self.text("register", location).number("offset", location.offset()).bits("value", value)
            }
            Event::Dropped(bytes, reason) => self.number("bytes", bytes).text("reason", reason),
            Event::DmaFault(direction, address, bytes, cause) => self
                .text("direction", direction)
                .bits("addr", address.0)
                .number("bytes", bytes)
                .text("reason", cause),
            Event::Fault(id, kind, target) => {
                self.number("number", id.0).text("name", kind).text("target", target)
            }
            Event::FaultEnded(id, kind) => self.number("number", id.0).text("name", kind),
            Event::DriverMistake(mistake) => {
                self.text("what", mistake).text("rule", mistake.rule());
                if let Some(register) = mistake.register() {
                    self.text("register", register);
                }
                self
            }
            Event::NotModelled(gap) => self.text("what", gap),
        }
    }

    fn segment(&mut self, segment: Segment) -> &mut Self {
        self.number("xid", segment.xid)
            .number("segno", segment.number)
            .optional("position", segment.role.position())
            .number("length", segment.length)
            .bits("offset", segment.offset)
            .number("handle", segment.handle)
    }

    fn received(&mut self, Received { serial, fate, packet }: Received) -> &mut Self {
        self.optional("serial", serial.map(|serial| serial.0)).number("bytes", packet.wire_bytes());
        match fate {
            Fate::Posted(context, rhf) => {
                self.text("fate", "posted").index("ctxt", context).bits("rhf", rhf.into_bits())
            }
            Fate::Suppressed(context, _) => self.text("fate", "suppressed").index("ctxt", context),
            Fate::Dropped(reason) => self.text("fate", "dropped").text("reason", reason),
        }
    }

    fn headers(&mut self, tag_9b: impl Display, headers: &Headers) -> &mut Self {
        match headers.link {
            LinkHeader::Ib(_) => self.text("type", tag_9b),
            LinkHeader::Bypass(_) => self.text("type", "16B"),
        };
        let congestion = headers.congestion();
        self.number("bytes", headers.declared_bytes())
            .number("sc", headers.sc.0)
            .number("dlid", headers.dlid().0)
            .number("slid", headers.slid().0)
            .optional("pkey", headers.pkey())
            .optional("f", congestion.map(|(forward, _)| forward))
            .optional("b", congestion.map(|(_, backward)| backward));
        let Some(bth) = headers.bth else { return self };
        self.number("op", bth.opcode().0)
            .number("se", bth.solicited())
            .number("qpn", bth.qp())
            .number("a", bth.ack_request())
            .number("psn", bth.psn())
            .extension(bth.opcode().extension().unwrap_or(Extension::Plain), headers)
    }

    fn extension(&mut self, extension: Extension, headers: &Headers) -> &mut Self {
        use Extension::*;
        let dword = |index: usize| array_at(headers.rest, 4 * index).map(u32::from_be_bytes);
        let low24 = |index| dword(index).map(|dword| dword & 0xff_ffff);
        if let (Rdma | RdmaImmediate | Atomic, Some(address)) = (extension, array_at(headers.rest, 0)) {
            self.bits("vaddr", u64::from_be_bytes(address)).optional("rkey", dword(2));
        }
        match extension {
            Plain | Atomic => self,
            Immediate => self.optional("imm", dword(0)),
            Rdma => self.optional("dlen", dword(3)),
            RdmaImmediate => self.optional("dlen", dword(3)).optional("imm", dword(4)),
            Ack | AtomicAck => {
                self.optional("syn", dword(0).map(|aeth| aeth >> 24)).optional("msn", low24(0))
            }
            Invalidate => self.optional("rkey", dword(0)),
            Datagram => self.optional("qkey", dword(0)).optional("sqpn", low24(1)),
            DatagramImmediate => {
                self.optional("qkey", dword(0)).optional("sqpn", low24(1)).optional("imm", dword(2))
            }
            TidRdma => self.optional("jkey", headers.kdeth().map(|kdeth| kdeth.job_key())),
        }
    }
}
