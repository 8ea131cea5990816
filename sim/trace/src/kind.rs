//! The names of events, and sets of them.

use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// A kind of event, which can be enabled by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A user context's send and receive queues, when it is opened
    Hfi1Uctxtdata,
    /// The sizes of a user context's queues, when it is opened
    Hfi1CtxtInfo,
    /// How RSM has spread IPoIB packets over the netdev contexts
    CtxtRsmHist,
    /// The headers of a packet that a kernel context sends by PIO
    PioOutputIbhdr,
    /// The headers of a packet that an ack context sends
    AckOutputIbhdr,
    /// The headers of a packet that the kernel sends by SDMA
    SdmaOutputIbhdr,
    /// The headers of a packet that a kernel or netdev context receives
    InputIbhdr,
    /// The blocks that a credit return gives back to a send context
    Hfi1Piofree,
    /// A send context asks for credit interrupts, or stops asking
    Hfi1Wantpiointr,
    /// An SDMA descriptor, as its engine reads it
    Hfi1SdmaDescriptor,
    /// The credit word that a send context writes to the host, and why
    CreditReturn,
    /// An MSI-X message, with its source
    Interrupt,
    /// A change of a port's physical or logical state
    LinkState,
    /// A step of the built-in subnet manager
    SubnetManager,
    /// A packet whose first flit leaves, with its serial number
    PacketSent,
    /// A packet that arrived, with its serial number and what became of it
    PacketReceived,
    /// The blocks in use in a send context, whenever that changes
    PioRing,
    /// The descriptors in an engine's ring, whenever that changes
    SdmaRing,
    /// The entries in a header queue, whenever that changes
    HeaderQueue,
    /// The blocks that a VL may send, whenever it spends or regains credits
    LinkCredits,
    /// A packet that waits for room in a receive context, holding up the port
    PacketHeld,
    /// A packet that was dropped, and why
    PacketDropped,
    /// A DMA to or from memory that the device cannot reach
    DmaFault,
    /// Software used the chip wrongly
    DriverMistake,
    /// Software used something that the twin does not model
    NotModelled,
}

impl EventKind {
    /// Every kind.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Its name, which is the kernel's if the kernel has the same event.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The name that enables it together with its kin.
    pub fn group(self) -> &'static str {
        match self {
            Self::Hfi1Uctxtdata | Self::Hfi1CtxtInfo | Self::CtxtRsmHist => "ctxt",
            Self::PioOutputIbhdr
            | Self::AckOutputIbhdr
            | Self::Hfi1Piofree
            | Self::Hfi1Wantpiointr
            | Self::CreditReturn => "pio",
            Self::SdmaOutputIbhdr | Self::Hfi1SdmaDescriptor => "sdma",
            Self::InputIbhdr | Self::PacketHeld => "rx",
            Self::PacketSent | Self::PacketReceived => "wire",
            Self::PioRing | Self::SdmaRing | Self::HeaderQueue | Self::LinkCredits => "level",
            Self::Interrupt => "irq",
            Self::LinkState => "link",
            Self::SubnetManager => "mad",
            Self::PacketDropped | Self::DmaFault | Self::DriverMistake | Self::NotModelled => "error",
        }
    }

    /// What it reports.
    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

/// A set of kinds of event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventSet(u64);

impl EventSet {
    /// Whether `kind` is in the set.
    #[inline]
    pub fn contains(self, kind: EventKind) -> bool {
        self.0 >> kind as u32 & 1 != 0
    }

    /// Whether the set has no member.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The kinds in either set.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<EventKind> for EventSet {
    fn from_iter<T: IntoIterator<Item = EventKind>>(kinds: T) -> Self {
        Self(kinds.into_iter().fold(0, |set, kind| set | 1 << kind as u32))
    }
}
