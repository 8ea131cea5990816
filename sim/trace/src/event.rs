//! Events as values.

use derive_more::Display;
use hfi1_csr::fields::{CreditCtrl, CreditWord, Descriptor};
use hfi1_csr::{BusAddr, Each, Engine, HfiId, RcvContext, SendContext, Source, Vector};
use hfi1_wire::{Headers, Lid, ReceiveType, Vl};

use crate::{
    DmaDirection, DropReason, EventKind, FullQueue, Gap, Level, LogicalState, Mistake, PhysicalState,
    Received, Sent,
};

/// Where something happens.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    /// In an HFI.
    Hfi(HfiId),
    /// In the switch or its manager.
    #[display("switch")]
    Switch,
}

/// One thing that happened. It borrows from the model, so a disabled one costs nothing to make.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A user context was opened: its addresses.
    UserContextData(&'a UserContext),
    /// A user context was opened: its sizes.
    UserContextInfo(&'a UserContext),
    /// RSM steered a packet to a netdev context. The histogram does not count that packet yet.
    RsmHistogram(&'a RsmHistogram),
    /// A kernel context sends a packet.
    PioOutput(&'a Headers<'a>),
    /// An ack context sends a packet.
    AckOutput(&'a Headers<'a>),
    /// An engine sends a packet for the kernel.
    SdmaOutput(&'a Headers<'a>),
    /// A packet was posted to a kernel or netdev context.
    Input(ReceiveType, &'a Headers<'a>),
    /// A credit return reported this many more blocks.
    PioFree(SendContext, u64),
    /// A context's credit interrupt was switched.
    WantPioInterrupt(SendContext, CreditCtrl),
    /// An engine read this slot of its ring.
    SdmaDescriptor(Engine, usize, Descriptor),
    /// A credit word reached the host.
    CreditReturn(SendContext, BusAddr, CreditWord),
    /// A source sent its message.
    Interrupt(Source, Vector),
    /// A port changed state.
    LinkState(PhysicalState, LogicalState),
    /// The manager moved the port with this LID a step on.
    SubnetManager(HfiId, Lid, &'static str),
    /// A packet's first flit leaves.
    PacketSent(Sent<'a>),
    /// A packet that arrived was delivered or dropped.
    PacketReceived(Received<'a>),
    /// A send context's blocks were taken by a whole packet, or freed. What is free are its credits.
    PioRing(SendContext, Level),
    /// The head or tail of an engine's descriptor ring moved.
    SdmaRing(Engine, Level),
    /// The head or tail of a header queue moved.
    HeaderQueue(RcvContext, Level),
    /// A VL spent or regained link credits, and may now send so many blocks.
    LinkCredits(Vl, u32),
    /// A packet waits for room.
    Held(RcvContext, FullQueue),
    /// A packet of this many bytes was dropped.
    Dropped(usize, DropReason),
    /// A DMA of this many bytes failed.
    DmaFault(DmaDirection, BusAddr, usize, &'static str),
    /// Software used the chip wrongly.
    DriverMistake(Mistake),
    /// Software used something that is not modelled.
    NotModelled(Gap),
}

impl Event<'_> {
    /// Its kind.
    #[inline]
    pub fn kind(&self) -> EventKind {
        match self {
            Self::UserContextData(..) => EventKind::Hfi1Uctxtdata,
            Self::UserContextInfo(..) => EventKind::Hfi1CtxtInfo,
            Self::RsmHistogram(..) => EventKind::CtxtRsmHist,
            Self::PioOutput(..) => EventKind::PioOutputIbhdr,
            Self::AckOutput(..) => EventKind::AckOutputIbhdr,
            Self::SdmaOutput(..) => EventKind::SdmaOutputIbhdr,
            Self::Input(..) => EventKind::InputIbhdr,
            Self::PioFree(..) => EventKind::Hfi1Piofree,
            Self::WantPioInterrupt(..) => EventKind::Hfi1Wantpiointr,
            Self::SdmaDescriptor(..) => EventKind::Hfi1SdmaDescriptor,
            Self::CreditReturn(..) => EventKind::CreditReturn,
            Self::Interrupt(..) => EventKind::Interrupt,
            Self::LinkState(..) => EventKind::LinkState,
            Self::SubnetManager(..) => EventKind::SubnetManager,
            Self::PacketSent(..) => EventKind::PacketSent,
            Self::PacketReceived(..) => EventKind::PacketReceived,
            Self::PioRing(..) => EventKind::PioRing,
            Self::SdmaRing(..) => EventKind::SdmaRing,
            Self::HeaderQueue(..) => EventKind::HeaderQueue,
            Self::LinkCredits(..) => EventKind::LinkCredits,
            Self::Held(..) => EventKind::PacketHeld,
            Self::Dropped(..) => EventKind::PacketDropped,
            Self::DmaFault(..) => EventKind::DmaFault,
            Self::DriverMistake(..) => EventKind::DriverMistake,
            Self::NotModelled(..) => EventKind::NotModelled,
        }
    }
}

/// What the registers say of a user context.
#[derive(Clone, Copy, Debug)]
pub struct UserContext {
    /// The receive context.
    pub context: RcvContext,
    /// The depth of its send context.
    pub credits: usize,
    /// What its credit word holds.
    pub credit_word: CreditWord,
    /// Address of its header queue.
    pub header_queue: BusAddr,
    /// Entries in that queue.
    pub header_entries: usize,
    /// The size of each.
    pub header_entry_bytes: usize,
    /// Address of its first eager buffer.
    pub first_eager_buffer: BusAddr,
    /// Number of eager buffers.
    pub eager_buffers: usize,
    /// The size of each.
    pub eager_buffer_bytes: usize,
}

/// Packets steered to each netdev context. Like the kernel's, it is shared by all HFIs.
#[derive(Clone, Debug, Default)]
pub struct RsmHistogram {
    /// The count for each context.
    pub packets: Each<RcvContext, u64>,
}
