//! The names of events, and sets of them.

use strum::{EnumMessage, EnumProperty, IntoStaticStr, VariantArray};

/// A kind of event, which can be enabled by itself.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumMessage, EnumProperty, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A user context's send and receive queues, when it is opened
    #[strum(props(kernel = "hfi1_ctxts"))]
    #[strum(props(inferred = "which contexts are a process's, from the order of two writes"))]
    Hfi1Uctxtdata,
    /// The sizes of a user context's queues, when it is opened
    #[strum(props(kernel = "hfi1_ctxts"))]
    #[strum(props(inferred = "which contexts are a process's, from the order of two writes"))]
    Hfi1CtxtInfo,
    /// How RSM has spread IPoIB packets over the netdev contexts
    #[strum(props(kernel = "hfi1_ctxts"))]
    #[strum(props(inferred = "which contexts are netdev contexts, from their lack of a job key"))]
    CtxtRsmHist,
    /// The headers of a packet that a kernel context sends by PIO
    #[strum(props(kernel = "hfi1_ibhdrs"))]
    #[strum(props(inferred = "which contexts are the kernel's, from their opcode and VL checks"))]
    PioOutputIbhdr,
    /// The headers of a packet that an ack context sends
    #[strum(props(kernel = "hfi1_ibhdrs"))]
    #[strum(props(inferred = "which contexts are ack contexts, from their VL check"))]
    AckOutputIbhdr,
    /// The blocks that a credit return gives back to a send context
    #[strum(props(kernel = "hfi1_tx"))]
    Hfi1Piofree,
    /// A send context asks for credit interrupts, or stops asking
    #[strum(props(kernel = "hfi1_tx"))]
    Hfi1Wantpiointr,
    /// The credit word that a send context writes to the host, and why
    CreditReturn,
    /// The headers of a packet that the kernel sends by SDMA
    #[strum(props(kernel = "hfi1_ibhdrs"))]
    #[strum(props(inferred = "which KDETH packets are the kernel's, from the driver's job key"))]
    SdmaOutputIbhdr,
    /// An SDMA descriptor, as its engine reads it
    #[strum(props(kernel = "hfi1_tx"))]
    Hfi1SdmaDescriptor,
    /// An engine's head moves past a packet
    #[strum(props(kernel = "hfi1_tx"))]
    Hfi1SdmaProgress,
    /// The driver puts an engine into another state
    #[strum(props(kernel = "hfi1_tx"))]
    #[strum(props(inferred = "both states, from the writes to SEND_DMA_CTRL"))]
    Hfi1SdmaState,
    /// The driver takes an engine's interrupts
    #[strum(props(kernel = "hfi1_tx"))]
    #[strum(props(inferred = "that the handler runs, from its write to CCE_INT_CLEAR"))]
    Hfi1SdmaEngineInterrupt,
    /// The driver forces an engine's progress interrupt
    #[strum(props(kernel = "hfi1_tx"))]
    #[strum(props(inferred = "the driver's call, from its write to CCE_INT_FORCE"))]
    Hfi1SdmaEngineProgress,
    /// The headers of a packet that a kernel or netdev context receives
    #[strum(props(kernel = "hfi1_ibhdrs"))]
    #[strum(props(inferred = "which contexts are the kernel's, from the order of two writes"))]
    InputIbhdr,
    /// The flags of an entry in a kernel or netdev context's header queue
    #[strum(props(kernel = "hfi1_rx"))]
    #[strum(props(inferred = "which contexts are the kernel's or netdev contexts, from their job keys"))]
    Hfi1Rcvhdr,
    /// The driver gives the chip a receive buffer, or takes one back
    #[strum(props(kernel = "hfi1_misc"))]
    Hfi1WriteRcvarray,
    /// The RSM rule that chose a packet's context
    RsmSteered,
    /// A packet that waits for room in a receive context, holding up the port
    PacketHeld,
    /// An MSI-X message, with its source
    Interrupt,
    /// The driver's general handler takes an interrupt source
    #[strum(props(kernel = "hfi1_misc"))]
    #[strum(props(inferred = "that the handler runs, from its write to CCE_INT_CLEAR"))]
    Hfi1Interrupt,
    /// A receive context with a vector of its own interrupts
    #[strum(props(kernel = "hfi1_rx"))]
    #[strum(props(inferred = "that the handler runs, from the MSI-X message"))]
    Hfi1ReceiveInterrupt,
    /// A change of a port's physical or logical state
    LinkState,
    /// Why a sender's packet cannot leave
    SenderWaits,
    /// A management datagram that is delivered to QP0 or QP1
    #[strum(props(kernel = "ib_mad"))]
    IbMadRecvDoneHandler,
    /// A step of the built-in subnet manager
    SubnetManager,
    /// A Read segment of a call that reaches an RPC server
    #[strum(props(kernel = "rpcrdma"))]
    SvcrdmaDecodeRseg,
    /// A Write or Reply segment of a call that reaches an RPC server
    #[strum(props(kernel = "rpcrdma"))]
    SvcrdmaDecodeWseg,
    /// A Write or Reply segment of a reply, with the bytes written to it
    #[strum(props(kernel = "rpcrdma"))]
    SvcrdmaEncodeWseg,
    /// The RDMA reads with which a server fetched a call's Read list
    #[strum(props(kernel = "rpcrdma"))]
    #[strum(props(inferred = "sqecount, from the RDMA operations on the wire"))]
    SvcrdmaPostReadChunk,
    /// The RDMA writes with which a server filled a Write chunk
    #[strum(props(kernel = "rpcrdma"))]
    #[strum(props(inferred = "sqecount, from the RDMA operations on the wire"))]
    SvcrdmaPostWriteChunk,
    /// The RDMA writes with which a server filled a Reply chunk
    #[strum(props(kernel = "rpcrdma"))]
    #[strum(props(inferred = "sqecount, from the RDMA operations on the wire"))]
    SvcrdmaPostReplyChunk,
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
    /// A read of a register, by name
    CsrRead,
    /// A write to a register, by name
    CsrWrite,
    /// A packet that was dropped, and why
    PacketDropped,
    /// A DMA to or from memory that the device cannot reach
    DmaFault,
    /// An injected fault fires
    Fault,
    /// A fault that has lasted for a while ends
    FaultEnded,
    /// Software used the chip wrongly
    DriverMistake,
    /// Software used something that the twin does not model
    NotModelled,
}

