//! The per-buffer control word.

use bitfield_struct::bitfield;

use crate::{BLOCK_BYTES, ICRC_BYTES, Vl};

/// The quadword that software puts before every packet. It steers the chip and is never sent.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Pbc {
    /// Length with the PBC itself.
    #[bits(12)]
    pub dwords: usize,
    #[bits(4)]
    pub vl: Vl,
    #[bits(7)]
    __: u8,
    pub test_bad_icrc: bool,
    pub insert_bypass_icrc: bool,
    pub return_credits: bool,
    /// Where to insert the KDETH header CRC; [`Pbc::NO_HCRC`] for nowhere.
    #[bits(2)]
    pub hcrc_mode: u8,
    pub bypass: bool,
    pub test_end_bad: bool,
    /// Bit 4 of a 9B packet's SC, for which its header has no room.
    pub sc4: bool,
    pub interrupt: bool,
    /// Clocks of silence after the packet.
    pub static_rate: u16,
    __: u16,
}

impl Pbc {
    /// The length of a PBC.
    pub const BYTES: usize = 8;
    /// The `hcrc_mode` that inserts nothing.
    pub const NO_HCRC: u8 = 2;

    /// The bytes that software supplies, this word included.
    pub(crate) fn supplied_bytes(self) -> usize {
        (self.dwords() * 4).max(Self::BYTES)
    }

    /// The blocks of send memory that the PBC and its packet take.
    pub fn blocks(self) -> usize {
        (self.supplied_bytes() - 1) / BLOCK_BYTES + 1
    }

    /// The bytes on the wire. A 9B packet gains an ICRC; a 16B packet brings the room for its own.
    pub fn wire_bytes(self) -> usize {
        self.supplied_bytes() - Self::BYTES + if self.bypass() { 0 } else { ICRC_BYTES }
    }
}
