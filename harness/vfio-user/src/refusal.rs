//! Why a message gets an error for a reply.

use rustix::io::Errno;

/// What was wrong with a request. The connection goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    /// Clients ask in order to find out, so this is nobody's mistake.
    #[error("the device does not offer that")]
    NotOffered,
    #[error("its length, arguments or descriptors do not fit its command")]
    Malformed,
    #[error("only version 0 of the protocol is spoken here")]
    Version,
    #[error("VERSION must come first, and only once")]
    OutOfOrder,
    #[error("the device has no such region, offset or interrupt")]
    OutOfRange,
    #[error("its descriptor is not an eventfd")]
    NotAnEventfd,
    #[error("the range overlaps one that is mapped already")]
    Overlap,
    #[error("the range ends beyond the end of its file")]
    BeyondFile,
    #[error("its file cannot be mapped: {0}")]
    Unmappable(Errno),
    #[error("too many separate ranges are mapped for DMA")]
    TooManyRanges,
    #[error("too many files are mapped for DMA")]
    TooManyFiles,
}

impl Refusal {
    pub(crate) fn errno(self) -> Errno {
        match self {
            Self::NotOffered | Self::Version => Errno::NOTSUP,
            Self::Malformed | Self::OutOfOrder | Self::OutOfRange | Self::BeyondFile => Errno::INVAL,
            Self::NotAnEventfd => Errno::BADF,
            Self::Overlap => Errno::EXIST,
            Self::Unmappable(errno) => errno,
            Self::TooManyRanges | Self::TooManyFiles => Errno::NOSPC,
        }
    }

    pub(crate) fn remedy(self) -> &'static str {
        match self {
            Self::TooManyRanges => "boot the guest with iommu=pt, or give it huge pages",
            Self::TooManyFiles => "give the guest its RAM in fewer pieces",
            Self::BeyondFile | Self::Unmappable(_) => "back the guest's RAM with a memfd of its full size",
            Self::NotOffered
            | Self::Malformed
            | Self::Version
            | Self::OutOfOrder
            | Self::OutOfRange
            | Self::NotAnEventfd
            | Self::Overlap => "correct the client, or use QEMU 10.1.1 or later",
        }
    }
}
