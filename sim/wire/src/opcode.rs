//! Transport opcodes and the extension headers that follow each.

use std::fmt;

/// The opcode of a BTH: the transport in its top three bits, the operation below.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode(pub u8);

/// The headers between the BTH and the payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    /// No extension header.
    Plain,
    /// Immediate data.
    Immediate,
    /// An RETH: a remote address, key and length.
    Rdma,
    /// An RETH and immediate data.
    RdmaImmediate,
    /// An AETH: an acknowledgement.
    Ack,
    /// An acknowledgement and the value that an atomic operation found.
    AtomicAck,
    /// The target and operands of an atomic operation.
    Atomic,
    /// An IETH: a key to invalidate.
    Invalidate,
    /// A DETH: a queue key and source QP.
    Datagram,
    /// A DETH and immediate data.
    DatagramImmediate,
    /// The nine KDETH dwords of TID RDMA.
    TidRdma,
}

impl Extension {
    /// The length of the extension headers.
    pub fn bytes(self) -> usize {
        match self {
            Self::Plain => 0,
            Self::Immediate | Self::Ack | Self::Invalidate => 4,
            Self::Datagram => 8,
            Self::AtomicAck | Self::DatagramImmediate => 12,
            Self::Rdma => 16,
            Self::RdmaImmediate => 20,
            Self::Atomic => 28,
            Self::TidRdma => 36,
        }
    }
}

impl Opcode {
    /// The opcode of management and IPoIB datagrams.
    pub const UD_SEND_ONLY: Self = Self(0x64);

    pub(crate) const fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    pub(crate) const fn into_bits(self) -> u8 {
        self.0
    }

    /// Every opcode that has a name.
    pub fn known() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self).filter(|opcode| opcode.describe().is_some())
    }

    /// What follows the BTH, or `None` if the opcode is unknown.
    pub fn extension(self) -> Option<Extension> {
        self.describe().map(|(_, _, extension)| extension)
    }

    #[inline]
    fn describe(self) -> Option<(&'static str, &'static str, Extension)> {
        use Extension::*;
        let operation = usize::from(self.0 & 0x1f);
        let (transport, (name, extension)) = match self.0 {
            0x00..=0x14 => ("RC_", CONNECTED[operation]),
            0x16 => ("RC_", ("SEND_LAST_WITH_INVALIDATE", Invalidate)),
            0x17 => ("RC_", ("SEND_ONLY_WITH_INVALIDATE", Invalidate)),
            0x20..=0x2b => ("UC_", CONNECTED[operation]),
            0x64 => ("UD_", (CONNECTED[operation].0, Datagram)),
            0x65 => ("UD_", (CONNECTED[operation].0, DatagramImmediate)),
            0x80 => ("", ("CNP", Plain)),
            0xe0..=0xe7 => ("TID_RDMA_", (TID_RDMA[operation], TidRdma)),
            _ => return None,
        };
        Some((transport, name, extension))
    }
}

const CONNECTED: [(&str, Extension); 21] = {
    use Extension::*;
    [
        ("SEND_FIRST", Plain),
        ("SEND_MIDDLE", Plain),
        ("SEND_LAST", Plain),
        ("SEND_LAST_WITH_IMMEDIATE", Immediate),
        ("SEND_ONLY", Plain),
        ("SEND_ONLY_WITH_IMMEDIATE", Immediate),
        ("RDMA_WRITE_FIRST", Rdma),
        ("RDMA_WRITE_MIDDLE", Plain),
        ("RDMA_WRITE_LAST", Plain),
        ("RDMA_WRITE_LAST_WITH_IMMEDIATE", Immediate),
        ("RDMA_WRITE_ONLY", Rdma),
        ("RDMA_WRITE_ONLY_WITH_IMMEDIATE", RdmaImmediate),
        ("RDMA_READ_REQUEST", Rdma),
        ("RDMA_READ_RESPONSE_FIRST", Ack),
        ("RDMA_READ_RESPONSE_MIDDLE", Plain),
        ("RDMA_READ_RESPONSE_LAST", Ack),
        ("RDMA_READ_RESPONSE_ONLY", Ack),
        ("ACKNOWLEDGE", Ack),
        ("ATOMIC_ACKNOWLEDGE", AtomicAck),
        ("COMPARE_SWAP", Atomic),
        ("FETCH_ADD", Atomic),
    ]
};

const TID_RDMA: [&str; 8] =
    ["WRITE_REQ", "WRITE_RESP", "WRITE_DATA", "WRITE_DATA_LAST", "READ_REQ", "READ_RESP", "RESYNC", "ACK"];

/// The kernel's name, or as ftrace does for an unknown value, its number.
impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.describe() {
            Some((transport, operation, _)) => write!(f, "{transport}{operation}"),
            None => write!(f, "{:#x}", self.0),
        }
    }
}
