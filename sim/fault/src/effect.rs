//! What a fault does, with the values that its kind takes.

use std::time::Duration;

use hfi1_csr::{RegisterId, Source};
use hfi1_wire::Width;

use crate::{ContextFilter, Crc, Direction, EngineFilter, Kind, Medium, PacketFilter, Stage};

const DEFAULT_DELAY: Duration = Duration::from_millis(10);
const ONE_LANE_LOST: Width = Width::new(3).unwrap();

/// What a fault does when it fires.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Kind` describes each variant, and `Key` its fields")]
pub enum Effect {
    Drop { packets: PacketFilter },
    Corrupt { packets: PacketFilter, crc: Crc },
    Delay { packets: PacketFilter, by: Duration },
    Reorder { packets: PacketFilter, by: Duration },
    Duplicate { packets: PacketFilter },
    Fecn { packets: PacketFilter },
    BadSequence { packets: PacketFilter },
    LinkDown,
    LaneLoss { left: Width },
    TrainingFailure,
    CablePull { insert: Medium },
    CableAlarm { bit: u8 },
    Overheat,
    CableMute,
    WithholdCredits { contexts: ContextFilter },
    PauseEngine { engines: EngineFilter },
    SlowEngine { engines: EngineFilter, by: Duration },
    EngineError { engines: EngineFilter, bit: u8 },
    ContextError { contexts: ContextFilter, bit: u8 },
    SdmaError { bit: u8 },
    PioError { bit: u8 },
    EgressError { bit: u8 },
    ReceiveError { bit: u8 },
    SendError { bit: u8 },
    CceError { bit: u8 },
    MiscError { bit: u8 },
    DccError { bit: u8, code: u8 },
    Error8051 { bit: u8, code: u8 },
    Freeze,
    DmaFail { direction: Direction },
    LoseInterrupt { source: Option<Source> },
    Silent8051,
    Probe { stage: Stage },
    AllOnes { register: Option<RegisterId> },
}

