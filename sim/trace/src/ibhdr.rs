//! The text of the four `*_ibhdr` events, which follows the kernel's down to its quirks.

use std::fmt::{self, Display, Formatter};

use hfi1_wire::{
    Bth, Extension, Header16, Headers, Kdeth, LinkHeader, NextHeader, Opcode, ReceiveType, array_at,
};

use crate::hex::hex;

const CNP: Opcode = Opcode(0x80);

/// The kernel tags a sent packet with its format, and a received one with how it was delivered.
pub(crate) trait Tag: Display {
    const RECEIVED: bool;
}

impl Tag for &str {
    const RECEIVED: bool = false;
}

impl Tag for ReceiveType {
    const RECEIVED: bool = true;
}

/// The text of a sent packet's headers, as `pio_output_ibhdr` prints it after the device's name.
pub fn header_text(headers: &Headers) -> impl Display {
    fmt::from_fn(move |f| write(f, "9B", headers))
}

/// Writes `headers`. A 9B packet is tagged with `tag`.
pub(crate) fn write<T: Tag>(f: &mut Formatter<'_>, tag: T, headers: &Headers) -> fmt::Result {
    let sc = headers.sc;
    let dlid = hex(headers.dlid().0, 4);
    let slid = hex(headers.slid().0, 4);
    let bth = headers.bth.unwrap_or_default();
    let fields = Fields(headers.rest);
    let extension_bytes = bth.opcode().extension().map_or(0, Extension::bytes);
    match headers.link {
        LinkHeader::Ib(lrh) => {
            let length = lrh.reserved() << 12 | lrh.dwords();
            let next = match lrh.next_header() {
                NextHeader::Raw => "0,0x0",
                NextHeader::RawIpv6 => "1,0x1",
                NextHeader::Bth => "2,LRH_BTH",
                NextHeader::Grh => "3,LRH_GRH",
            };
            write!(
                f,
                "({tag}) len:{length} sc:{sc} dlid:{dlid} slid:{slid} lnh:{next} lver:{} sl:{} ",
                lrh.version(),
                lrh.sl()
            )?;
            operation(f, bth)?;
            write!(f, " pkey:{}", hex(bth.pkey(), 4))?;
            f.write_str(if bth.fecn() { " f:1" } else { " f:0" })?;
            f.write_str(if bth.becn() { " b:1" } else { " b:0" })?;
            sequence(f, bth, extension_bytes)?;
        }
        LinkHeader::Bypass(header) => {
            write!(
                f,
                "(16B) len:{} sc:{sc} dlid:{dlid} slid:{slid} age:{} becn:{} fecn:{} l4:{} rc:{} sc:{sc} pkey:{:#06x} entropy:{:#06x} ",
                header.flits(),
                header.age(),
                u8::from(header.becn()),
                u8::from(header.fecn()),
                header.l4(),
                header.routing(),
                header.pkey(),
                header.entropy(),
            )?;
            if header.l4() == Header16::L4_MANAGEMENT {
                let opcode = Opcode::UD_SEND_ONLY;
                let dest = fields.low24(0);
                let source = fields.low24(1);
                return write!(
                    f,
                    "op:{:#04x},{opcode} dest_qpn:{dest:#08x} src_qpn:{source:#08x} hlen:16 mgmt pkt",
                    opcode.0
                );
            }
            operation(f, bth)?;
            match recorded_bytes_16b(header, bth, T::RECEIVED) {
                Some(bytes) => sequence(f, bth, bytes)?,
                None => sequence(f, bth, '?')?,
            }
        }
    }
    fields.extension(f, bth.opcode())
}

/// The `hlen` of a 16B packet, which `__get_16b_hdr_len` gets wrong in two ways.
fn recorded_bytes_16b(header: Header16, bth: Bth, received: bool) -> Option<u8> {
    // On input the kernel looks for the BTH in the header queue, though that went to the eager buffer. It finds
    // the low byte of the RHF, the length in dwords, or behind a GRH whatever the next entry holds.
    let opcode = match (received, header.l4()) {
        (false, _) => bth.opcode(),
        (true, Header16::L4_IB_LOCAL) => Opcode((2 * header.flits()) as u8),
        (true, _) => return None,
    };
    // The kernel subtracts 8 bytes too many, unless its table lacks the opcode.
    let extension = opcode.extension().filter(|_| opcode != CNP);
    Some(extension.map_or(0, |extension| (extension.bytes() as u8).wrapping_sub(8)))
}

fn operation(f: &mut Formatter<'_>, bth: Bth) -> fmt::Result {
    write!(f, "op:{},{}", hex(bth.opcode().0, 2), bth.opcode())?;
    f.write_str(if bth.solicited() { " se:1" } else { " se:0" })?;
    f.write_str(if bth.migration() { " m:1" } else { " m:0" })?;
    write!(f, " pad:{} tver:{}", bth.pad(), bth.version())
}

