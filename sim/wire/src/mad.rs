//! Management datagrams.

use crate::{
    Bth, FLIT_BYTES, Header16, ICRC_BYTES, Lid, Lrh, NextHeader, Opcode, Packet, Pbc, Pool, Vl, array_at,
};

/// Management classes.
pub mod class {
    /// Subnet management, routed by LID.
    pub const SUBNET: u8 = 0x01;
    /// Subnet administration.
    pub const ADMINISTRATION: u8 = 0x03;
    /// Performance management: a port's counters.
    pub const PERFORMANCE: u8 = 0x04;
    /// Subnet management, routed hop by hop.
    pub const DIRECTED_SUBNET: u8 = 0x81;
}

/// Methods.
pub mod method {
    /// Read an attribute.
    pub const GET: u8 = 0x01;
    /// Change an attribute.
    pub const SET: u8 = 0x02;
    /// Report an event to the manager.
    pub const TRAP: u8 = 0x05;
    /// Acknowledge a trap.
    pub const TRAP_REPRESS: u8 = 0x07;
    /// Remove a record.
    pub const DELETE: u8 = 0x15;
    /// The bit that every answer has.
    pub const RESPONSE: u8 = 0x80;
    /// The answer to a get or a set.
    pub const GET_RESPONSE: u8 = 0x81;
    /// The answer to a delete.
    pub const DELETE_RESPONSE: u8 = 0x95;
}

/// The version of Omni-Path's MAD format, and of its classes.
pub const OPA_VERSION: u8 = 0x80;

/// The header that every management datagram starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MadHeader {
    /// 1 for InfiniBand's formats, 0x80 for Omni-Path's.
    pub base_version: u8,
    /// One of [`class`].
    pub class: u8,
    /// The version of the class.
    pub class_version: u8,
    /// One of [`method`].
    pub method: u8,
    /// 0 if good, apart from the direction in bit 15 of a directed-route packet.
    pub status: u16,
    /// In a directed-route packet, the hop pointer and the hop count.
    pub hops: [u8; 2],
    /// Pairs a response with its request.
    pub transaction: u64,
    /// The attribute's ID.
    pub attribute: u16,
    /// The attribute modifier, such as a port number.
    pub modifier: u32,
}

impl MadHeader {
    /// The length of the header.
    pub const BYTES: usize = 24;
    /// The bit of `status` that a directed-route packet has on its way back.
    pub const RETURNING: u16 = 0x8000;

    /// Reads the header at the start of `mad`.
    pub fn parse(mad: &[u8]) -> Option<Self> {
        let [base_version, class, class_version, method] = array_at(mad, 0)?;
        Some(Self {
            base_version,
            class,
            class_version,
            method,
            status: u16::from_be_bytes(array_at(mad, 4)?),
            hops: array_at(mad, 6)?,
            transaction: u64::from_be_bytes(array_at(mad, 8)?),
            attribute: u16::from_be_bytes(array_at(mad, 16)?),
            modifier: u32::from_be_bytes(array_at(mad, 20)?),
        })
    }

    /// The header of the answer to this request.
    #[must_use]
    pub fn response(self, status: u16) -> Self {
        let method = if self.method == method::SET { method::GET } else { self.method };
        Self { method: method | method::RESPONSE, status, ..self }
    }

    /// A datagram with this header and `body` after it.
    pub fn with_body(&self, body: &[u8]) -> Vec<u8> {
        [
            &[self.base_version, self.class, self.class_version, self.method][..],
            &self.status.to_be_bytes(),
            &self.hops,
            &self.transaction.to_be_bytes(),
            &self.attribute.to_be_bytes(),
            &[0; 2],
            &self.modifier.to_be_bytes(),
            body,
        ]
        .concat()
    }
}

/// Where a management datagram comes from and goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The sending port.
    pub slid: Lid,
    /// The receiving port.
    pub dlid: Lid,
    /// The sending QP.
    pub source_qp: u32,
    /// The receiving QP.
    pub dest_qp: u32,
    /// The lane.
    pub vl: Vl,
    /// The service channel, below 16.
    pub sc: u8,
    /// The partition key.
    pub pkey: u16,
}

/// A 16B management packet has its two QPs in place of a BTH and a DETH, in as many bytes as the latter.
const DETH_BYTES: usize = 8;
/// Three bytes of padding, the ICRC and the tail byte.
const TRAILER_16B: [u8; 8] = [0; 8];
const FULL_MANAGEMENT_PKEY: u16 = 0xffff;
const GSI_QKEY: u32 = 0x8001_0000;

impl Envelope {
    /// The envelope of a directed-route packet.
    pub const DIRECTED: Self = Self {
        slid: Lid::PERMISSIVE,
        dlid: Lid::PERMISSIVE,
        source_qp: 0,
        dest_qp: 0,
        vl: Vl::MANAGEMENT,
        sc: 15,
        pkey: FULL_MANAGEMENT_PKEY,
    };
    /// The longest management datagram.
    pub const MAX_MAD_BYTES: usize = 2048;

