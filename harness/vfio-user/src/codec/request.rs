//! What a message asks for.

use std::ops::{Range, RangeInclusive};

use vfio_bindings::bindings::vfio::{
    VFIO_DMA_MAP_FLAG_READ, VFIO_DMA_MAP_FLAG_WRITE, VFIO_DMA_UNMAP_FLAG_ALL, VFIO_IRQ_SET_ACTION_MASK,
    VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_ACTION_UNMASK, VFIO_IRQ_SET_DATA_BOOL,
    VFIO_IRQ_SET_DATA_EVENTFD, VFIO_IRQ_SET_DATA_NONE, VFIO_IRQ_SET_DATA_TYPE_MASK,
};
use zerocopy::FromBytes;

use super::MAX_DATA_BYTES;
use super::wire::{self, Access, ShortWrite, access_mode, command};
use crate::refusal::Refusal;

/// A command whose lengths and flags are sound. Whether the device has what it names is still open.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Request<'a> {
    Version(Proposal),
    Map(Map),
    /// The reply repeats `echo`.
    Unmap {
        addresses: RangeInclusive<u64>,
        echo: wire::DmaUnmap,
    },
    DeviceInfo,
    RegionInfo {
        index: u32,
    },
    IrqInfo {
        index: u32,
    },
    SetIrqs {
        index: u32,
        numbers: Range<usize>,
        change: IrqChange<'a>,
    },
    Read(Access),
    Write(Access, &'a [u8]),
    WriteMany(&'a [ShortWrite]),
    Reset,
}

/// Which of the server's capabilities the client has named. The reply may have no other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Proposal {
    pub(crate) max_msg_fds: bool,
    pub(crate) max_data_xfer_size: bool,
    pub(crate) write_multiple: bool,
}

/// Memory that the device may reach. Ranges include their end, because one may end at 2^64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Map {
    pub(crate) addresses: RangeInclusive<u64>,
    pub(crate) file_offset: u64,
    pub(crate) rights: Rights,
    /// A client that names one must send a descriptor.
    pub(crate) mode: Option<AccessMode>,
}

/// How the server reaches the file behind some memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum AccessMode {
    #[default]
    Mmap,
    FileIo,
}

/// What the device may do to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rights {
    pub(crate) read: bool,
    pub(crate) write: bool,
}

/// What to do to some interrupts of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IrqChange<'a> {
    /// Forget all of this kind.
    Disable,
    /// Use the message's eventfds from now on, or none if it has none.
    Assign,
    /// Raise each, or each whose byte is not zero.
    Raise(Option<&'a [u8]>),
    /// Mask or unmask.
    Masking,
}

impl<'a> Request<'a> {
    #[inline]
    pub(crate) fn parse(command: u16, body: &'a [u8]) -> Result<Self, Refusal> {
        match command {
            command::REGION_WRITE => {
                let (access, data) = split::<Access>(body)?;
                require(access.count as usize == data.len())?;
                Ok(Self::Write(access, data))
            }
            command::REGION_READ => {
                let access = whole::<Access>(body)?;
                require(access.count as usize <= MAX_DATA_BYTES)?;
                Ok(Self::Read(access))
            }
            command::REGION_WRITE_MULTI => {
                let (count, list) = split::<u64>(body)?;
                let writes = <[ShortWrite]>::ref_from_bytes(list).map_err(|_| Refusal::Malformed)?;
                require(count == writes.len() as u64)?;
                Ok(Self::WriteMany(writes))
            }
            command::VERSION => version(body),
            command::DMA_MAP => map(whole(body)?),
            command::DMA_UNMAP => unmap(split(body)?.0),
            command::DEVICE_GET_INFO => question::<wire::DeviceInfo>(body).map(|_| Self::DeviceInfo),
            command::DEVICE_GET_REGION_INFO => {
                question(body).map(|wire::RegionInfo { index, .. }| Self::RegionInfo { index })
            }
            command::DEVICE_GET_IRQ_INFO => {
                question(body).map(|wire::IrqInfo { index, .. }| Self::IrqInfo { index })
            }
            command::DEVICE_SET_IRQS => set_irqs(body),
            command::DEVICE_RESET => require(body.is_empty()).map(|()| Self::Reset),
            // Migration and dirty pages among them.
            _ => Err(Refusal::NotOffered),
        }
    }
}

