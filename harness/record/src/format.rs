//! The records of format 1. A later format may add variants at the end of an enum, and must change none.

use std::fmt::{self, Display, Formatter};

use hfi1_model::journal::Entry;
use hfi1_model::{Input, Instance, Space};
use serde::{Deserialize, Serialize};

/// The first line, up to the version.
pub(crate) const MAGIC: &str = "hfi1-sim recording ";
pub(crate) const VERSION: u32 = 1;
/// Twice the longest access.
pub(crate) const MAX_RECORD_BYTES: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    /// With the picoseconds since the step before. It follows the calls that came of it and of the events until then.
    Step(u64, #[serde(borrow)] Step<'a>),
    Call(#[serde(borrow)] Call<'a>),
}

/// Something that was done to the simulation.
#[derive(Serialize, Deserialize)]
pub(crate) enum Step<'a> {
    /// With what was read.
    Read(#[serde(borrow)] Access<'a>),
    Write(#[serde(borrow)] Access<'a>),
    Reset {
        hfi: u8,
    },
    Inject(&'a str),
    Lift(Option<u32>),
    /// The traced events were changed to these.
    Trace(&'a str),
    Wait,
    End,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Access<'a> {
    pub(crate) hfi: u8,
    pub(crate) in_bar: bool,
    pub(crate) offset: u64,
    #[serde(with = "serde_bytes")]
    pub(crate) bytes: &'a [u8],
}

/// Something that the simulation did to its host, with the host's answer.
#[derive(Serialize, Deserialize)]
pub(crate) struct Call<'a> {
    pub(crate) hfi: u8,
    pub(crate) request: Request,
    /// Whether the DMA found memory.
    pub(crate) reached: bool,
    /// What it read there.
    #[serde(with = "serde_bytes")]
    pub(crate) data: &'a [u8],
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Request {
    Read { address: u64, bytes: usize },
    Write { address: u64, bytes: usize, crc32: u32 },
    Interrupt { vector: u8 },
}

impl Request {
    pub(crate) fn write(address: u64, data: &[u8]) -> Self {
        Self::Write { address, bytes: data.len(), crc32: crc32fast::hash(data) }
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
    /// `None` for an entry that is a step.
    pub(crate) fn of(entry: &Entry<'a>) -> Option<Self> {
        let (hfi, request, reached, data) = match *entry {
            Entry::DmaRead(hfi, address, bytes, data) => {
                (hfi, Request::Read { address: address.0, bytes }, data.is_some(), data)
            }
            Entry::DmaWrite(hfi, address, data, outcome) => {
                (hfi, Request::write(address.0, data), outcome.is_ok(), None)
            }
            Entry::Interrupt(hfi, vector) => {
                (hfi, Request::Interrupt { vector: vector.index() as u8 }, true, None)
            }
            _ => return None,
        };
        Some(Self { hfi: hfi.index() as u8, request, reached, data: data.unwrap_or_default() })
    }
}

impl<'a> Step<'a> {
    pub(crate) fn of(hfi: u8, input: &'a Input) -> Self {
        let access = |space, offset, bytes| Access { hfi, in_bar: space == Space::Bar, offset, bytes };
        match input {
            Input::Read { space, offset, into } => Self::Read(access(*space, *offset, &**into)),
            Input::Write { space, offset, data } => Self::Write(access(*space, *offset, *data)),
            _ => Self::Reset { hfi },
        }
    }
}

impl Access<'_> {
    pub(crate) fn space(&self) -> Space {
        if self.in_bar { Space::Bar } else { Space::Config }
    }
}
