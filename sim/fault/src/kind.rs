//! The kinds of fault.

use strum::{Display, EnumMessage, EnumProperty, IntoStaticStr, VariantArray};

use crate::Key;

/// The kinds of fault. `kernel` is a line that Linux logs in reaction, and `effect` what else follows.
#[derive(
    Clone, Copy, Debug, Display, PartialEq, Eq, EnumMessage, EnumProperty, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// A packet is lost on its way to the HFI
    #[strum(props(effect = "RC and PSM2 send it again; RcResend counts that"))]
    Drop,
    /// A packet arrives with one bit of its payload flipped
    #[strum(props(kernel = "errs [ icrc ]", effect = "the packet is sent again"))]
    Corrupt,
    /// A packet arrives late, and others pass it
    #[strum(props(effect = "the receiver sees a gap; RcSeqNak counts that"))]
    Delay,
    /// A packet arrives behind the next one on its VL
    #[strum(props(effect = "the receiver sees a gap; RcSeqNak counts that"))]
    Reorder,
    /// A packet arrives twice
    #[strum(props(effect = "RC discards the copy; RcDupRew counts that"))]
    Duplicate,
    /// A packet arrives marked with FECN
    #[strum(props(effect = "the receiver answers with BECN"))]
    Fecn,
    /// A packet's header entry gets a wrong sequence number
    #[strum(props(effect = "context 0 skips the entry, and SeqDrop0 counts that; any other context stalls"))]
    BadSequence,
    /// The link loses its signal in both directions
    #[strum(props(kernel = "Link down reason: Unexpected link down"))]
    LinkDown,
    /// Lanes of the link fail. It goes on more slowly, and gets them back only by training
    #[strum(props(
        kernel = "8051: Link width downgrade",
        effect = "it bounces the link if too few are left"
    ))]
    LaneLoss,
    /// The link's training fails
    #[strum(props(kernel = "Link error: Failed LNI", effect = "the driver starts the link again"))]
    TrainingFailure,
    /// The cable is pulled out of its cage
    #[strum(props(kernel = "QSFP module removed"))]
    CablePull,
    /// The cable stays in, but does not answer on I2C
    #[strum(props(kernel = "QSFP not responding", effect = "that is at a probe, which keeps trying"))]
    CableMute,
    /// The cable raises a bit of its alarms, which are its bytes 6 to 14
    #[strum(props(kernel = "Interrupt received from QSFP module"))]
    CableAlarm,
    /// The chip exceeds its critical temperature
    #[strum(props(kernel = "Critical temperature reached", effect = "the HFI is dead until its next probe"))]
    Overheat,
    /// Send contexts keep sending, but return no credits
    #[strum(props(effect = "senders wait; PioWait counts that"))]
    WithholdCredits,
    /// SDMA engines start no further packet
    #[strum(props(kernel = "NETDEV WATCHDOG", effect = "that is IPoIB, once its ring is full"))]
    PauseEngine,
    /// SDMA engines take longer for each packet
    #[strum(props(effect = "descriptor rings fill; DmaWait counts that"))]
    SlowEngine,
    /// A bit of SEND_DMA_ENG_ERR_STATUS. All but 9 halt the engines
    #[strum(props(kernel = "engine error: ", effect = "the driver restarts them"))]
    EngineError,
    /// Send contexts halt with a bit of SEND_CTXT_ERR_STATUS
    #[strum(props(kernel = "restarting send context"))]
    ContextError,
    /// A bit of SEND_DMA_ERR_STATUS. A fatal one freezes the chip
    #[strum(props(kernel = "SDMA Error: "))]
    SdmaError,
    /// A bit of SEND_PIO_ERR_STATUS. A fatal one freezes the chip
    #[strum(props(kernel = "PIO Error: "))]
    PioError,
    /// A bit of SEND_EGRESS_ERR_STATUS. A fatal one freezes the chip
    #[strum(props(kernel = "Egress Error: "))]
    EgressError,
    /// A bit of RCV_ERR_STATUS. A fatal one freezes the chip
    #[strum(props(kernel = "Receive Error: "))]
    ReceiveError,
    /// A bit of SEND_ERR_STATUS
    #[strum(props(kernel = "Send Error: "))]
    SendError,
    /// A bit of CCE_ERR_STATUS
    #[strum(props(kernel = "CCE Error: "))]
    CceError,
    /// A bit of MISC_ERR_STATUS
    #[strum(props(kernel = "Misc Error: "))]
    MiscError,
    /// A bit of DCC_ERR_FLG. Bits 13, 54 and 55 have a code, and count as errors of the port
    #[strum(props(kernel = "DCC Error: ", effect = "PortErrorAction may bounce the link"))]
    DccError,
    /// A bit of DC_DC8051_ERR_FLG. With bit 0, the firmware reports the error that the code names
    #[strum(serialize = "8051-error", props(kernel = "8051 "))]
    Error8051,
    /// The chip freezes itself, over a parity error in its receive registers
    #[strum(props(kernel = "Receive Error: RxCsrParityErr", effect = "the driver unfreezes it"))]
    Freeze,
    /// A DMA fails: a read halts its engine, and a write is lost
    #[strum(props(kernel = "engine error: 0x21 "))]
    DmaFail,
    /// An MSI-X message is lost, and its source stays silent until it is cleared
    #[strum(props(effect = "what waits for that source stalls; `status` names it"))]
    LoseInterrupt,
    /// The 8051 ignores a command
    #[strum(serialize = "silent-8051", props(kernel = "8051 host command "))]
    Silent8051,
    /// The driver's probe fails at a stage
    #[strum(props(kernel = "probe with driver hfi1 failed"))]
    Probe,
    /// Registers read all ones, as those of a card that has left the bus do
    #[strum(props(kernel = "Cannot read chip CSRs", effect = "that is at a probe"))]
    AllOnes,
}

