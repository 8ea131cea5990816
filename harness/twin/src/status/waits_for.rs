//! What a context or an engine can wait for, and the words for each.

use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use hfi1_csr::flags::SendCtxtErrors;
use hfi1_csr::{BusAddr, Source};
use hfi1_fault::{Fault, FaultId};
use hfi1_wire::Vl;

/// A cause of waiting, whose text follows "waits for". The variant's name is the value of `waits_for_kind` in JSON, so it must stay.
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(super) enum WaitsFor {
    Unfreeze,
    EndOfFault(FaultId, Arc<Fault>),
    InterruptHandler(Source),

    ContextRestart(SendCtxtErrors),
    LastPacket,
    PioStores { partial_blocks: usize },
    SenderToSeeCredits { sent: usize, returned: u64, credit_word: BusAddr },
    CreditInterrupt,
    CreditReturn,

    EngineCleanUp,
    EngineEnable,
    HostMemory,

    LinkUp,
    SendEnable,
    LinkCredits { vl: Vl, needed: u32, available: u32 },
    VlWeight(Vl),
    Arbitration,

    HeaderQueueRoom,
    EagerRingRoom,
    HeaderQueueRoomDropping,
    HeaderConsumption { unread: usize },
}

impl Display for WaitsFor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const ROOM: &str = "software to make room in its full";
        const HOLDS: &str = "until then it holds up the whole port";
        match self {
            Self::Unfreeze => f.write_str("the driver to unfreeze the chip"),
            Self::EndOfFault(id, fault) => write!(f, "the end of fault {id} ({fault})"),
            Self::InterruptHandler(source) => {
                write!(f, "the driver to handle and clear interrupt source {source}")
            }
            Self::ContextRestart(errors) => write!(f, "the driver to restart it after a halt ({errors})"),
            Self::LastPacket => f.write_str("its last packet to leave"),
            Self::PioStores { partial_blocks } => {
                write!(f, "the rest of a packet's stores; {partial_blocks} blocks hold parts of one")
            }
            Self::SenderToSeeCredits { sent, returned, credit_word } => write!(
                f,
                "its sender, which stopped after {sent} blocks, where its first credits ran out. \
                 The chip has returned {returned} to the word at {credit_word}; the sender may be reading another"
            ),
            Self::CreditInterrupt => f.write_str(
                "nothing, but software waits for its credit interrupt, \
                 and only a forced return or more traffic would raise that",
            ),
            Self::CreditReturn => f.write_str(
                "software to ask for a credit return. The threshold brings none, \
                 and the sender sees too few credits for its largest packet",
            ),
            Self::EngineCleanUp => f.write_str("the driver to clean it up after a halt"),
            Self::EngineEnable => {
                f.write_str("the driver to enable it, which it does when the port is Active")
            }
            Self::HostMemory => f.write_str("its reads of host memory, or the last descriptor of a packet"),
            Self::LinkUp => f.write_str("the link to come up"),
            Self::SendEnable => f.write_str("the driver to enable sending in SEND_CTRL"),
            Self::LinkCredits { vl, needed, available } => write!(
                f,
                "link credits on {vl}: it needs {needed} blocks and has {available}. \
                 A receiver is slow, or the VL has no share"
            ),
            Self::VlWeight(vl) => write!(f, "the manager to give {vl} a weight in the arbitration lists"),
            Self::Arbitration => f.write_str("its turn on the link"),
            Self::HeaderQueueRoom => write!(f, "{ROOM} header queue; {HOLDS}"),
            Self::EagerRingRoom => write!(f, "{ROOM} eager ring; {HOLDS}"),
            Self::HeaderQueueRoomDropping => {
                write!(f, "{ROOM} header queue; until then it drops its packets")
            }
            Self::HeaderConsumption { unread } => write!(f, "software to consume {unread} headers"),
        }
    }
}
