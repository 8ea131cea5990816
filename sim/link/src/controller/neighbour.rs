//! What two ends learn of each other in training, and where the host finds it.

use hfi1_bus::Bus;
use hfi1_csr::reg::{
    DC_DC8051_CFG_LOCAL_GUID, DC_DC8051_STS_REMOTE_GUID, DC_DC8051_STS_REMOTE_NODE_TYPE,
    DC_DC8051_STS_REMOTE_PORT_NO, DC_LCB_STS_LINK_TRANSFER_ACTIVE, DC_LCB_STS_ROUND_TRIP_LTP_CNT,
};
use hfi1_wire::{Capabilities, Guid, NodeType, Width};

use super::fields::{LaneInfo, LinkMode, LinkQuality, StateComplete, TxSettings, WidthFrame};
use super::lcb::LTP_BYTES;
use super::ram::{Field, Ram};

const BEST_QUALITY: u8 = 5;
const STAGE_VERIFY_CAP: u8 = 2;

/// Why a link went down, with the 8051's codes.
#[derive(Clone, Copy)]
pub(super) enum DownReason {
    SignalLost,
    /// The neighbour went offline, and gave this reason.
    NeighbourLeft(u8),
    HostAsked,
}

/// Why training failed, with the codes of the driver's `state_complete_reasons`.
#[derive(Clone, Copy)]
pub(super) enum TrainingFailure {
    LanesTimedOut = 0x30,
    NoCommonWidth = 0x35,
}

/// The widths that the host allows, and for which `usable` lanes suffice. Assumed: the firmware's default is 4X.
pub(super) fn own_widths(ram: &Ram, usable: Width) -> u16 {
    let allowed = Some(link_mode(ram).widths().into()).filter(|&widths| widths != 0);
    allowed.unwrap_or(Width::FULL.alone()) & usable.and_narrower()
}

/// The capabilities that this port offers, from `widths` and the fields that the host has loaded.
pub(super) fn own_capabilities(bus: &Bus, ram: &Ram, widths: u16) -> Capabilities {
    Capabilities {
        guid: Guid(bus.regs.get(DC_DC8051_CFG_LOCAL_GUID, ())),
        node_type: NodeType::Hfi,
        port: 1,
        management_allowed: true,
        phy_frame: ram.get(Field::LocalPhy),
        fabric_frame: ram.get(Field::LocalFabric),
        width_frame: width_frame(ram, widths),
        device_frame: ram.get(Field::LocalDevice),
    }
}

/// A frame with `widths`, and with the rate that the host has asked for. Every link of the twin has that rate.
fn width_frame(ram: &Ram, widths: u16) -> u32 {
    let rate = TxSettings::from_bits(ram.get(Field::TxSettings)).max_rate();
    WidthFrame::new().with_widths(widths).with_max_rate(rate).into_bits()
}

fn link_mode(ram: &Ram) -> LinkMode {
    LinkMode::from_bits(ram.get(Field::LocalLinkMode))
}

/// Whether the host has asked the SerDes to receive what they send.
pub(super) fn serdes_looped(ram: &Ram) -> bool {
    link_mode(ram).serdes_loopback()
}

pub(super) fn publish_offer(bus: &mut Bus, ram: &mut Ram, offer: Capabilities) {
    ram.set(Field::RemotePhy, offer.phy_frame);
    ram.set(Field::RemoteFabric, offer.fabric_frame);
    // The rate's code depends on the firmware's version, which for the simulator the host takes to be 0.
    ram.set(Field::RemoteWidths, width_frame(ram, WidthFrame::from_bits(offer.width_frame).widths()));
    ram.set(Field::RemoteDevice, offer.device_frame);
    let lanes = LaneInfo::new().with_receiving(Width::FULL.and_narrower() as u8);
    ram.set(Field::LocalLanes, lanes.into_bits());
    ram.set(Field::RemoteLanes, lanes.with_management_allowed(offer.management_allowed).into_bits());
    bus.regs.set(DC_DC8051_STS_REMOTE_GUID, (), offer.guid.0);
    bus.regs.set(DC_DC8051_STS_REMOTE_NODE_TYPE, (), offer.node_type as u64);
    bus.regs.set(DC_DC8051_STS_REMOTE_PORT_NO, (), offer.port.into());
}

/// Shows the lanes in use, which `get_link_widths` counts.
pub(super) fn publish_lanes(ram: &mut Ram, width: Width) {
    let lanes = width.and_narrower() as u8;
    ram.set(
        Field::TxSettings,
        TxSettings::from_bits(ram.get(Field::TxSettings)).with_sending(lanes).into_bits(),
    );
    ram.set(Field::LocalLanes, LaneInfo::new().with_receiving(lanes).into_bits());
}

/// Shows how the last training ended, for `check_lni_states`. Both fields are 0 unless it failed.
pub(super) fn publish_outcome(ram: &mut Ram, failure: Option<TrainingFailure>) {
    let frame = failure.map_or(StateComplete::new(), |failure| {
        StateComplete::new().with_stage(STAGE_VERIFY_CAP).with_reason(failure as u8)
    });
    ram.set(Field::LastLocalState, frame.into_bits());
    ram.set(Field::LastRemoteState, frame.into_bits());
}

/// Without the counts of lanes, `get_linkup_widths` finds no width.
pub(super) fn publish_link_up(bus: &mut Bus, ram: &mut Ram, width: Width) {
    let lanes = width.lanes().into();
    let mode = link_mode(ram).with_receive_lanes(lanes).with_transmit_lanes(lanes);
    ram.set(Field::LocalLinkMode, mode.into_bits());
    publish_lanes(ram, width);
    ram.set(Field::LinkQuality, LinkQuality::new().with_quality(BEST_QUALITY).into_bits());

    let transfer_packet = bus.timing.link_time(LTP_BYTES, width).as_picos().max(1);
    bus.regs.set(
        DC_LCB_STS_ROUND_TRIP_LTP_CNT,
        (),
        (bus.timing.cable_latency * 2).as_picos() / transfer_packet,
    );
    bus.regs.set(DC_LCB_STS_LINK_TRANSFER_ACTIVE, (), 1);
}

pub(super) fn publish_link_down(bus: &mut Bus, ram: &mut Ram, reason: DownReason) {
    let (code, neighbours_reason) = match reason {
        DownReason::SignalLost => (0xa, 0),
        DownReason::NeighbourLeft(given) => (0xb, given),
        DownReason::HostAsked => (0xc, 0),
    };
    ram.set(Field::DownReason, ram.get(Field::DownReason) & !0xff | code);
    ram.set(Field::LinkQuality, LinkQuality::new().with_remote_reason(neighbours_reason).into_bits());
    bus.regs.set(DC_LCB_STS_LINK_TRANSFER_ACTIVE, (), 0);
}
