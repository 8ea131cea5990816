//! Packets, spelt out byte by byte.

use hfi1_wire::{Pbc, Vl};

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub(crate) pbc: Pbc,
    pub(crate) bytes: Vec<u8>,
}

impl Frame {
    /// An RC send from LID 2 to LID 3 with P_Key 0x8001, of `wire_bytes` with its ICRC. Its SC is its VL.
    pub(crate) fn ib(vl: u8, wire_bytes: usize) -> Self {
        let [high, low] = (wire_bytes as u16 / 4).to_be_bytes();
        let mut bytes = vec![vl << 4, 2, 0, 3, high, low, 0, 2, 0x04, 0, 0x80, 0x01, 0, 0, 0, 9];
        bytes.resize(wire_bytes - 4, 0);
        Self { pbc: Pbc::new().with_vl(Vl::from_bits(vl)), bytes }
    }

    /// A packet that takes exactly `blocks` link credits.
    pub(crate) fn of_blocks(vl: u8, blocks: u32) -> Self {
        Self::ib(vl, 64 * blocks as usize)
    }

    /// A KDETH packet with the QP prefix 0x80 and the opcode 0xc4.
    pub(crate) fn kdeth(job_key: u16) -> Self {
        Self::ib(0, 64).with(8, &[0xc4]).with(13, &[0x80]).with(24, &job_key.to_le_bytes())
    }

    /// A 16B packet with a BTH, on VL0.
    pub(crate) fn bypass(wire_bytes: usize) -> Self {
        let dwords = [(wire_bytes as u32 / 8) << 20 | 2, 2 << 29 | 3, 0x8001_0009];
        let mut bytes = dwords.map(u32::to_le_bytes).concat();
        bytes.resize(wire_bytes, 0);
        Self { pbc: Pbc::new().with_bypass(true), bytes }
    }

    pub(crate) fn with(mut self, offset: usize, bytes: &[u8]) -> Self {
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        self
    }

    pub(crate) fn with_pbc_bits(self, bits: u64) -> Self {
        Self { pbc: Pbc::from_bits(self.pbc.into_bits() | bits), ..self }
    }
}
