//! What two ends learn of each other in training, and where the host finds it.

use hfi1_bus::Bus;
use hfi1_csr::reg::{
    DC_DC8051_CFG_LOCAL_GUID, DC_DC8051_STS_REMOTE_GUID, DC_DC8051_STS_REMOTE_NODE_TYPE,
    DC_DC8051_STS_REMOTE_PORT_NO, DC_LCB_STS_LINK_TRANSFER_ACTIVE, DC_LCB_STS_ROUND_TRIP_LTP_CNT,
};
use hfi1_wire::{Capabilities, Guid, NodeType};

use super::ram::{Field, Ram};

const ALL_LANES_RECEIVE: u32 = 0xf << 16;
const MANAGEMENT_ALLOWED: u32 = 1 << 23;
const WIDTHS: u32 = 0xff;
const BEST_QUALITY: u32 = 5 << 24;
const LINK_TRANSFER_PACKET_BYTES: usize = 128;

/// Why a link went down, with the 8051's codes.
#[derive(Clone, Copy)]
pub(super) enum DownReason {
    SignalLost,
    /// With the reason that the neighbour gave.
    NeighbourLeft(u8),
    HostAsked,
}

/// The terms that the host has loaded.
pub(super) fn own_capabilities(bus: &Bus, ram: &Ram) -> Capabilities {
    Capabilities {
        guid: Guid(bus.regs.get(DC_DC8051_CFG_LOCAL_GUID, ())),
        node_type: NodeType::Hfi,
        port: 1,
        management_allowed: true,
        phy_frame: ram.get(Field::LocalPhy),
        fabric_frame: ram.get(Field::LocalFabric),
        width_frame: own_rate(ram) | ram.get(Field::LocalLinkMode) & WIDTHS,
        device_frame: ram.get(Field::LocalDevice),
    }
}

/// The rate that the host has asked for, in its place in a frame. Every link of the twin has that rate.
fn own_rate(ram: &Ram) -> u32 {
    ram.get(Field::TxSettings) >> 24 << 16
}

/// Whether the host has asked the SerDes to receive what they send.
pub(super) fn serdes_looped(ram: &Ram) -> bool {
    ram.get(Field::LocalLinkMode) & 1 << 24 != 0
}

pub(super) fn show_offer(bus: &mut Bus, ram: &mut Ram, offer: Capabilities) {
    ram.set(Field::RemotePhy, offer.phy_frame);
    ram.set(Field::RemoteFabric, offer.fabric_frame);
    // The rate's code depends on the firmware's version, which for the simulator the host takes to be 0.
    ram.set(Field::RemoteWidths, own_rate(ram) | offer.width_frame & 0xffff);
    ram.set(Field::RemoteDevice, offer.device_frame);
    ram.set(Field::LocalLanes, ALL_LANES_RECEIVE);
    ram.set(
        Field::RemoteLanes,
        ALL_LANES_RECEIVE | if offer.management_allowed { MANAGEMENT_ALLOWED } else { 0 },
    );
    bus.regs.set(DC_DC8051_STS_REMOTE_GUID, (), offer.guid.0);
    bus.regs.set(DC_DC8051_STS_REMOTE_NODE_TYPE, (), offer.node_type as u64);
    bus.regs.set(DC_DC8051_STS_REMOTE_PORT_NO, (), offer.port.into());
}

/// Settles on the widest width that both ends allow. Without lane counts, `get_linkup_widths` finds no width.
pub(super) fn show_link_up(bus: &mut Bus, ram: &mut Ram) {
    let mode = ram.get(Field::LocalLinkMode);
    let lanes = (mode & ram.get(Field::RemoteWidths) & 0xf).checked_ilog2().map_or(0, |widest| widest + 1);
    ram.set(Field::LocalLinkMode, mode & !0xff00 | lanes << 12 | lanes << 8);
    ram.set(Field::LinkQuality, BEST_QUALITY);

    let transfer_packet = bus.timing.link_rate.time_for(LINK_TRANSFER_PACKET_BYTES).as_picos().max(1);
    bus.regs.set(
        DC_LCB_STS_ROUND_TRIP_LTP_CNT,
        (),
        (bus.timing.cable_latency * 2).as_picos() / transfer_packet,
    );
    bus.regs.set(DC_LCB_STS_LINK_TRANSFER_ACTIVE, (), 1);
}

pub(super) fn show_link_down(bus: &mut Bus, ram: &mut Ram, reason: DownReason) {
    let (code, neighbours_reason) = match reason {
        DownReason::SignalLost => (0xa, 0),
        DownReason::NeighbourLeft(given) => (0xb, given),
        DownReason::HostAsked => (0xc, 0),
    };
    ram.set(Field::DownReason, ram.get(Field::DownReason) & !0xff | code);
    ram.set(Field::LinkQuality, u32::from(neighbours_reason) << 16);
    bus.regs.set(DC_LCB_STS_LINK_TRANSFER_ACTIVE, (), 0);
}
