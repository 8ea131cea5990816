//! The layout of messages, in the host's byte order. See `docs/interop/vfio-user.rst` in QEMU.
#![expect(missing_docs, reason = "the specification documents each name")]

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The commands that a client may send and this server knows.
pub mod command {
    pub const VERSION: u16 = 1;
    pub const DMA_MAP: u16 = 2;
    pub const DMA_UNMAP: u16 = 3;
    pub const DEVICE_GET_INFO: u16 = 4;
    pub const DEVICE_GET_REGION_INFO: u16 = 5;
    pub const DEVICE_GET_IRQ_INFO: u16 = 7;
    pub const DEVICE_SET_IRQS: u16 = 8;
    pub const REGION_READ: u16 = 9;
    pub const REGION_WRITE: u16 = 10;
    pub const DEVICE_RESET: u16 = 13;
    pub const REGION_WRITE_MULTI: u16 = 15;
}

/// The bits of [`Header::flags`].
pub mod flag {
    /// Zero in a command.
    pub const TYPE: u32 = 0xf;
    pub const REPLY: u32 = 0x1;
    pub const NO_REPLY: u32 = 0x10;
    pub const ERROR: u32 = 0x20;
}

/// The bits of [`DmaMap::flags`] that VFIO itself does not have.
pub mod access_mode {
    pub const MMAP: u32 = 1 << 2;
    pub const FILE_IO: u32 = 1 << 3;
}

macro_rules! layouts {
    ($($(#[$meta:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C)]
        pub struct $name { $(pub $field: $type),* }
    )*};
}

layouts! {
    /// The start of every message. `size` includes it.
    Header { id: u16, command: u16, size: u32, flags: u32, errno: u32 }
    /// Followed by nothing, or by JSON and a NUL.
    Version { major: u16, minor: u16 }
    /// `offset` is within the file that comes with the message.
    DmaMap { argsz: u32, flags: u32, offset: u64, address: u64, size: u64 }
    DmaUnmap { argsz: u32, flags: u32, address: u64, size: u64 }
    DeviceInfo { argsz: u32, flags: u32, regions: u32, irqs: u32 }
    RegionInfo { argsz: u32, flags: u32, index: u32, cap_offset: u32, size: u64, offset: u64 }
    IrqInfo { argsz: u32, flags: u32, index: u32, count: u32 }
    IrqSet { argsz: u32, flags: u32, index: u32, start: u32, count: u32 }
    /// Followed by the data in a write, and in the reply to a read.
    Access { offset: u64, region: u32, count: u32 }
}

/// One write of a `REGION_WRITE_MULTI`. Packed, so that a list can be viewed where it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
pub struct ShortWrite {
    pub access: Access,
    pub data: [u8; 8],
}

impl Header {
    /// The header of a message with `body_bytes` after it.
    pub fn new(command: u16, flags: u32, body_bytes: usize) -> Self {
        Self { id: 0, command, size: (size_of::<Self>() + body_bytes) as u32, flags, errno: 0 }
    }

    /// How many bytes follow this header, if its size is possible.
    pub fn body_bytes(&self) -> Option<usize> {
        (self.size as usize).checked_sub(size_of::<Self>())
    }

    pub(crate) fn wants_reply(&self) -> bool {
        self.flags & flag::NO_REPLY == 0
    }
}