fn require(sound: bool) -> Result<(), Refusal> {
    if sound { Ok(()) } else { Err(Refusal::Malformed) }
}

fn split<T: FromBytes>(body: &[u8]) -> Result<(T, &[u8]), Refusal> {
    T::read_from_prefix(body).map_err(|_| Refusal::Malformed)
}

fn whole<T: FromBytes>(body: &[u8]) -> Result<T, Refusal> {
    T::read_from_bytes(body).map_err(|_| Refusal::Malformed)
}

/// A question has the layout of its answer, and starts with the room that the client has for that.
fn question<T: FromBytes>(body: &[u8]) -> Result<T, Refusal> {
    require(split::<u32>(body)?.0 as usize >= size_of::<T>())?;
    Ok(split(body)?.0)
}

/// The values of the client's limits apply only to commands from the server, which sends none.
fn version(body: &[u8]) -> Result<Request<'_>, Refusal> {
    let (version, text) = split::<wire::Version>(body)?;
    if version.major != 0 {
        return Err(Refusal::Version);
    }
    if text.is_empty() {
        return Ok(Request::Version(Proposal::default()));
    }
    let json = text.strip_suffix(&[0]).and_then(|json| serde_json::from_slice(json).ok());
    let json = json.filter(serde_json::Value::is_object).ok_or(Refusal::Malformed)?;
    let proposed = &json["capabilities"];
    Ok(Request::Version(Proposal {
        max_msg_fds: proposed["max_msg_fds"].is_number(),
        max_data_xfer_size: proposed["max_data_xfer_size"].is_number(),
        write_multiple: proposed["write_multiple"] == true,
    }))
}

fn addresses(first: u64, bytes: u64) -> Result<RangeInclusive<u64>, Refusal> {
    let last = bytes.checked_sub(1).and_then(|more| first.checked_add(more));
    Ok(first..=last.ok_or(Refusal::Malformed)?)
}

fn map(map: wire::DmaMap) -> Result<Request<'static>, Refusal> {
    const EITHER_MODE: u32 = access_mode::MMAP | access_mode::FILE_IO;
    let mode = match map.flags & !(VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE) {
        0 => None,
        access_mode::MMAP | EITHER_MODE => Some(AccessMode::Mmap),
        access_mode::FILE_IO => Some(AccessMode::FileIo),
        _ => return Err(Refusal::Malformed),
    };
    let rights = Rights {
        read: map.flags & VFIO_DMA_MAP_FLAG_READ != 0,
        write: map.flags & VFIO_DMA_MAP_FLAG_WRITE != 0,
    };
    Ok(Request::Map(Map {
        addresses: addresses(map.address, map.size)?,
        file_offset: map.offset,
        rights,
        mode,
    }))
}

fn unmap(echo: wire::DmaUnmap) -> Result<Request<'static>, Refusal> {
    let addresses = match echo.flags {
        0 => addresses(echo.address, echo.size)?,
        VFIO_DMA_UNMAP_FLAG_ALL => require(echo.address == 0 && echo.size == 0).map(|()| 0..=u64::MAX)?,
        _ => return Err(Refusal::NotOffered),
    };
    Ok(Request::Unmap { addresses, echo })
}

fn set_irqs(body: &[u8]) -> Result<Request<'_>, Refusal> {
    let (set, data) = split::<wire::IrqSet>(body)?;
    let end = set.start.checked_add(set.count).ok_or(Refusal::Malformed)?;
    let change = match (set.flags & !VFIO_IRQ_SET_DATA_TYPE_MASK, set.flags & VFIO_IRQ_SET_DATA_TYPE_MASK) {
        (VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_NONE) if set.count == 0 => IrqChange::Disable,
        (VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_NONE) => IrqChange::Raise(None),
        (VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_BOOL) if data.len() == set.count as usize => {
            IrqChange::Raise(Some(data))
        }
        (VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_EVENTFD) => IrqChange::Assign,
        (VFIO_IRQ_SET_ACTION_MASK | VFIO_IRQ_SET_ACTION_UNMASK, _) => IrqChange::Masking,
        _ => return Err(Refusal::Malformed),
    };
    Ok(Request::SetIrqs { index: set.index, numbers: set.start as usize..end as usize, change })
}
