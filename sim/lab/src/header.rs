//! The PBC and the headers of a 9B packet.

use std::ops::{Deref, DerefMut};

use hfi1_csr::{HfiId, Instance};
use hfi1_fabric::lid_of;
use hfi1_wire::{BLOCK_BYTES, Bth, Extension, ICRC_BYTES, Kdeth, Lrh, NextHeader, Opcode, Pbc, Vl};

use crate::error::require;
use crate::options::options;
use crate::{Error, Receiver, Tid};

/// The longest payload that passes the length check.
pub const MTU: usize = 10240;

/// The top byte of the QP that this driver reserves for KDETH packets.
pub const KDETH_PREFIX: u8 = 0x80;
pub(crate) const KDETH_DWORDS: usize = 9;
pub(crate) const DEFAULT_PKEY: u16 = 0x8001;

const RC_SEND_ONLY: u8 = 0x04;
const PSM2_EAGER: u8 = 0xc3;
const PSM2_EXPECTED: u8 = 0xc8;
/// The longest payload that the PBC's length can express beside the longest headers.
const LONGEST_PAYLOAD: usize = 0xfff * 4 - BLOCK_BYTES;

options! {
    /// All that precedes a payload. After the BTH comes KDETH if the QP's top byte is 0x80, and else what the
    /// opcode calls for.
    Header {
        /// The source LID.
        slid: u16 = 0,
        /// The destination LID.
        dlid: u16 = 0,
        /// The VL, which is also the SC.
        vl: u8 = 0,
        /// The BTH's opcode.
        opcode: u8 = Opcode::UD_SEND_ONLY.0,
        /// The partition key.
        pkey: u16 = DEFAULT_PKEY,
        /// The destination QP.
        qp: u32 = 0,
        /// The sequence number. In a flow, its generation times 2048 plus its sequence.
        psn: u32 = 0,
        /// Sets FECN, which marks the packet as having met congestion.
        fecn: bool = false,
        /// Sets BECN, which tells the receiver that its own packets have met congestion.
        becn: bool = false,
        /// Asks for a credit return when the packet has left.
        return_credits: bool = false,
        /// Core clocks of silence after the packet.
        static_rate: u16 = 0,
        /// UD: the byte of the DETH in which IPoIB puts a hash of the flow.
        entropy: u8 = 0,
        /// KDETH: the job key. The default is the kernel's.
        job_key: u16 = 32,
        /// KDETH: the buffer to land in. Without one the packet is eager.
        tid: Option<Tid> = None,
        /// KDETH: the byte offset in the TID's buffer, a multiple of 4, and from 128 KiB on of 64.
        offset: usize = 0,
        /// KDETH: asks that no header be posted.
        suppress: bool = false,
        /// KDETH: raises the receiver's urgent interrupt.
        urgent: bool = false,
        /// KDETH: the dwords that are left to software.
        words: [u32; KDETH_DWORDS - 2] = [0; _],
    }
}

/// A PBC and the headers after it, as the chip takes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeaderBytes {
    bytes: [u8; BLOCK_BYTES],
    length: usize,
}

impl HeaderBytes {
    /// Puts `pbc` before any `packet`, unchecked. Returns the first block, and the rest of `packet` as its payload.
    pub fn raw(pbc: u64, packet: &[u8]) -> (Self, &[u8]) {
        let (start, payload) = packet.split_at(packet.len().min(BLOCK_BYTES - Pbc::BYTES));
        let length = Pbc::BYTES + start.len();
        let mut bytes = [0; BLOCK_BYTES];
        bytes[..Pbc::BYTES].copy_from_slice(&pbc.to_le_bytes());
        bytes[Pbc::BYTES..length].copy_from_slice(start);
        (Self { bytes, length }, payload)
    }
}

impl Deref for HeaderBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

impl DerefMut for HeaderBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.length]
    }
}

impl Header {
    /// A UD send to a QP that the QP map gives to `to`.
    pub fn ud(from: HfiId, to: &Receiver) -> Self {
        let qp = 2 * to.context().index() as u32;
        Self { slid: lid_of(from).0 as u16, dlid: lid_of(to.hfi()).0 as u16, qp, ..Self::default() }
    }

    /// An RC send of one packet to a QP that the QP map gives to `to`.
    pub fn rc(from: HfiId, to: &Receiver) -> Self {
        Self::ud(from, to).opcode(RC_SEND_ONLY)
    }

    /// A KDETH packet for the eager buffers of `to`.
    pub fn eager(from: HfiId, to: &Receiver) -> Self {
        let qp = u32::from(KDETH_PREFIX) << 16 | to.context().index() as u32;
        Self::ud(from, to).opcode(PSM2_EAGER).qp(qp)
    }