fn sequence(f: &mut Formatter<'_>, bth: Bth, extension_bytes: impl Display) -> fmt::Result {
    write!(
        f,
        " qpn:{} a:{} psn:{} hlen:{extension_bytes} ",
        hex(bth.qp(), 6),
        u8::from(bth.ack_request()),
        hex(bth.psn(), 8)
    )
}

/// The extension headers, addressed in dwords. Bytes beyond the end of a truncated packet read as 0.
#[derive(Clone, Copy)]
struct Fields<'a>(&'a [u8]);

impl Fields<'_> {
    fn dword(self, index: usize) -> u32 {
        array_at(self.0, 4 * index).map_or(0, u32::from_be_bytes)
    }

    fn low24(self, index: usize) -> u32 {
        self.dword(index) & 0xff_ffff
    }

    fn qword(self, index: usize) -> u64 {
        array_at(self.0, 4 * index).map_or(0, u64::from_be_bytes)
    }

    fn extension(self, f: &mut Formatter<'_>, opcode: Opcode) -> fmt::Result {
        match opcode.extension().unwrap_or(Extension::Plain) {
            Extension::Plain => Ok(()),
            Extension::Immediate => write!(f, "imm:{}", self.dword(0).cast_signed()),
            Extension::Rdma => self.rdma(f, 0),
            Extension::RdmaImmediate => {
                self.rdma(f, 0)?;
                write!(f, " imm:{}", self.dword(4).cast_signed())
            }
            Extension::Ack => self.ack(f, 0),
            Extension::AtomicAck => {
                self.ack(f, 0)?;
                write!(f, " origdata:{:x}", self.qword(1))
            }
            Extension::Atomic => {
                // The kernel prints this key without converting it from big-endian.
                let key = self.dword(2).swap_bytes();
                write!(
                    f,
                    "vaddr:{:#x} rkey:{key:#010x} sdata:{:x} cdata:{:x}",
                    self.qword(0),
                    self.qword(3),
                    self.qword(5)
                )
            }
            Extension::Invalidate => write!(f, "ieth rkey:{:#010x}", self.dword(0)),
            Extension::Datagram => {
                self.datagram(f)?;
                write!(f, " entropy:{}", hex(self.dword(1) >> 24, 2))
            }
            Extension::DatagramImmediate => self.datagram(f),
            Extension::TidRdma => self.tid_rdma(f, opcode),
        }
    }

    fn rdma(self, f: &mut Formatter<'_>, at: usize) -> fmt::Result {
        write!(
            f,
            "reth vaddr:{} rkey:{} dlen:{}",
            hex(self.qword(at), 16),
            hex(self.dword(at + 2), 8),
            hex(self.dword(at + 3), 8)
        )
    }

    fn ack(self, f: &mut Formatter<'_>, at: usize) -> fmt::Result {
        let syndrome = self.dword(at) >> 24;
        let meaning = ["ACK", "RNRNAK", "", "NAK"].get(syndrome as usize >> 5).unwrap_or(&"");
        write!(f, "aeth syn:{} {meaning} msn:{}", hex(syndrome, 2), hex(self.low24(at), 8))
    }

    fn datagram(self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "deth qkey:{} sqpn:{}", hex(self.dword(0), 8), hex(self.low24(1), 6))
    }

    fn tid_rdma(self, f: &mut Formatter<'_>, opcode: Opcode) -> fmt::Result {
        const WRITE_REQ: u8 = 0xe0;
        const WRITE_RESP: u8 = 0xe1;
        const WRITE_DATA: u8 = 0xe2;
        const WRITE_DATA_LAST: u8 = 0xe3;
        const READ_REQ: u8 = 0xe4;
        const READ_RESP: u8 = 0xe5;
        const ACK: u8 = 0xe7;

        let low = self.dword(0).swap_bytes();
        let high = self.dword(1).swap_bytes();
        if matches!(opcode.0, WRITE_DATA | WRITE_DATA_LAST | READ_RESP) {
            let kdeth = Kdeth::from_bits(self.qword(0).swap_bytes());
            write!(
                f,
                "kdeth0 {low:#x}: kver {} sh {} intr {} tidctrl {} tid {:x} offset {:x} kdeth1 {high:#x}: jkey {:x}",
                kdeth.version(),
                u8::from(kdeth.suppress_header()),
                u8::from(kdeth.interrupt()),
                kdeth.tid_control(),
                kdeth.tid(),
                kdeth.offset(),
                kdeth.job_key(),
            )?;
        } else {
            write!(f, "kdeth0 {low:#x} kdeth1 {high:#x}")?;
        }
        match opcode.0 {
            WRITE_REQ | READ_REQ => f.write_str(" ").and_then(|()| self.rdma(f, 2))?,
            WRITE_RESP | READ_RESP | ACK => f.write_str(" ").and_then(|()| self.ack(f, 2))?,
            _ => {}
        }
        // The names of the header's last dwords.
        let last: &[&str] = match opcode.0 {
            WRITE_REQ => &["original_qp"],
            WRITE_RESP | READ_REQ => &["tid_flow_psn", "tid_flow_qp", "verbs_qp"],
            ACK => &["tid_flow_psn", "verbs_psn", "tid_flow_qp", "verbs_qp"],
            _ => &["verbs_qp"],
        };
        let first = Extension::TidRdma.bytes() / 4 - last.len();
        last.iter().zip(first..).try_for_each(|(name, index)| write!(f, " {name} {:#x}", self.dword(index)))
    }
}

