//! Link and transport headers.

use bitfield_struct::bitfield;

use crate::{GRH_BYTES, ICRC_BYTES, Lid, Opcode, Sc, array_at};

/// The 9B link header, read as one big-endian quadword.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Lrh {
    pub slid: u16,
    /// The packet's length, with its ICRC.
    #[bits(12)]
    pub dwords: usize,
    #[bits(4)]
    pub reserved: usize,
    pub dlid: u16,
    #[bits(2)]
    pub next_header: NextHeader,
    #[bits(2)]
    __: u8,
    #[bits(4)]
    pub sl: u8,
    #[bits(4)]
    pub version: u8,
    /// The low four bits of the SC.
    #[bits(4)]
    pub sc: u8,
}

impl Lrh {
    /// The length of an LRH.
    pub const BYTES: usize = 8;

    /// The LRH's bytes in wire order.
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        self.into_bits().to_be_bytes()
    }
}

/// What follows a 9B link header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NextHeader {
    /// No transport.
    Raw = 0,
    /// IPv6 without a transport.
    RawIpv6 = 1,
    /// A BTH.
    Bth = 2,
    /// A GRH, then a BTH.
    Grh = 3,
}

impl NextHeader {
    const fn into_bits(self) -> u8 {
        self as u8
    }

    const fn from_bits(bits: u8) -> Self {
        match bits {
            0 => Self::Raw,
            1 => Self::RawIpv6,
            2 => Self::Bth,
            _ => Self::Grh,
        }
    }
}

/// The 16B link header, read little-endian.
#[bitfield(u128)]
#[derive(PartialEq, Eq)]
pub struct Header16 {
    #[bits(20)]
    pub slid_low: u32,
    /// The packet's length, with its trailer.
    #[bits(11)]
    pub flits: usize,
    pub becn: bool,
    #[bits(20)]
    pub dlid_low: u32,
    #[bits(5)]
    pub sc: u8,
    #[bits(3)]
    pub routing: u8,
    pub fecn: bool,
    #[bits(2)]
    pub l2: u8,
    __: bool,
    pub l4: u8,
    #[bits(4)]
    pub slid_high: u32,
    #[bits(4)]
    pub dlid_high: u32,
    pub pkey: u16,
    pub entropy: u16,
    pub age: u8,
    __: u8,
}

impl Header16 {
    /// The length of a 16B header.
    pub const BYTES: usize = 16;
    /// The `l4` of a management packet, which has no BTH.
    pub const L4_MANAGEMENT: u8 = 0x08;
    /// The `l4` that a BTH follows.
    pub const L4_IB_LOCAL: u8 = 0x09;
    /// The `l4` that a GRH and a BTH follow.
    pub const L4_IB_GLOBAL: u8 = 0x0a;
}

/// The base transport header, read as one big-endian number.
#[bitfield(u128)]
#[derive(PartialEq, Eq)]
pub struct Bth {
    #[bits(31)]
    pub psn: u32,
    pub ack_request: bool,
    #[bits(24)]
    pub qp: u32,
    #[bits(6)]
    __: u8,
    pub becn: bool,
    pub fecn: bool,
    pub pkey: u16,
    #[bits(4)]
    pub version: u8,
    #[bits(2)]
    pub pad: u8,
    /// In a 16B packet, the third bit of the pad count.
    pub migration: bool,
    pub solicited: bool,
    #[bits(8)]
    pub opcode: Opcode,
    __: u32,
}

impl Bth {
    /// The length of a BTH.
    pub const BYTES: usize = 12;

    #[inline]
    fn at(bytes: &[u8], offset: usize) -> Option<Self> {
        let [a, b, c, d, low @ ..]: [u8; Self::BYTES] = array_at(bytes, offset)?;
        let high = [a, b, c, d];
        Some(Self::from_bits(
            u128::from(u32::from_be_bytes(high)) << 64 | u128::from(u64::from_be_bytes(low)),
        ))
    }

    /// The BTH's bytes in wire order.
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let [_, _, _, _, bytes @ ..] = self.into_bits().to_be_bytes();
        bytes
    }

    /// The top byte of the QP, which marks KDETH packets.
    pub fn qp_prefix(self) -> u8 {
        (self.qp() >> 16) as u8
    }
}

/// The two dwords of a KDETH header that the chip reads, little-endian.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Kdeth {
    #[bits(15)]
    pub offset: usize,
    /// The offset counts blocks, not dwords.
    pub large_offset: bool,
    #[bits(10)]
    pub tid: usize,
    /// Which of the TID's two buffers to use, a bit each. With neither, the packet is eager.
    #[bits(2)]
    pub tid_control: u8,
    pub interrupt: bool,
    pub suppress_header: bool,
    #[bits(2)]
    pub version: u8,
    pub job_key: u16,
    pub hcrc: u16,
}