/// How a fault that has been triggered acts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The fault fires, and is over.
    Instant,
    /// The fault holds for a time, and fires when it first makes a difference.
    Lasting,
    /// The fault fires anew for each packet, DMA, message or command that it applies to.
    Recurring,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// The kind's name, as `--fault` takes it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Part of a line that the fault makes Linux log, if there is one.
    pub fn kernel_message(self) -> Option<&'static str> {
        self.get_str("kernel")
    }

    /// What the fault provokes besides that line.
    pub fn effect(self) -> Option<&'static str> {
        self.get_str("effect")
    }

    /// How a fault of this kind acts once it is triggered.
    pub fn mode(self) -> Mode {
        use Kind::*;
        match self {
            Drop | Corrupt | Delay | Reorder | Duplicate | Fecn | BadSequence | TrainingFailure | DmaFail
            | LoseInterrupt | Silent8051 => Mode::Recurring,
            LinkDown | LaneLoss | CablePull | CableMute | Overheat | WithholdCredits | PauseEngine
            | SlowEngine | Probe | AllOnes => Mode::Lasting,
            CableAlarm | EngineError | ContextError | SdmaError | PioError | EgressError | ReceiveError
            | SendError | CceError | MiscError | DccError | Error8051 | Freeze => Mode::Instant,
        }
    }

    /// Whether the fault is meant for a working card, so that a probe would undo it or never get past it.
    pub(crate) fn needs_link(self) -> bool {
        use Kind::*;
        self.mode() == Mode::Instant
            || matches!(self, LinkDown | LaneLoss | Overheat | DmaFail | LoseInterrupt)
    }

    /// The keys that this kind takes beyond [`Key::COMMON`].
    pub fn own_keys(self) -> &'static [Key] {
        use Key::*;
        match self {
            Self::Drop | Self::Fecn => &[For, Rate, Opcode, Qp, Vl, Slid, Switch, Port],
            Self::Corrupt => &[For, Rate, Opcode, Qp, Vl, Slid, Crc, Switch, Port],
            Self::Duplicate | Self::BadSequence => &[For, Rate, Opcode, Qp, Vl, Slid],
            Self::Delay | Self::Reorder => &[For, Rate, Opcode, Qp, Vl, Slid, By],
            Self::LinkDown => &[For, Switch, Port],
            Self::LaneLoss => &[For, Lanes, Switch, Port],
            Self::CablePull => &[For, Insert, Switch, Port],
            Self::CableMute | Self::Overheat => &[For],
            Self::WithholdCredits => &[For, Context],
            Self::PauseEngine => &[For, Engine],
            Self::SlowEngine => &[For, Engine, By],
            Self::EngineError => &[Bit, Engine],
            Self::ContextError => &[Bit, Context],
            Self::CableAlarm
            | Self::SdmaError
            | Self::PioError
            | Self::EgressError
            | Self::ReceiveError
            | Self::SendError
            | Self::CceError
            | Self::MiscError => &[Bit],
            Self::DccError | Self::Error8051 => &[Bit, Code],
            Self::Freeze => &[],
            Self::DmaFail => &[For, Rate, Direction],
            Self::LoseInterrupt => &[For, Rate, Source],
            Self::Silent8051 | Self::TrainingFailure => &[For, Rate],
            Self::Probe => &[For, Stage],
            Self::AllOnes => &[For, Register],
        }
    }

    /// The number of bits in the error register that this kind sets, or 0 if it takes no `bit`.
    pub fn bits(self) -> u8 {
        match self {
            Self::EngineError => 19,
            Self::ContextError => 5,
            Self::SdmaError => 4,
            Self::PioError => 36,
            Self::EgressError | Self::ReceiveError => 64,
            Self::SendError => 3,
            Self::CceError => 41,
            Self::MiscError => 13,
            Self::DccError => 56,
            Self::Error8051 => 11,
            Self::CableAlarm => 72,
            Self::Drop
            | Self::Corrupt
            | Self::Delay
            | Self::Reorder
            | Self::Duplicate
            | Self::Fecn
            | Self::BadSequence
            | Self::LinkDown
            | Self::LaneLoss
            | Self::TrainingFailure
            | Self::Overheat
            | Self::CablePull
            | Self::CableMute
            | Self::WithholdCredits
            | Self::PauseEngine
            | Self::SlowEngine
            | Self::Freeze
            | Self::DmaFail
            | Self::LoseInterrupt
            | Self::Silent8051
            | Self::Probe
            | Self::AllOnes => 0,
        }
    }
}
