//! The layouts of the 8051's fields that the model looks into, least significant bit first.

use bitfield_struct::bitfield;

/// The layout of `Field::TxSettings`.
#[bitfield(u32)]
pub(super) struct TxSettings {
    /// A bit for each lane that sends.
    #[bits(4)]
    pub(super) sending: u8,
    #[bits(20)]
    __: u32,
    pub(super) max_rate: u8,
}

/// The layout of `Field::LocalLinkMode`.
#[bitfield(u32)]
pub(super) struct LinkMode {
    /// A bit for each link width that the host allows.
    pub(super) widths: u8,
    #[bits(4)]
    pub(super) receive_lanes: u32,
    #[bits(4)]
    pub(super) transmit_lanes: u32,
    __: u8,
    pub(super) serdes_loopback: bool,
    #[bits(7)]
    __: u8,
}

/// The layout of `Field::RemoteWidths`, and of the frame that fills it.
#[bitfield(u32)]
pub(super) struct WidthFrame {
    pub(super) widths: u16,
    pub(super) max_rate: u8,
    __: u8,
}

/// The layout of `Field::LocalLanes` and `Field::RemoteLanes`.
#[bitfield(u32)]
pub(super) struct LaneInfo {
    __: u16,
    /// A bit for each lane that receives.
    #[bits(4)]
    pub(super) receiving: u8,
    #[bits(3)]
    __: u8,
    pub(super) management_allowed: bool,
    __: u8,
}

/// The layout of `Field::LinkQuality`.
#[bitfield(u32)]
pub(super) struct LinkQuality {
    __: u16,
    /// The reason that the neighbour gave for taking the link down.
    pub(super) remote_reason: u8,
    #[bits(3)]
    pub(super) quality: u8,
    #[bits(5)]
    __: u8,
}

/// The layout of `Field::LastLocalState` and `Field::LastRemoteState`: how a stage of training has ended.
#[bitfield(u32)]
pub(super) struct StateComplete {
    pub(super) success: bool,
    #[bits(3)]
    pub(super) stage: u8,
    #[bits(4)]
    __: u8,
    pub(super) reason: u8,
    /// A bit for each lane that has passed.
    pub(super) lanes: u16,
}