impl Effect {
    /// The effect of a fault of `kind` that is given no keys.
    pub(crate) fn default_for(kind: Kind) -> Self {
        match kind {
            Kind::Drop => Self::Drop { packets: PacketFilter::default() },
            Kind::Corrupt => Self::Corrupt { packets: PacketFilter::default(), crc: Crc::default() },
            Kind::Delay => Self::Delay { packets: PacketFilter::default(), by: DEFAULT_DELAY },
            Kind::Reorder => Self::Reorder { packets: PacketFilter::default(), by: DEFAULT_DELAY },
            Kind::Duplicate => Self::Duplicate { packets: PacketFilter::default() },
            Kind::Fecn => Self::Fecn { packets: PacketFilter::default() },
            Kind::BadSequence => Self::BadSequence { packets: PacketFilter::default() },
            Kind::LinkDown => Self::LinkDown,
            Kind::LaneLoss => Self::LaneLoss { left: ONE_LANE_LOST },
            Kind::TrainingFailure => Self::TrainingFailure,
            Kind::CablePull => Self::CablePull { insert: Medium::default() },
            Kind::CableAlarm => Self::CableAlarm { bit: 0 },
            Kind::Overheat => Self::Overheat,
            Kind::CableMute => Self::CableMute,
            Kind::WithholdCredits => Self::WithholdCredits { contexts: ContextFilter::default() },
            Kind::PauseEngine => Self::PauseEngine { engines: EngineFilter::default() },
            Kind::SlowEngine => Self::SlowEngine { engines: EngineFilter::default(), by: DEFAULT_DELAY },
            Kind::EngineError => Self::EngineError { engines: EngineFilter::default(), bit: 0 },
            Kind::ContextError => Self::ContextError { contexts: ContextFilter::default(), bit: 0 },
            Kind::SdmaError => Self::SdmaError { bit: 0 },
            Kind::PioError => Self::PioError { bit: 0 },
            Kind::EgressError => Self::EgressError { bit: 0 },
            Kind::ReceiveError => Self::ReceiveError { bit: 0 },
            Kind::SendError => Self::SendError { bit: 0 },
            Kind::CceError => Self::CceError { bit: 0 },
            Kind::MiscError => Self::MiscError { bit: 0 },
            Kind::DccError => Self::DccError { bit: 0, code: 0 },
            Kind::Error8051 => Self::Error8051 { bit: 0, code: 0 },
            Kind::Freeze => Self::Freeze,
            Kind::DmaFail => Self::DmaFail { direction: Direction::default() },
            Kind::LoseInterrupt => Self::LoseInterrupt { source: None },
            Kind::Silent8051 => Self::Silent8051,
            Kind::Probe => Self::Probe { stage: Stage::default() },
            Kind::AllOnes => Self::AllOnes { register: None },
        }
    }

    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Drop { .. } => Kind::Drop,
            Self::Corrupt { .. } => Kind::Corrupt,
            Self::Delay { .. } => Kind::Delay,
            Self::Reorder { .. } => Kind::Reorder,
            Self::Duplicate { .. } => Kind::Duplicate,
            Self::Fecn { .. } => Kind::Fecn,
            Self::BadSequence { .. } => Kind::BadSequence,
            Self::LinkDown => Kind::LinkDown,
            Self::LaneLoss { .. } => Kind::LaneLoss,
            Self::TrainingFailure => Kind::TrainingFailure,
            Self::CablePull { .. } => Kind::CablePull,
            Self::CableAlarm { .. } => Kind::CableAlarm,
            Self::Overheat => Kind::Overheat,
            Self::CableMute => Kind::CableMute,
            Self::WithholdCredits { .. } => Kind::WithholdCredits,
            Self::PauseEngine { .. } => Kind::PauseEngine,
            Self::SlowEngine { .. } => Kind::SlowEngine,
            Self::EngineError { .. } => Kind::EngineError,
            Self::ContextError { .. } => Kind::ContextError,
            Self::SdmaError { .. } => Kind::SdmaError,
            Self::PioError { .. } => Kind::PioError,
            Self::EgressError { .. } => Kind::EgressError,
            Self::ReceiveError { .. } => Kind::ReceiveError,
            Self::SendError { .. } => Kind::SendError,
            Self::CceError { .. } => Kind::CceError,
            Self::MiscError { .. } => Kind::MiscError,
            Self::DccError { .. } => Kind::DccError,
            Self::Error8051 { .. } => Kind::Error8051,
            Self::Freeze => Kind::Freeze,
            Self::DmaFail { .. } => Kind::DmaFail,
            Self::LoseInterrupt { .. } => Kind::LoseInterrupt,
            Self::Silent8051 => Kind::Silent8051,
            Self::Probe { .. } => Kind::Probe,
            Self::AllOnes { .. } => Kind::AllOnes,
        }
    }

    /// The packets that the effect applies to, if it acts on packets.
    pub fn packets(&self) -> Option<&PacketFilter> {
        match self {
            Self::Drop { packets }
            | Self::Corrupt { packets, .. }
            | Self::Delay { packets, .. }
            | Self::Reorder { packets, .. }
            | Self::Duplicate { packets }
            | Self::Fecn { packets }
            | Self::BadSequence { packets } => Some(packets),
            Self::LinkDown
            | Self::CablePull { .. }
            | Self::CableMute
            | Self::WithholdCredits { .. }
            | Self::PauseEngine { .. }
            | Self::SlowEngine { .. }
            | Self::EngineError { .. }
            | Self::ContextError { .. }
            | Self::SdmaError { .. }
            | Self::PioError { .. }
            | Self::EgressError { .. }
            | Self::ReceiveError { .. }
            | Self::Freeze
            | Self::DmaFail { .. }
            | Self::LoseInterrupt { .. }
            | Self::Silent8051
            | Self::Probe { .. }
            | Self::LaneLoss { .. }
            | Self::TrainingFailure
            | Self::CableAlarm { .. }
            | Self::Overheat
            | Self::SendError { .. }
            | Self::CceError { .. }
            | Self::MiscError { .. }
            | Self::DccError { .. }
            | Self::Error8051 { .. }
            | Self::AllOnes { .. } => None,
        }
    }
}
