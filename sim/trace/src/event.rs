//! Events as values.

use std::fmt;

use hfi1_csr::fields::{CreditCtrl, CreditWord, Descriptor, RcvArrayEntry};
use hfi1_csr::{
    BusAddr, Each, Engine, HfiId, Instance, Location, RcvContext, SendContext, Sender, Source, SwitchId,
    Vector,
};
use hfi1_fault::{FaultId, Kind};
use hfi1_wire::{Headers, Lid, LogicalState, PhysicalState, ReceiveType, Rhf, Vl};

use crate::{
    DmaDirection, DmaFailure, DropReason, EngineState, EventKind, FullQueue, Gap, Level, Mad, Mistake,
    PostedChunk, Received, Role, Segment, Sent, Wait,
};

/// The node of the fabric in which an event happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    /// In an HFI.
    Hfi(HfiId),
    /// In a switch. The built-in manager is in the first.
    Switch(SwitchId),
}

/// The switches are `switch`, `switch1`, `switch2` and so on.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Hfi(hfi) => hfi.fmt(f),
            Self::Switch(switch) if switch == SwitchId::default() => f.write_str("switch"),
            Self::Switch(switch) => write!(f, "switch{switch}"),
        }
    }
}

/// A device-side event. It borrows from the model, so a disabled event costs nothing to make.
///
/// Read it through [`Self::kind`], [`Self::number`], [`visit_fields`](crate::visit_fields) and [`Self::text`]. Its
/// variants hold the model's inner types, and are not part of the stable interface.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A user context was opened: its addresses.
    #[doc(hidden)]
    UserContextData(&'a UserContext),
    /// A user context was opened: its sizes.
    #[doc(hidden)]
    UserContextInfo(&'a UserContext),
    /// RSM steered a packet to a netdev context. The histogram does not count that packet yet.
    #[doc(hidden)]
    RsmHistogram(&'a RsmHistogram),
    /// A kernel context sends a packet.
    #[doc(hidden)]
    PioOutput(&'a Headers<'a>),
    /// An ack context sends a packet.
    #[doc(hidden)]
    AckOutput(&'a Headers<'a>),
    /// An engine sends a packet for the kernel.
    #[doc(hidden)]
    SdmaOutput(&'a Headers<'a>),
    /// A packet was posted to a kernel or netdev context.
    #[doc(hidden)]
    Input(ReceiveType, &'a Headers<'a>),
    /// A credit return freed this many more blocks of a send context.
    #[doc(hidden)]
    PioFree(SendContext, u64),
    /// A context's credit interrupt was switched.
    #[doc(hidden)]
    WantPioInterrupt(SendContext, CreditCtrl),
    /// An engine read this slot of its ring.
    #[doc(hidden)]
    SdmaDescriptor(Engine, usize, Descriptor),
    /// A credit word reached the host.
    #[doc(hidden)]
    CreditReturn(SendContext, BusAddr, CreditWord),
    /// An interrupt source sent an MSI-X message on this vector.
    #[doc(hidden)]
    Interrupt(Source, Vector),
    /// A port changed state.
    #[doc(hidden)]
    LinkState(PhysicalState, LogicalState),
    /// The built-in manager completed a step in activating the port with this LID.
    #[doc(hidden)]
    SubnetManager(HfiId, Lid, &'static str),
    /// A packet's first flit leaves.
    #[doc(hidden)]
    PacketSent(Sent<'a>),
    /// A packet that arrived was delivered or dropped.
    #[doc(hidden)]
    PacketReceived(Received<'a>),
    /// A send context's fill level changed: a whole packet was stored, or blocks were freed.
    #[doc(hidden)]
    PioRing(SendContext, Level),
    /// The head or tail of an engine's descriptor ring moved.
    #[doc(hidden)]
    SdmaRing(Engine, Level),
    /// The head or tail of a header queue moved.
    #[doc(hidden)]
    HeaderQueue(RcvContext, Level),
    /// A VL spent or regained link credits, and may now send this many blocks.
    #[doc(hidden)]
    LinkCredits(Vl, u32),
    /// An engine's head moved to this slot.
    #[doc(hidden)]
    SdmaProgress(Engine, usize),
    /// The driver took an engine from one state to another.
    #[doc(hidden)]
    SdmaState(Engine, EngineState, EngineState),
    /// The driver cleared these of an engine's bits in `CCE_INT_STATUS`.
    #[doc(hidden)]
    SdmaInterrupt(Engine, u64),
    /// The driver forced an engine's progress interrupt with this bit.
    #[doc(hidden)]
    SdmaForcedProgress(Engine, u64),
    /// A kernel or netdev context got an entry, with the length that the driver takes its headers to have.
    #[doc(hidden)]
    HeaderEntry(RcvContext, Rhf, Option<usize>),
    /// The driver wrote this entry of the RcvArray.
    #[doc(hidden)]
    RcvArrayWrite(usize, RcvArrayEntry),
    /// The RSM rule with this number chose a packet's context.
    #[doc(hidden)]
    Steered(RcvContext, usize),
    /// The driver's general handler cleared a source.
    #[doc(hidden)]
    GeneralInterrupt(Source),
    /// A context with a vector of its own interrupted. Says whether the driver reads its tail from memory.
    #[doc(hidden)]
    ReceiveInterrupt(RcvContext, bool),
    /// The first packet in line on a VL cannot leave.
    #[doc(hidden)]
    SenderWaits(Sender, Vl, Wait),
    /// A management datagram was delivered.
    #[doc(hidden)]
    MadReceived(&'a Mad),
    /// An RPC call that reached its server has this segment.
    #[doc(hidden)]
    SegmentDecoded(Segment),
    /// An RPC reply that left its server has this segment.
    #[doc(hidden)]
    SegmentEncoded(Segment),
    /// An RPC server has made all the reads or writes for a chunk.
    #[doc(hidden)]
    ChunkPosted(PostedChunk),
    /// The host read this value from a register.
    #[doc(hidden)]
    RegisterRead(Location, u64),
    /// The host wrote this value to a register. Bytes that a narrow write leaves alone show as 0.
    #[doc(hidden)]
    RegisterWrite(Location, u64),
    /// A packet waits for room in a receive context's full queue.
    #[doc(hidden)]
    Held(RcvContext, FullQueue),
    /// A packet of this many bytes was dropped.
    #[doc(hidden)]
    Dropped(usize, DropReason),
    /// A DMA of this many bytes failed.
    #[doc(hidden)]
    DmaFault(DmaDirection, BusAddr, usize, DmaFailure),
    /// An injected fault fired. The text names what it affected.
    #[doc(hidden)]
    Fault(FaultId, Kind, fmt::Arguments<'a>),
    /// A fault that had lasted for a while is over.
    #[doc(hidden)]
    FaultEnded(FaultId, Kind),
    /// Software used the chip wrongly.
    #[doc(hidden)]
    DriverMistake(Mistake),
    /// Software used something that is not modelled.
    #[doc(hidden)]
    NotModelled(Gap),
}

impl Event<'_> {
    /// The event's kind.
    #[inline(always)]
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
            Self::SdmaProgress(..) => EventKind::Hfi1SdmaProgress,
            Self::SdmaState(..) => EventKind::Hfi1SdmaState,
            Self::SdmaInterrupt(..) => EventKind::Hfi1SdmaEngineInterrupt,
            Self::SdmaForcedProgress(..) => EventKind::Hfi1SdmaEngineProgress,
            Self::HeaderEntry(..) => EventKind::Hfi1Rcvhdr,
            Self::RcvArrayWrite(..) => EventKind::Hfi1WriteRcvarray,
            Self::Steered(..) => EventKind::RsmSteered,
            Self::GeneralInterrupt(..) => EventKind::Hfi1Interrupt,
            Self::ReceiveInterrupt(..) => EventKind::Hfi1ReceiveInterrupt,
            Self::SenderWaits(..) => EventKind::SenderWaits,
            Self::MadReceived(..) => EventKind::IbMadRecvDoneHandler,
            Self::SegmentDecoded(Segment { role: Role::Read { .. }, .. }) => EventKind::SvcrdmaDecodeRseg,
            Self::SegmentDecoded(..) => EventKind::SvcrdmaDecodeWseg,
            Self::SegmentEncoded(..) => EventKind::SvcrdmaEncodeWseg,
            Self::ChunkPosted(chunk) => match chunk.role {
                Role::Read { .. } => EventKind::SvcrdmaPostReadChunk,
                Role::Write { .. } => EventKind::SvcrdmaPostWriteChunk,
                Role::Reply => EventKind::SvcrdmaPostReplyChunk,
            },
            Self::RegisterRead(..) => EventKind::CsrRead,
            Self::RegisterWrite(..) => EventKind::CsrWrite,
            Self::Held(..) => EventKind::PacketHeld,
            Self::Dropped(..) => EventKind::PacketDropped,
            Self::DmaFault(..) => EventKind::DmaFault,
            Self::Fault(..) => EventKind::Fault,
            Self::FaultEnded(..) => EventKind::FaultEnded,
            Self::DriverMistake(..) => EventKind::DriverMistake,
            Self::NotModelled(..) => EventKind::NotModelled,
        }
    }
}

/// A user context's configuration, as read from the registers.
#[derive(Clone, Copy, Debug)]
pub struct UserContext {
    /// The receive context.
    pub context: RcvContext,
    /// The depth of the user's send context, in credits.
    pub credits: usize,
    /// The current value of the send context's credit word.
    pub credit_word: CreditWord,
    /// The address of the header queue.
    pub header_queue: BusAddr,
    /// The number of entries in the header queue.
    pub header_entries: usize,
    /// The size of a header queue entry.
    pub header_entry_bytes: usize,
    /// The address of the first eager buffer.
    pub first_eager_buffer: BusAddr,
    /// Number of eager buffers.
    pub eager_buffers: usize,
    /// The size of an eager buffer.
    pub eager_buffer_bytes: usize,
}

/// Packets steered to each netdev context. Like the kernel's, it is shared by all HFIs.
#[derive(Clone, Debug, Default)]
pub struct RsmHistogram {
    /// The number of packets steered to each context.
    pub packets: Each<RcvContext, u64>,
    /// The context of the packet that is not counted yet.
    pub newest: RcvContext,
}

impl RsmHistogram {
    pub(crate) fn total(&self) -> u64 {
        RcvContext::all().map(|context| self.packets[context]).sum()
    }
}
