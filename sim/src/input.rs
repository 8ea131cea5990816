//! What a host can do to an HFI.

use hfi1_chip::CONFIG_BYTES;
use hfi1_csr::BAR_BYTES;

/// An address space of the PCI function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    /// The configuration space.
    Config,
    /// BAR 0: the registers, and above them the PIO send buffers.
    Bar,
}

impl Space {
    #[inline]
    pub(crate) fn check(self, offset: u64, bytes: usize) -> Result<(), OutOfRange> {
        let size = match self {
            Self::Config => CONFIG_BYTES,
            Self::Bar => BAR_BYTES,
        };
        if offset.checked_add(bytes as u64).is_some_and(|end| end <= size) { Ok(()) } else { Err(OutOfRange) }
    }
}

/// One input to an HFI. An access may have any length and alignment.
#[derive(Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// A read by the host.
    Read {
        /// The space that is read.
        space: Space,
        /// The offset of the first byte in the space.
        offset: u64,
        /// The buffer that takes the bytes.
        into: &'a mut [u8],
    },
    /// A write. In a send buffer it stands for one store by a CPU, so it must stay inside a 64-byte block.
    Write {
        /// The space that is written.
        space: Space,
        /// The offset of the first byte in the space.
        offset: u64,
        /// The bytes that are written.
        data: &'a [u8],
    },
    /// A reset of the whole card, as when its host restarts.
    Reset,
}

/// An input named an HFI that the simulation lacks, or bytes beyond the end of a space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the access lies outside the HFIs of this simulation")]
#[non_exhaustive]
pub struct OutOfRange;
