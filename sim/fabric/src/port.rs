//! One port of the switch: its link, and the packets that wait to leave by it.

use std::collections::VecDeque;

use hfi1_bus::{Alarm, DelayLine, Timer};
use hfi1_csr::{HfiId, Instance};
use hfi1_wire::{
    Capabilities, CreditLedger, CreditLimits, Guid, Line, NodeType, Packet, RECEIVE_BUFFER_BLOCKS, Signal,
    Vl, VlLimit,
};

/// What an HFI keeps for VL15: the driver's `CM_VL15_CREDITS`, in blocks.
const MANAGEMENT_BLOCKS: u32 = 0x110;

/// An HFI's buffer as the switch divides it: the data VLs share all that VL15 leaves.
const HFI_BUFFER: CreditLimits = {
    let shared = RECEIVE_BUFFER_BLOCKS - MANAGEMENT_BLOCKS;
    let mut lanes = [VlLimit { dedicated: 0, shared }; Vl::LANES];
    lanes[Vl::DATA_LANES] = VlLimit { dedicated: MANAGEMENT_BLOCKS, shared: 0 };
    CreditLimits { lanes, shared, total: RECEIVE_BUFFER_BLOCKS }
};

/// Whose room a waiting packet takes.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// The buffer of the port by which it came in, during that port's given link-up.
    Port(HfiId, u32),
    /// The output port's own, as a copy of a multicast packet or a packet of the manager does.
    Switch,
}

pub(crate) struct Port {
    /// What is in the cable or in the crossbar.
    pub(crate) incoming: DelayLine<Signal>,
    pub(crate) up: bool,
    /// Counts the link-ups, so that no credits are returned for a packet from an earlier one.
    pub(crate) link_ups: u32,
    /// Blocks that came in here and have yet to leave the switch.
    pub(crate) buffered_blocks: u32,
    /// Blocks that wait here with [`Origin::Switch`].
    pub(crate) own_blocks: u32,
    pub(crate) ledger: CreditLedger,
    pub(crate) wire_free: Alarm,
    lanes: [VecDeque<(Packet, Origin)>; Vl::LANES],
    next_lane: usize,
}

impl Port {
    pub(crate) fn new(hfi: HfiId) -> Self {
        Self {
            incoming: DelayLine::new(Timer::SwitchInput(hfi)),
            up: false,
            link_ups: 0,
            buffered_blocks: 0,
            own_blocks: 0,
            ledger: CreditLedger::default(),
            wire_free: Alarm::new(Timer::SwitchOutput(hfi)),
            lanes: Default::default(),
            next_lane: 0,
        }
    }

    #[inline]
    pub(crate) fn enqueue(&mut self, packet: Packet, origin: Origin) {
        self.lanes[packet.vl().slot()].push_back((packet, origin));
    }

    /// The next packet that has credits: VL15's, or else that of the data VL whose turn it is.
    #[inline]
    pub(crate) fn dequeue(&mut self) -> Option<(Packet, Origin)> {
        let first = self.next_lane;
        let data_lanes = (0..Vl::DATA_LANES).map(|step| (first + step) % Vl::DATA_LANES);
        std::iter::once(Vl::MANAGEMENT.slot())
            .chain(data_lanes)
            .find_map(|lane| self.dequeue_from(lane).inspect(|_| self.next_lane = lane + 1))
    }

    /// The oldest packet of one lane, if it has credits.
    #[inline]
    pub(crate) fn dequeue_from(&mut self, lane: usize) -> Option<(Packet, Origin)> {
        self.lanes[lane]
            .pop_front_if(|(packet, _)| self.ledger.affords(&HFI_BUFFER, packet.vl(), packet.credits()))
            .inspect(|(packet, _)| self.ledger.spend(packet.vl(), packet.credits()))
    }

    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = (Packet, Origin)> + use<> {
        std::mem::take(&mut self.lanes).into_iter().flatten()
    }
}

/// The switch needs no host to train, so it answers each step in kind. The frames are as seen on a card.
pub(crate) fn answer(hfi: HfiId, line: Line) -> Line {
    match line {
        Line::Offering(_) => Line::Offering(Capabilities {
            guid: Guid(0x0011_7501_0200_0001),
            node_type: NodeType::Switch,
            port: hfi.index() as u8 + 1,
            management_allowed: true,
            phy_frame: 0x10,
            fabric_frame: 0x0030_440b,
            width_frame: 0x0002_0008,
            device_frame: 0x00ab_c010,
        }),
        Line::Quiet(_) => Line::Quiet(None),
        Line::Accepted | Line::Up => line,
    }
}