    /// A KDETH packet for a buffer that `to` expects it in, on one of its 32 flows.
    pub fn expected(from: HfiId, to: &Receiver, tid: Tid, flow: usize) -> Self {
        let eager = Self::eager(from, to);
        eager.opcode(PSM2_EXPECTED).qp(eager.qp | (flow as u32 % 32) << 11).tid(Some(tid))
    }

    /// This header with the source LID of `hfi`.
    #[must_use]
    pub fn sent_by(self, hfi: HfiId) -> Self {
        self.slid(lid_of(hfi).0 as u16)
    }

    /// Encodes the PBC and headers for a payload of `payload_bytes`. The sender must pad the payload to a dword.
    #[inline(always)]
    pub fn encode(&self, payload_bytes: usize) -> Result<HeaderBytes, Error> {
        require(
            payload_bytes <= LONGEST_PAYLOAD,
            "the payload's length",
            payload_bytes,
            "the MTU of 10240 at most",
        )?;
        require(self.vl < 16, "vl", self.vl, "0 to 7, or 15")?;
        require(self.qp < 1 << 24, "qp", self.qp, "24 bits")?;
        require(self.psn < 1 << 31, "psn", self.psn, "31 bits")?;
        let pad = payload_bytes.wrapping_neg() % 4;
        let bth = Bth::new()
            .with_opcode(Opcode(self.opcode))
            .with_pad(pad as u8)
            .with_pkey(self.pkey)
            .with_fecn(self.fecn)
            .with_becn(self.becn)
            .with_qp(self.qp)
            .with_psn(self.psn);

        const EXTENSION: usize = Pbc::BYTES + Lrh::BYTES + Bth::BYTES;
        let mut bytes = [0; BLOCK_BYTES];
        let is_kdeth = bth.qp_prefix() == KDETH_PREFIX;
        let rest = &mut bytes[EXTENSION..];
        let length = EXTENSION + if is_kdeth { self.write_kdeth(rest)? } else { self.write_extension(rest) };
        let supplied = length + payload_bytes + pad;
        let pbc = Pbc::new()
            .with_dwords(supplied / 4)
            .with_vl(Vl::from_bits(self.vl))
            .with_hcrc_mode(if is_kdeth { 0 } else { Pbc::NO_HCRC })
            .with_return_credits(self.return_credits)
            .with_static_rate(self.static_rate);
        let lrh = Lrh::new()
            .with_sc(self.vl)
            .with_next_header(NextHeader::Bth)
            .with_dlid(self.dlid)
            .with_slid(self.slid)
            .with_dwords((supplied - Pbc::BYTES + ICRC_BYTES) / 4);
        bytes[..8].copy_from_slice(&pbc.into_bits().to_le_bytes());
        bytes[8..16].copy_from_slice(&lrh.to_bytes());
        bytes[16..EXTENSION].copy_from_slice(&bth.to_bytes());
        Ok(HeaderBytes { bytes, length })
    }

    #[inline]
    fn write_extension(&self, into: &mut [u8]) -> usize {
        let extension = Opcode(self.opcode).extension().unwrap_or(Extension::Plain);
        if matches!(extension, Extension::Datagram | Extension::DatagramImmediate) {
            // Datagrams from QP 0 or 1 would pass for management.
            const SOURCE_QP: u8 = 2;
            into[4..8].copy_from_slice(&[self.entropy, 0, 0, SOURCE_QP]);
        }
        extension.bytes()
    }

    #[inline]
    fn write_kdeth(&self, into: &mut [u8]) -> Result<usize, Error> {
        let large = self.offset >= 4 << 15;
        let unit = if large { 64 } else { 4 };
        let fits = self.offset.is_multiple_of(unit) && self.offset / unit < 1 << 15;
        require(fits, "offset", self.offset, "a multiple of 4 below 128 KiB, or of 64 below 2 MiB")?;
        let kdeth = Kdeth::new()
            .with_version(Kdeth::VERSION)
            .with_job_key(self.job_key)
            .with_tid(self.tid.map_or(0, |tid| tid.entry / 2))
            .with_tid_control(self.tid.map_or(0, |tid| 1 << (tid.entry % 2)))
            .with_offset(self.offset / unit)
            .with_large_offset(large)
            .with_suppress_header(self.suppress)
            .with_interrupt(self.urgent);
        into[..8].copy_from_slice(&kdeth.into_bits().to_le_bytes());
        for (place, word) in into[8..].as_chunks_mut().0.iter_mut().zip(self.words) {
            *place = word.to_le_bytes();
        }
        Ok(KDETH_DWORDS * 4)
    }
}