#[cfg(test)]
mod tests {
    use hfi1_csr::HfiId;

    use super::*;
    use crate::{Event, Node};

    fn input(receive_type: ReceiveType, dwords: &[u32]) -> String {
        let bytes: Vec<u8> = dwords.iter().flat_map(|dword| dword.to_be_bytes()).collect();
        let headers = Headers::parse(&bytes, receive_type == ReceiveType::Bypass, false).unwrap();
        Event::Input(receive_type, &headers).text(Node::Hfi(HfiId::default())).to_string()
    }

    #[test]
    fn an_rdma_write_with_immediate_data() {
        let packet =
            [0x0002_0003, 0x000c_0002, 0x0b50_8001, 0x12, 0x8000_0007, 0x7f00, 0x1000, 0x300, 3, u32::MAX];
        assert_eq!(
            input(ReceiveType::Ib, &packet),
            "[hfi1_0] (IB) len:12 sc:0 dlid:0x0003 slid:0x0002 lnh:2,LRH_BTH lver:0 sl:0 \
             op:0x0b,RC_RDMA_WRITE_ONLY_WITH_IMMEDIATE se:0 m:1 pad:1 tver:0 pkey:0x8001 f:0 b:0 qpn:0x000012 a:1 \
             psn:0x00000007 hlen:20 reth vaddr:0x00007f0000001000 rkey:0x00000300 dlen:0x00000003 imm:-1"
        );
    }

    #[test]
    fn a_tid_rdma_ack() {
        let packet = [
            0x0002_0003,
            0x000f_0002,
            0xe700_8001,
            0x80_0001,
            9,
            0x40,
            0x2000_0000,
            0x6000_0004,
            0,
            0,
            5,
            6,
            7,
            8,
        ];
        let text = input(ReceiveType::Eager, &packet);
        let expected = "hlen:36 kdeth0 0x40000000 kdeth1 0x20 aeth syn:0x60 NAK msn:0x00000004 \
                        tid_flow_psn 0x5 verbs_psn 0x6 tid_flow_qp 0x7 verbs_qp 0x8";
        assert!(text.starts_with("[hfi1_0] (EAGER) ") && text.ends_with(expected), "{text}");
    }

    #[test]
    fn a_received_16b_packet_has_the_hlen_of_the_opcode_that_its_length_spells() {
        let ack = |flits: u32, l4: u32| {
            let link = [flits << 20 | 2, 0x4000_0001, 0x8001_0000 | l4, 0].map(u32::swap_bytes);
            let grh = vec![0; if l4 == 10 { 10 } else { 0 }];
            input(ReceiveType::Bypass, &[&link[..], &grh, &[0x1100_0000, 4, 7, 0x15]].concat())
        };
        for (flits, l4, hlen) in [(5, 9, "8"), (11, 9, "252"), (12, 9, "0"), (10, 10, "?")] {
            let text = ack(flits, l4);
            assert!(text.ends_with(&format!(" hlen:{hlen} aeth syn:0x00 ACK msn:0x00000015")), "{text}");
        }
    }

    #[test]
    fn a_16b_management_packet() {
        let link = [0x0030_0002_u32, 0x40f0_0001, 0xffff_0008, 0].map(u32::swap_bytes);
        assert_eq!(
            input(ReceiveType::Bypass, &[&link[..], &[1, 2]].concat()),
            "[hfi1_0] (16B) len:3 sc:15 dlid:0x0001 slid:0x0002 age:0 becn:0 fecn:0 l4:8 rc:0 sc:15 pkey:0xffff \
             entropy:0x0000 op:0x64,UD_SEND_ONLY dest_qpn:0x000001 src_qpn:0x000002 hlen:16 mgmt pkt"
        );
    }
}
