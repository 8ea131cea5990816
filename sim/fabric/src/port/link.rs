//! The link of a switch's port: its training and its logical state.

use hfi1_time::{Alarm, SwitchTimer};
use hfi1_wire::attributes::PortStates;
use hfi1_wire::{
    Capabilities, DeviceFrame, FabricFrame, Guid, IdleMessage, Line, LogicalState, NodeType, PhyFrame, Width,
    WidthFrame,
};

use super::PortNumber;

/// What the switch keeps for VL15 in each of its own receive buffers, in blocks.
pub(crate) const SWITCH_VL15_BLOCKS: u32 = 0x44;

// The switch's training frames, as seen on a card.
const PHY: PhyFrame = PhyFrame::new().with_continuous_updates(true);
const FABRIC: FabricFrame = FabricFrame::offering(SWITCH_VL15_BLOCKS);
const RATE: WidthFrame = WidthFrame::new().with_tx_rate(WidthFrame::RATE_25G);
pub(crate) const DEVICE: DeviceFrame = DeviceFrame::new().with_id(0xabc0).with_revision(0x10);

// The reasons in `PortStates` for a port that is offline or disabled.
const NO_MEDIA: u8 = 2;
const DISABLED_BY_MANAGER: u8 = 13;

/// What a fault has done to a cable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Break {
    NoSignal,
    Pulled,
}

/// How far the end that leads a link's training has come. Between an HFI and a switch, the HFI leads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Training {
    Polling,
    Offered,
    Accepted,
    Configuring,
    Finished,
}

pub(crate) struct Link {
    number: PortNumber,
    pub(crate) is_cabled: bool,
    pub(crate) is_disabled: bool,
    pub(crate) broken: Option<Break>,
    /// `None` if the neighbour leads.
    pub(crate) training: Option<Training>,
    pub(crate) training_alarm: Alarm<SwitchTimer>,
    pub(crate) state: LogicalState,
    /// Counts the changes between up and down, so that no credits are returned for a packet from before one.
    pub(crate) generation: u32,
    /// The neighbour's latest step of training.
    pub(crate) heard: Line,
    pub(crate) neighbor: Option<Capabilities>,
    pub(crate) neighbor_normal: bool,
    pub(crate) configuration_started: bool,
    pub(crate) led: bool,
    /// The widths that the manager lets the port train to.
    pub(crate) enabled_widths: u16,
    /// The lanes that no fault has taken.
    pub(crate) usable: Width,
    /// The width that the link has trained to. `None` if the two ends have none in common.
    pub(crate) trained_width: Option<Width>,
    /// That width, less the lanes lost since.
    pub(crate) width: Width,
}

impl Link {
    // The physical states, as management packets number them.
    pub(crate) const POLLING: u8 = 2;
    pub(crate) const DISABLED: u8 = 3;
    pub(crate) const LINK_UP: u8 = 5;
    const OFFLINE: u8 = 9;

    /// Port 0 has no link, and is always Active.
    pub(super) fn new(number: PortNumber, is_cabled: bool) -> Self {
        Self {
            number,
            is_cabled,
            is_disabled: false,
            broken: None,
            training: None,
            training_alarm: Alarm::new(SwitchTimer::Training(number.0)),
            state: if number == PortNumber::OWN { LogicalState::Active } else { LogicalState::Down },
            generation: 0,
            heard: Line::Quiet(None),
            neighbor: None,
            neighbor_normal: number == PortNumber::OWN,
            configuration_started: false,
            led: false,
            enabled_widths: Width::FULL.alone(),
            usable: Width::FULL,
            trained_width: Some(Width::FULL),
            width: Width::FULL,
        }
    }

    #[inline]
    pub(crate) fn is_up(&self) -> bool {
        self.state != LogicalState::Down
    }

    pub(crate) fn may_train(&self) -> bool {
        !self.is_disabled && self.broken.is_none()
    }

    fn offered_widths(&self) -> u16 {
        self.enabled_widths & self.usable.and_narrower()
    }

    /// Takes the neighbour's offer, and settles on a width.
    pub(crate) fn hear_offer(&mut self, neighbor: Capabilities) {
        self.neighbor = Some(neighbor);
        self.trained_width = neighbor.common_width(self.offered_widths());
        self.width = self.trained_width.unwrap_or_default();
    }

    /// What this port of the switch `guid` says of itself.
    pub(crate) fn offer(&self, guid: Guid) -> Line {
        Line::Offering(Capabilities {
            guid,
            node_type: NodeType::Switch,
            port: self.number.0,
            management_allowed: true,
            phy_frame: PHY.into_bits(),
            fabric_frame: FABRIC.into_bits(),
            width_frame: RATE.with_widths(self.offered_widths()).into_bits(),
            device_frame: DEVICE.into_bits(),
        })
    }

    /// The reply to the step of training that the leading neighbour last made. A switch needs no host, so it matches
    /// each step at once.
    pub(crate) fn follow(&self, guid: Guid) -> Line {
        match self.heard {
            _ if !self.may_train() => Line::Quiet(None),
            Line::Offering(_) => self.offer(guid),
            Line::Quiet(_) => Line::Quiet(None),
            Line::Accepted | Line::Up => self.heard,
        }
    }

    pub(crate) fn set_up(&mut self, is_up: bool) {
        self.state = if is_up { LogicalState::Init } else { LogicalState::Down };
        self.generation = self.generation.wrapping_add(1);
        (self.neighbor_normal, self.configuration_started) = (false, false);
    }

    /// Goes on to Armed or Active, and gives the message that tells the neighbour.
    pub(crate) fn enter(&mut self, state: LogicalState) -> IdleMessage {
        self.state = state;
        if state == LogicalState::Active { IdleMessage::ACTIVE } else { IdleMessage::ARMED }
    }

    /// What the neighbour keeps for VL15, by its training.
    pub(crate) fn neighbor_vl15_blocks(&self) -> Option<u32> {
        let frame = FabricFrame::from_bits(self.neighbor?.fabric_frame);
        Some((frame.vl15_credits() << frame.vau()) / 8)
    }

    pub(crate) fn states(&self) -> PortStates {
        let (physical, offline_reason) = match self {
            _ if self.is_up() => (Self::LINK_UP, 0),
            Self { is_disabled: true, .. } => (Self::DISABLED, DISABLED_BY_MANAGER),
            Self { is_cabled: false, .. } | Self { broken: Some(Break::Pulled), .. } => {
                (Self::OFFLINE, NO_MEDIA)
            }
            Self { is_cabled: true, .. } => (Self::POLLING, 0),
        };
        PortStates::new()
            .with_logical(self.state as u8)
            .with_physical(physical)
            .with_offline_reason(offline_reason)
            .with_neighbor_normal(self.neighbor_normal)
            .with_configuration_started(self.configuration_started)
            .with_led(self.led)
    }
}