    /// Takes a management packet apart into its envelope, its header and the body after that.
    pub fn open(packet: &Packet) -> Option<(Self, MadHeader, &[u8])> {
        let headers = packet.headers().filter(|headers| headers.is_management())?;
        let qp_at = |offset| array_at(headers.rest, offset).map(|qp| u32::from_be_bytes(qp) & 0xff_ffff);
        let envelope = Self {
            slid: headers.slid(),
            dlid: headers.dlid(),
            source_qp: qp_at(4)?,
            dest_qp: headers.bth.map_or_else(|| qp_at(0), |bth| Some(bth.qp()))?,
            vl: packet.vl(),
            sc: headers.sc.0 & 0xf,
            pkey: headers.pkey()?,
        };
        let trailer = if packet.pbc().bypass() { TRAILER_16B.len() } else { 0 };
        let end = headers.rest.len().checked_sub(trailer)?;
        let mad = headers.rest.get(DETH_BYTES..end).filter(|mad| mad.len() <= Self::MAX_MAD_BYTES)?;
        Some((envelope, MadHeader::parse(mad)?, &mad[MadHeader::BYTES..]))
    }

    /// The envelope for the answer of a full member of the management partition.
    pub fn reversed(self) -> Self {
        Self {
            slid: self.dlid,
            dlid: self.slid,
            source_qp: self.dest_qp,
            dest_qp: self.source_qp,
            pkey: FULL_MANAGEMENT_PKEY,
            ..self
        }
    }

    /// Puts `mad`, of at most 2048 bytes, in a packet: 9B if the addresses fit.
    pub fn seal(self, mad: &[u8], pool: &mut Pool) -> Packet {
        if self.slid.is_extended() || self.dlid.is_extended() {
            self.seal_16b(mad, pool)
        } else {
            self.seal_9b(mad, pool)
        }
    }

    fn seal_16b(self, mad: &[u8], pool: &mut Pool) -> Packet {
        let mut rest = [&self.dest_qp.to_be_bytes(), &self.source_qp.to_be_bytes(), mad].concat();
        rest.resize(rest.len().next_multiple_of(FLIT_BYTES), 0);
        rest.extend(TRAILER_16B);
        let header = Header16::new()
            .with_l2(2)
            .with_l4(Header16::L4_MANAGEMENT)
            .with_sc(self.sc)
            .with_pkey(self.pkey)
            .with_slid_low(self.slid.0 & 0xf_ffff)
            .with_slid_high(self.slid.0 >> 20 & 0xf)
            .with_dlid_low(self.dlid.0 & 0xf_ffff)
            .with_dlid_high(self.dlid.0 >> 20 & 0xf)
            .with_flits((Header16::BYTES + rest.len()) / FLIT_BYTES);
        let pbc = Pbc::new().with_vl(self.vl).with_bypass(true).with_insert_bypass_icrc(true);
        pool.filled(pbc, &[&header.into_bits().to_le_bytes()[..], &rest].concat())
    }

    fn seal_9b(self, mad: &[u8], pool: &mut Pool) -> Packet {
        let pad = mad.len().next_multiple_of(4) - mad.len();
        let lrh = Lrh::new()
            .with_sc(self.sc)
            .with_next_header(NextHeader::Bth)
            .with_dlid(self.dlid.0 as u16)
            .with_slid(self.slid.0 as u16)
            .with_dwords((Lrh::BYTES + Bth::BYTES + DETH_BYTES + mad.len() + pad + ICRC_BYTES) / 4);
        let bth = Bth::new()
            .with_opcode(Opcode::UD_SEND_ONLY)
            .with_pad(pad as u8)
            .with_pkey(self.pkey)
            .with_qp(self.dest_qp);
        let qkey = if self.dest_qp == 0 { 0 } else { GSI_QKEY };
        let parts = [
            &lrh.to_bytes()[..],
            &bth.to_bytes(),
            &qkey.to_be_bytes(),
            &self.source_qp.to_be_bytes(),
            mad,
            &[0; 3][..pad],
        ];
        pool.filled(Pbc::new().with_vl(self.vl), &parts.concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sealed_datagram_opens_again() {
        let header = MadHeader {
            base_version: 1,
            class: class::ADMINISTRATION,
            class_version: 2,
            method: method::GET,
            status: 0x0300,
            hops: [1, 2],
            transaction: 0x0102_0304_0506_0708,
            attribute: 0x35,
            modifier: 7,
        };
        let envelope = Envelope {
            slid: Lid(2),
            dlid: Lid(1),
            source_qp: 5,
            dest_qp: 1,
            vl: Vl::default(),
            sc: 0,
            pkey: 0x7fff,
        };
        let packet = envelope.seal(&header.with_body(&[9; 230]), &mut Pool::default());

        let (opened, parsed, body) = Envelope::open(&packet).unwrap();
        assert_eq!((opened, parsed, &body[..230]), (envelope, header, &[9; 230][..]));
        let headers = packet.headers().unwrap();
        assert_eq!((headers.declared_bytes(), headers.bth.unwrap().pad()), (packet.wire_bytes(), 2));

        let extended = Envelope { dlid: Lid(0x12_3456), ..envelope };
        let packet = extended.seal(&header.with_body(&[9; 232]), &mut Pool::default());
        assert_eq!(Envelope::open(&packet), Some((extended, header, &[9; 232][..])));
        assert_eq!((packet.headers().unwrap().declared_bytes(), packet.wire_bytes()), (288, 288));
    }
}