impl Kdeth {
    /// The version that every known sender uses.
    pub const VERSION: u8 = 1;

    /// The offset into the TID's buffer in bytes.
    pub fn byte_offset(self) -> usize {
        self.offset() * if self.large_offset() { 64 } else { 4 }
    }
}

/// Either kind of link header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkHeader {
    /// The LRH of a 9B packet.
    Ib(Lrh),
    /// The header of a 16B packet.
    Bypass(Header16),
}

/// A packet's headers, as far as it has them.
#[derive(Clone, Copy, Debug)]
pub struct Headers<'a> {
    /// The link header.
    pub link: LinkHeader,
    /// The service channel, all five bits.
    pub sc: Sc,
    /// The transport header, if the link header announces one and it is complete.
    pub bth: Option<Bth>,
    /// Where `rest` starts in the packet.
    pub rest_offset: usize,
    /// The bytes after the link header and the BTH.
    pub rest: &'a [u8],
}

impl<'a> Headers<'a> {
    /// Reads the headers of a packet, given without a 9B packet's ICRC. `None` if the link header is cut short.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8], bypass: bool, sc4: bool) -> Option<Self> {
        let (link, sc, link_bytes, bth_offset) = if bypass {
            let header = Header16::from_bits(u128::from_le_bytes(array_at(bytes, 0)?));
            let bth_offset = match header.l4() {
                Header16::L4_IB_LOCAL => Some(Header16::BYTES),
                Header16::L4_IB_GLOBAL => Some(Header16::BYTES + GRH_BYTES),
                _ => None,
            };
            (LinkHeader::Bypass(header), header.sc(), Header16::BYTES, bth_offset)
        } else {
            let lrh = Lrh::from_bits(u64::from_be_bytes(array_at(bytes, 0)?));
            let bth_offset = match lrh.next_header() {
                NextHeader::Bth => Some(Lrh::BYTES),
                NextHeader::Grh => Some(Lrh::BYTES + GRH_BYTES),
                NextHeader::Raw | NextHeader::RawIpv6 => None,
            };
            (LinkHeader::Ib(lrh), lrh.sc() | u8::from(sc4) << 4, Lrh::BYTES, bth_offset)
        };
        let bth = bth_offset.and_then(|offset| Bth::at(bytes, offset));
        let rest_offset = bth.and(bth_offset).map_or(link_bytes, |offset| offset + Bth::BYTES);
        Some(Self { link, sc: Sc(sc), bth, rest_offset, rest: &bytes[rest_offset..] })
    }

    /// The destination LID.
    #[inline]
    pub fn dlid(&self) -> Lid {
        Lid(match self.link {
            LinkHeader::Ib(lrh) => lrh.dlid().into(),
            LinkHeader::Bypass(header) => header.dlid_high() << 20 | header.dlid_low(),
        })
    }

    /// The source LID.
    #[inline]
    pub fn slid(&self) -> Lid {
        Lid(match self.link {
            LinkHeader::Ib(lrh) => lrh.slid().into(),
            LinkHeader::Bypass(header) => header.slid_high() << 20 | header.slid_low(),
        })
    }

    /// Whether the destination is a multicast group.
    #[inline]
    pub fn is_multicast(&self) -> bool {
        match self.link {
            LinkHeader::Ib(_) => (Lid::FIRST_MULTICAST.0..Lid::PERMISSIVE.0).contains(&self.dlid().0),
            LinkHeader::Bypass(_) => {
                (Lid::FIRST_MULTICAST_16B.0..Lid::PERMISSIVE_16B.0).contains(&self.dlid().0)
            }
        }
    }

    /// The packet's length according to its link header.
    #[inline]
    pub fn declared_bytes(&self) -> usize {
        match self.link {
            LinkHeader::Ib(lrh) => lrh.dwords() * 4,
            LinkHeader::Bypass(header) => header.flits() * crate::FLIT_BYTES,
        }
    }

    /// The partition key, which 16B moved to the link header.
    #[inline]
    pub fn pkey(&self) -> Option<u16> {
        match self.link {
            LinkHeader::Ib(_) => self.bth.map(|bth| bth.pkey()),
            LinkHeader::Bypass(header) => Some(header.pkey()),
        }
    }

    /// FECN and BECN, from the BTH of a 9B packet or the link header of a 16B one.
    #[inline]
    pub fn congestion(&self) -> Option<(bool, bool)> {
        match self.link {
            LinkHeader::Ib(_) => self.bth.map(|bth| (bth.fecn(), bth.becn())),
            LinkHeader::Bypass(header) => Some((header.fecn(), header.becn())),
        }
    }

    /// Whether this is a 9B packet whose QP has the KDETH `prefix`.
    #[inline]
    pub fn is_kdeth(&self, prefix: u8) -> bool {
        matches!(self.link, LinkHeader::Ib(_)) && self.bth.is_some_and(|bth| bth.qp_prefix() == prefix)
    }

    /// What follows the BTH, read as a KDETH header.
    #[inline]
    pub fn kdeth(&self) -> Option<Kdeth> {
        array_at(self.rest, 0).map(|bytes| Kdeth::from_bits(u64::from_le_bytes(bytes)))
    }

    /// The bytes between the extension headers and the padding. `None` if the packet is too short for both.
    pub fn payload(&self, extension_bytes: usize) -> Option<&'a [u8]> {
        self.rest.get(extension_bytes..self.rest.len().checked_sub(self.bytes_after_payload())?)
    }

    /// The padding, and what a 16B packet has after that: its ICRC and the tail byte.
    pub fn bytes_after_payload(&self) -> usize {
        const TRAILER_16B: usize = ICRC_BYTES + 1;
        match (self.link, self.bth) {
            (LinkHeader::Ib(_), bth) => bth.map_or(0, |bth| bth.pad().into()),
            (LinkHeader::Bypass(_), Some(bth)) => {
                usize::from(bth.pad() | u8::from(bth.migration()) << 2) + TRAILER_16B
            }
            (LinkHeader::Bypass(_), None) => 3 + TRAILER_16B,
        }
    }

    /// Whether this is a management datagram: one for QP0 or QP1.
    #[inline]
    pub fn is_management(&self) -> bool {
        match (self.link, self.bth) {
            (_, Some(bth)) => bth.opcode() == Opcode::UD_SEND_ONLY && bth.qp() <= 1,
            (LinkHeader::Bypass(header), None) => header.l4() == Header16::L4_MANAGEMENT,
            (LinkHeader::Ib(_), None) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_9b_packet_is_read_big_endian() {
        let bytes = [
            0x30, 0x52, 0x00, 0x03, 0x00, 0x07, 0x00, 0x02, // SC 3, SL 5, to LID 3 from LID 2
            0x04, 0xa0, 0x80, 0x01, 0x80, 0x00, 0x01, 0x02, 0x80, 0x00, 0x00, 0x09, // RC send only
            0xaa, 0xbb, 0xcc, 0xdd,
        ];
        let headers = Headers::parse(&bytes, false, true).unwrap();
        let bth = headers.bth.unwrap();
        assert_eq!((headers.sc, headers.dlid(), headers.slid()), (Sc(19), Lid(3), Lid(2)));
        assert_eq!((headers.declared_bytes(), headers.pkey()), (28, Some(0x8001)));
        assert_eq!((bth.opcode(), bth.solicited(), bth.pad(), bth.fecn()), (Opcode(4), true, 2, true));
        assert_eq!((bth.qp(), bth.ack_request(), bth.psn()), (0x102, true, 9));
        assert_eq!(bth.to_bytes(), bytes[8..20]);
        assert_eq!(headers.rest, &bytes[20..]);
    }

    #[test]
    fn a_16b_packet_is_read_little_endian() {
        let dwords = [0x0041_2345_u32, 0x4136_789a, 0x7fff_2108, 0];
        let bytes: Vec<u8> = dwords.into_iter().flat_map(u32::to_le_bytes).collect();
        let headers = Headers::parse(&bytes, true, false).unwrap();
        assert_eq!((headers.slid(), headers.dlid(), headers.sc), (Lid(0x11_2345), Lid(0x26_789a), Sc(19)));
        assert_eq!((headers.declared_bytes(), headers.pkey()), (32, Some(0x7fff)));
        assert!(headers.is_management());
    }

    #[test]
    fn a_cut_packet_has_only_the_headers_that_are_complete() {
        let mut bytes = [0; 60];
        bytes[1] = NextHeader::Grh as u8;
        for length in 0..=bytes.len() {
            let headers = Headers::parse(&bytes[..length], false, false);
            assert_eq!(headers.is_some(), length >= 8);
            assert_eq!(headers.is_some_and(|headers| headers.bth.is_some()), length == 60);
        }
    }
}