impl EventKind {
    /// Every kind, group by group.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The event's name, which is the kernel's if the kernel has the same event.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The name of the event's [`Group`].
    pub fn group(self) -> &'static str {
        Group::of(self).name()
    }

    /// The tracing subsystem of the kernel tracepoint that this event mirrors, if there is one.
    pub fn kernel_subsystem(self) -> Option<&'static str> {
        self.get_str("kernel")
    }

    /// What the twin cannot see of this event, and deduces from how the stock driver or Linux behaves.
    pub fn inference(self) -> Option<&'static str> {
        self.get_str("inferred")
    }

    /// A one-line description of the event.
    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

/// Related kinds of event, which a selection can name together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Group {
    /// User contexts being opened, and the spread over netdev contexts.
    Ctxt,
    /// Send contexts and their credits.
    Pio,
    /// SDMA engines.
    Sdma,
    /// Receive contexts.
    Rx,
    /// Interrupts.
    Irq,
    /// Link states and stalled senders.
    Link,
    /// Management datagrams and the built-in subnet manager.
    Mad,
    /// RPC over RDMA, as NFS uses it.
    Rpcrdma,
    /// Packets leaving and arriving.
    Wire,
    /// Fill levels of rings and queues.
    Level,
    /// Register accesses.
    Csr,
    /// Drops, injected faults, driver mistakes and features that are not modelled.
    Error,
}

impl Group {
    /// Every group, in the order of [`EventKind::ALL`].
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The group that `kind` belongs to.
    pub fn of(kind: EventKind) -> Self {
        use EventKind::*;
        match kind {
            Hfi1Uctxtdata | Hfi1CtxtInfo | CtxtRsmHist => Self::Ctxt,
            PioOutputIbhdr | AckOutputIbhdr | Hfi1Piofree | Hfi1Wantpiointr | CreditReturn => Self::Pio,
            SdmaOutputIbhdr
            | Hfi1SdmaDescriptor
            | Hfi1SdmaProgress
            | Hfi1SdmaState
            | Hfi1SdmaEngineInterrupt
            | Hfi1SdmaEngineProgress => Self::Sdma,
            InputIbhdr | Hfi1Rcvhdr | Hfi1WriteRcvarray | RsmSteered | PacketHeld => Self::Rx,
            Interrupt | Hfi1Interrupt | Hfi1ReceiveInterrupt => Self::Irq,
            LinkState | SenderWaits => Self::Link,
            IbMadRecvDoneHandler | SubnetManager => Self::Mad,
            SvcrdmaDecodeRseg
            | SvcrdmaDecodeWseg
            | SvcrdmaEncodeWseg
            | SvcrdmaPostReadChunk
            | SvcrdmaPostWriteChunk
            | SvcrdmaPostReplyChunk => Self::Rpcrdma,
            PacketSent | PacketReceived => Self::Wire,
            PioRing | SdmaRing | HeaderQueue | LinkCredits => Self::Level,
            CsrRead | CsrWrite => Self::Csr,
            PacketDropped | DmaFault | Fault | FaultEnded | DriverMistake | NotModelled => Self::Error,
        }
    }

    /// The group called `name`, in upper or lower case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|group| group.name().eq_ignore_ascii_case(name))
    }

    /// The group's name in a selection, such as `rx`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The kinds of event in the group.
    pub fn kinds(self) -> EventSet {
        EventKind::ALL.iter().copied().filter(|&kind| Self::of(kind) == self).collect()
    }
}

/// A set of kinds of event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EventSet(u64);

const _: () = assert!(EventKind::ALL.len() <= u64::BITS as usize);

impl EventSet {
    /// The set of `kinds`.
    pub const fn of(mut kinds: &[EventKind]) -> Self {
        let mut set = 0;
        while let [kind, rest @ ..] = kinds {
            set |= 1 << *kind as u32;
            kinds = rest;
        }
        Self(set)
    }

    /// Whether `kind` is in the set.
    #[inline]
    pub fn contains(self, kind: EventKind) -> bool {
        self.0 >> kind as u32 & 1 != 0
    }

    /// Whether any kind is in both sets.
    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether the set has no member.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The kinds in either set.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl FromIterator<EventKind> for EventSet {
    fn from_iter<T: IntoIterator<Item = EventKind>>(kinds: T) -> Self {
        Self(kinds.into_iter().fold(0, |set, kind| set | 1 << kind as u32))
    }
}
