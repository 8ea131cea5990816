//! The layout of messages, in the host's byte order. See `docs/interop/vfio-user.rst` in QEMU.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The commands that a client may send and this server knows.
pub(crate) mod command {
    pub(crate) const VERSION: u16 = 1;
    pub(crate) const DMA_MAP: u16 = 2;
    pub(crate) const DMA_UNMAP: u16 = 3;
    pub(crate) const DEVICE_GET_INFO: u16 = 4;
    pub(crate) const DEVICE_GET_REGION_INFO: u16 = 5;
    pub(crate) const DEVICE_GET_IRQ_INFO: u16 = 7;
    pub(crate) const DEVICE_SET_IRQS: u16 = 8;
    pub(crate) const REGION_READ: u16 = 9;
    pub(crate) const REGION_WRITE: u16 = 10;
    pub(crate) const DEVICE_RESET: u16 = 13;
    pub(crate) const REGION_WRITE_MULTI: u16 = 15;
}

/// The bits of [`Header::flags`].
pub(crate) mod flag {
    /// Zero in a command.
    pub(crate) const TYPE: u32 = 0xf;
    pub(crate) const REPLY: u32 = 0x1;
    pub(crate) const NO_REPLY: u32 = 0x10;
    pub(crate) const ERROR: u32 = 0x20;
}

/// The bits of [`DmaMap::flags`] that VFIO itself does not have.
pub(crate) mod access_mode {
    pub(crate) const MMAP: u32 = 1 << 2;
    pub(crate) const FILE_IO: u32 = 1 << 3;
}

macro_rules! layouts {
    ($($(#[$meta:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C)]
        pub(crate) struct $name { $(pub(crate) $field: $type),* }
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
pub(crate) struct ShortWrite {
    pub(crate) access: Access,
    pub(crate) data: [u8; 8],
}

impl Header {
    pub(crate) fn wants_reply(&self) -> bool {
        self.flags & flag::NO_REPLY == 0
    }
}
