//! One port of the switch: its link, and the packets that wait to leave by it.

use hfi1_csr::{HfiId, Instance};
use hfi1_time::{Alarm, DelayLine, SwitchTimer, Time};
use hfi1_wire::{
    Capabilities, CreditLedger, CreditLimits, DeviceFrame, FabricFrame, Guid, Lanes, Line, NodeType, Packet,
    PhyFrame, RECEIVE_BUFFER_BLOCKS, Signal, Vl, VlLimit, WidthFrame,
};

/// What an HFI keeps for VL15: the driver's `CM_VL15_CREDITS`, in blocks.
const HFI_VL15_BLOCKS: u32 = 0x110;

/// An HFI's buffer as the switch divides it: the data VLs share all that VL15 leaves.
const HFI_BUFFER: CreditLimits = {
    let shared = RECEIVE_BUFFER_BLOCKS - HFI_VL15_BLOCKS;
    let mut lanes = [VlLimit { dedicated: 0, shared }; Vl::LANES];
    lanes[Vl::DATA_LANES] = VlLimit { dedicated: HFI_VL15_BLOCKS, shared: 0 };
    CreditLimits { lanes, shared, total: RECEIVE_BUFFER_BLOCKS }
};

/// What the switch keeps for VL15 in each of its own receive buffers, in blocks.
pub(crate) const SWITCH_VL15_BLOCKS: u32 = 0x44;

const GUID: Guid = Guid(0x0011_7501_0200_0001);

// The switch's training frames, as seen on a card.
const PHY: PhyFrame = PhyFrame::new().with_continuous_updates(true);
const FABRIC: FabricFrame = FabricFrame::offering(SWITCH_VL15_BLOCKS);
const WIDTH: WidthFrame =
    WidthFrame::new().with_widths(WidthFrame::WIDTH_4X).with_tx_rate(WidthFrame::RATE_25G);
const DEVICE: DeviceFrame = DeviceFrame::new().with_id(0xabc0).with_revision(0x10);

/// The buffer that a queued packet is charged to.
#[derive(Clone, Copy)]
pub(crate) enum Origin {
    /// The buffer of the port by which it came in, during that port's given link-up.
    Port(HfiId, u32),
    /// The output port's own, as a copy of a multicast packet or a packet of the manager does.
    Switch,
}

pub(crate) struct Port {
    /// Signals from the HFI that are still in the cable or the crossbar.
    pub(crate) incoming: DelayLine<Signal, SwitchTimer>,
    pub(crate) up: bool,
    /// Counts the link-ups, so that no credits are returned for a packet from an earlier one.
    pub(crate) link_ups: u32,
    /// Blocks that came in here and have yet to leave the switch.
    pub(crate) buffered_blocks: u32,
    /// Blocks that wait here with [`Origin::Switch`].
    pub(crate) own_blocks: u32,
    pub(crate) ledger: CreditLedger,
    pub(crate) wire_free: Time,
    /// Set only while a packet waits for the wire.
    pub(crate) wire_free_alarm: Alarm<SwitchTimer>,
    lanes: Lanes<(Packet, Origin)>,
    next_lane: usize,
}

impl Port {
    pub(crate) fn new(hfi: HfiId) -> Self {
        Self {
            incoming: DelayLine::new(SwitchTimer::Input(hfi)),
            up: false,
            link_ups: 0,
            buffered_blocks: 0,
            own_blocks: 0,
            ledger: CreditLedger::default(),
            wire_free: Time::ZERO,
            wire_free_alarm: Alarm::new(SwitchTimer::Output(hfi)),
            lanes: Default::default(),
            next_lane: 0,
        }
    }

    #[inline]
    pub(crate) fn enqueue(&mut self, packet: Packet, origin: Origin) {
        self.lanes.push(packet.vl(), (packet, origin));
    }

    #[inline]
    pub(crate) fn has_packets(&self) -> bool {
        !self.lanes.occupied().is_empty()
    }

    /// Charges for `packet` as [`Self::dequeue`] would, and returns true, if it has nothing to wait for.
    #[inline]
    pub(crate) fn cut_through(&mut self, now: Time, packet: &Packet) -> bool {
        let vl = packet.vl();
        let is_clear = !self.has_packets()
            && self.wire_free <= now
            && self.ledger.affords(&HFI_BUFFER, vl, packet.credits());
        if is_clear {
            self.next_lane = vl.slot() + 1;
            self.ledger.spend(vl, packet.credits());
        }
        is_clear
    }

    /// The next packet that has credits: VL15's, or else that of the data VL whose turn it is.
    #[inline]
    pub(crate) fn dequeue(&mut self) -> Option<(Packet, Origin)> {
        let occupied = self.lanes.occupied();
        let vl = match occupied.contains(Vl::MANAGEMENT) && self.may_send(Vl::MANAGEMENT) {
            true => Vl::MANAGEMENT,
            false => occupied.data_from(self.next_lane).find(|&vl| self.may_send(vl))?,
        };
        self.next_lane = vl.slot() + 1;
        self.take(vl)
    }

    /// VL15's oldest packet, if it has credits.
    pub(crate) fn dequeue_management(&mut self) -> Option<(Packet, Origin)> {
        if self.may_send(Vl::MANAGEMENT) { self.take(Vl::MANAGEMENT) } else { None }
    }

    #[inline]
    fn may_send(&self, vl: Vl) -> bool {
        self.lanes.front(vl).is_some_and(|(packet, _)| self.ledger.affords(&HFI_BUFFER, vl, packet.credits()))
    }

    #[inline]
    fn take(&mut self, vl: Vl) -> Option<(Packet, Origin)> {
        self.lanes.pop(vl).inspect(|(packet, _)| self.ledger.spend(vl, packet.credits()))
    }

    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = (Packet, Origin)> + use<> {
        self.lanes.take_all()
    }
}

/// The switch's reply to a step of link training. It needs no host, so it matches each step at once.
pub(crate) fn answer(hfi: HfiId, line: Line) -> Line {
    match line {
        Line::Offering(_) => Line::Offering(Capabilities {
            guid: GUID,
            node_type: NodeType::Switch,
            port: hfi.index() as u8 + 1,
            management_allowed: true,
            phy_frame: PHY.into_bits(),
            fabric_frame: FABRIC.into_bits(),
            width_frame: WIDTH.into_bits(),
            device_frame: DEVICE.into_bits(),
        }),
        Line::Quiet(_) => Line::Quiet(None),
        Line::Accepted | Line::Up => line,
    }
}
