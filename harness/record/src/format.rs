//! The records of a recording. A later format may add variants at the end of an enum, and must change none.

use std::borrow::Cow;
use std::fmt::{self, Display, Formatter};

use hfi1_model::{BusAddr, HfiId, Instance, Space, Vector};
use serde::{Deserialize, Deserializer, Serialize};
use serde_bytes::ByteBuf;

/// The first line, up to the format's number.
pub(crate) const MAGIC: &str = "hfi1-sim recording ";
/// The second line from format 2 on, up to the release.
pub(crate) const MADE_BY: &str = "made by hfi1-sim ";
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// A record names an HFI in a byte.
pub(crate) const MAX_HFIS: usize = 256;
/// The largest preamble, which has room for the largest topology.
pub(crate) const MAX_PREAMBLE_BYTES: usize = 16 << 20;
/// The largest record: twice the longest access.
pub(crate) const MAX_RECORD_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Format {
    /// A bare Zstandard frame, in which the checker's reads stand as DMA reads.
    One = 1,
    /// The frame in chunks with checksums, and the checker's reads as [`Record::Peek`].
    #[default]
    Two = 2,
}

impl Format {
    pub(crate) const NEWEST: Self = Self::Two;
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    /// A step, with the picoseconds since the one before. It follows the host calls that it and earlier events caused.
    Step(u64, Step<'a>),
    Call(Call<'a>),
    /// What the checker saw in memory. A replay offers it to its own checker, and never compares it.
    Peek(Call<'a>),
}

/// Something that was done to the simulation.
#[derive(Serialize, Deserialize)]
pub(crate) enum Step<'a> {
    /// A register read, with the bytes that it returned.
    Read(Access<'a>),
    Write(Access<'a>),
    Reset {
        hfi: u8,
    },
    Inject(Cow<'a, str>),
    Lift(Option<u32>),
    /// The traced events were changed to these.
    Trace(Cow<'a, str>),
    Wait,
    End,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Access<'a> {
    pub(crate) hfi: u8,
    pub(crate) in_bar: bool,
    pub(crate) offset: u64,
    #[serde(serialize_with = "serde_bytes::serialize", deserialize_with = "owned_bytes")]
    pub(crate) bytes: Cow<'a, [u8]>,
}

/// Something that the simulation did to its host, with the host's answer.
#[derive(Serialize, Deserialize)]
pub(crate) struct Call<'a> {
    pub(crate) hfi: u8,
    pub(crate) request: Request,
    /// Whether the DMA found memory.
    pub(crate) reached: bool,
    /// The bytes that a read found at the address.
    #[serde(serialize_with = "serde_bytes::serialize", deserialize_with = "owned_bytes")]
    pub(crate) data: Cow<'a, [u8]>,
}

/// Deserializes into owned bytes. The recorder borrows them, but a replay reads ahead.
fn owned_bytes<'de, 'a, D: Deserializer<'de>>(deserializer: D) -> Result<Cow<'a, [u8]>, D::Error> {
    ByteBuf::deserialize(deserializer).map(|bytes| bytes.into_vec().into())
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Request {
    Read { address: u64, bytes: usize },
    Write { address: u64, bytes: usize, crc32: u32 },
    Interrupt { vector: u8 },
}

impl Request {
    pub(crate) fn read(address: BusAddr, bytes: usize) -> Self {
        Self::Read { address: address.0, bytes }
    }

    pub(crate) fn write(address: BusAddr, data: &[u8]) -> Self {
        Self::Write { address: address.0, bytes: data.len(), crc32: crc32fast::hash(data) }
    }

    pub(crate) fn interrupt(vector: Vector) -> Self {
        Self::Interrupt { vector: vector.index() as u8 }
    }
}

impl Display for Request {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { address, bytes } => write!(f, "a DMA read of {bytes} bytes at {address:#x}"),
            Self::Write { address, bytes, crc32 } => {
                write!(f, "a DMA write of {bytes} bytes at {address:#x} with CRC {crc32:#010x}")
            }
            Self::Interrupt { vector } => write!(f, "an interrupt on vector {vector}"),
        }
    }
}

impl<'a> Call<'a> {
    /// A read, with its bytes if it found memory.
    pub(crate) fn read(hfi: HfiId, address: BusAddr, bytes: usize, data: Option<&'a [u8]>) -> Self {
        let call = Self::without_data(hfi, Request::read(address, bytes), data.is_some());
        Self { data: data.unwrap_or_default().into(), ..call }
    }

    pub(crate) fn without_data(hfi: HfiId, request: Request, reached: bool) -> Self {
        Self { hfi: hfi.index() as u8, request, reached, data: Cow::default() }
    }

    pub(crate) fn is(&self, hfi: HfiId, request: Request) -> bool {
        usize::from(self.hfi) == hfi.index() && self.request == request
    }

    /// The length of a read, whether or not it found memory. Any other call has none.
    pub(crate) fn bytes_read(&self) -> usize {
        match self.request {
            Request::Read { bytes, .. } => bytes,
            Request::Write { .. } | Request::Interrupt { .. } => 0,
        }
    }
}

impl Display for Call<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} by hfi1_{}", self.request, self.hfi)
    }
}

impl<'a> Access<'a> {
    pub(crate) fn new(hfi: HfiId, space: Space, offset: u64, bytes: &'a [u8]) -> Self {
        let in_bar = match space {
            Space::Bar => true,
            Space::Config => false,
        };
        Self { hfi: hfi.index() as u8, in_bar, offset, bytes: bytes.into() }
    }

    pub(crate) fn space(&self) -> Space {
        if self.in_bar { Space::Bar } else { Space::Config }
    }
}
