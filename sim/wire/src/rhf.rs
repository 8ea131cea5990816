//! The receive header flags.

use bitfield_struct::bitfield;
use derive_more::Display;

/// The last quadword of a header queue entry, which tells software what arrived.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Rhf {
    /// The packet's length, with its ICRC.
    #[bits(12)]
    pub dwords: usize,
    #[bits(3)]
    pub receive_type: ReceiveType,
    pub eager_used: bool,
    #[bits(11)]
    pub eager_index: usize,
    pub sc4: bool,
    /// Runs from 1 to 13, so that software can poll for the next entry.
    #[bits(4)]
    pub sequence: u8,
    /// The payload's offset in its eager buffer, in blocks.
    #[bits(12)]
    pub eager_offset: usize,
    /// Where the header starts in the entry, in dwords.
    #[bits(9)]
    pub header_offset: usize,
    pub kdeth_length_error: bool,
    pub link_uncorrectable: bool,
    pub link_error: bool,
    /// A [`HeaderError`], or for an expected packet one of the `FLOW_` values.
    #[bits(3)]
    pub type_error: u8,
    pub tid_error: bool,
    pub length_error: bool,
    pub ecc_error: bool,
    __: bool,
    pub icrc_error: bool,
}

impl Rhf {
    /// The `type_error` of an expected packet that is out of sequence.
    pub const FLOW_SEQUENCE_ERROR: u8 = 2;
    /// The `type_error` of an expected packet from another generation.
    pub const FLOW_GENERATION_ERROR: u8 = 4;

    /// Whether any error is flagged.
    pub fn has_errors(self) -> bool {
        self.into_bits() >> 53 != 0
    }
}

/// How the chip classed a packet. Its text is the kernel's.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReceiveType {
    /// KDETH, for a buffer that the receiver named.
    #[display("EXPECTED")]
    Expected = 0,
    /// KDETH, for the eager ring.
    #[display("EAGER")]
    Eager = 1,
    /// Any other 9B packet.
    #[display("IB")]
    Ib = 2,
    /// A malformed packet.
    #[display("ERROR")]
    Error = 3,
    /// A 16B packet.
    #[display("BYPASS")]
    Bypass = 4,
}

impl ReceiveType {
    /// The type's code in the RHF and in RSM rules.
    pub const fn into_bits(self) -> u8 {
        self as u8
    }

    const fn from_bits(bits: u8) -> Self {
        match bits {
            0 => Self::Expected,
            1 => Self::Eager,
            2 => Self::Ib,
            4 => Self::Bypass,
            _ => Self::Error,
        }
    }
}

/// What is wrong with a packet of type [`ReceiveType::Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeaderError {
    /// The opcode is unknown.
    Opcode = 1,
    /// The packet ends inside its KDETH header.
    KdethTooShort = 2,
    /// The KDETH header CRC is wrong.
    Hcrc = 3,
    /// The KDETH version is unknown.
    KdethVersion = 4,
    /// The KDETH QP names no context.
    Context = 5,
}
