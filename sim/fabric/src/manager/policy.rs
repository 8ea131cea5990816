//! What the manager sets of a port. Every value is the one that opa-fm 10.10 sets with its stock `opafm.xml`, which a
//! guest test checks by difference.

use hfi1_wire::attributes::{BufferControl, PortInfo, VlBuffer, table};
use hfi1_wire::{Lid, LogicalState};
use zerocopy::FromZeros;

use super::smp::{CONFIGURATION_STARTED, ONE, Smp};
use crate::MANAGER_LID;
use crate::port::{ChannelMap, IDENTITY_MAP, PortNumber};

pub(super) const SUBNET_PREFIX: u64 = 0xfe80 << 48;
pub(super) const DEFAULT_PKEY: u16 = 0x8001;
pub(super) const MANAGEMENT_PKEY: u16 = 0xffff;
/// A packet's lifetime in a switch. Like all these times, it is a power of two of 4.096 µs: 34 ms.
pub(super) const SWITCH_LIFETIME: u8 = 13;
/// 0.54 s. The driver repeats a trap after that time. With its initial 0 it does so as the repress arrives, and
/// `hfi1_handle_trap_timer` can then use a trap that the repress has freed.
const SUBNET_TIMEOUT: u8 = 17;
/// 8 ms.
const HEAD_OF_QUEUE_LIFETIME: u8 = 11;
const ENDLESS_LIFETIME: u8 = 0x1f;
const STALL_COUNT: u8 = 7 << 5;
/// The errors of flow control that bounce a link.
const ERROR_ACTION: u32 = 0x17_2000;
/// A link may go on with three lanes.
const DOWNGRADED_WIDTHS: u16 = 0xc;
const MTU_2048: u8 = 4;
/// HFICongestionSetting: every SL's entry is valid, and counts for that SL alone. The entries, all 0, slow nothing down.
const HFI_CONGESTION: [u8; 6] = [0xff, 0xff, 0xff, 0xff, 0, 1];
const HFI_CONGESTION_BYTES: usize = 198;

/// Each SL that is not in use is on SC 15, so the driver and PSM2 refuse it at once. The way back is the same.
const LEVEL_MAP: ChannelMap = {
    let mut map = [15; 32];
    map[0] = 0;
    map
};

fn level_maps() -> [Smp; 2] {
    [table::SL_TO_SC, table::SC_TO_SL].map(|attribute| Smp::set_table(attribute, 0, &LEVEL_MAP))
}

fn lane_map(attribute: u16, port: PortNumber) -> Smp {
    Smp::set_table(
        attribute,
        ONE | u32::from(port.0),
        &IDENTITY_MAP.map(|sc| if sc == 15 { sc } else { sc % 8 }),
    )
}

fn switch_pkeys(port: PortNumber) -> Smp {
    let mut pkeys = [DEFAULT_PKEY, 0, MANAGEMENT_PKEY].map(u16::to_be_bytes).concat();
    pkeys.resize(64, 0);
    Smp::set_table(table::PARTITIONS, ONE | u32::from(port.0) << 16, &pkeys)
}

/// The tables that both ends of a link have. To an HFI, port 0 is the one that the SMP comes in by.
fn link_tables(port: PortNumber) -> Vec<Smp> {
    let modifier = ONE | u32::from(port.0);
    let mut low_priority = [0; 256];
    low_priority[1] = 160;
    let mut buffers = BufferControl::new_zeroed();
    buffers.shared_limit.set(1830);
    for (vl, dedicated) in [(0, 220), (15, 126)] {
        buffers.vls[vl] = VlBuffer { dedicated: dedicated.into(), shared: buffers.shared_limit };
    }
    vec![
        lane_map(table::SC_TO_VL, port),
        lane_map(table::SC_TO_NEIGHBOR_VL, port),
        Smp::set_table(table::VL_ARBITRATION, modifier, &low_priority),
        Smp::set(modifier, &buffers),
    ]
}

/// A Set of PortInfo applies nearly every field, so it starts from what the port reported.
fn armed(mut info: PortInfo, lid: Lid) -> PortInfo {
    info.lid.set(lid.0);
    info.states.request(LogicalState::Armed);
    info.error_action.set(ERROR_ACTION);
    info.width_downgrade.enabled.set(DOWNGRADED_WIDTHS);
    // `data_vls_operational` wants an MTU on exactly the VLs that have credits.
    let first = info.neighbor_mtus[0] & 0xf0;
    info.neighbor_mtus.fill(0);
    (info.neighbor_mtus[0], info.neighbor_mtus[7]) = (first, MTU_2048);
    info
}

fn addressed(mut info: PortInfo) -> PortInfo {
    info.sm_lid.set(MANAGER_LID.0);
    info.subnet_prefix.set(SUBNET_PREFIX);
    info.subnet_timeout = SUBNET_TIMEOUT;
    info
}

/// All that an HFI gets before it is armed.
pub(super) fn hfi_tables() -> Smp {
    let mut congestion = HFI_CONGESTION.to_vec();
    congestion.resize(HFI_CONGESTION_BYTES, 0);
    let mut sets = link_tables(PortNumber::OWN);
    sets.extend(level_maps());
    sets.push(Smp::set_table(table::HFI_CONGESTION, 0, &congestion));
    Smp::aggregate(&sets)
}

pub(super) fn arm_hfi(info: PortInfo, lid: Lid) -> Smp {
    Smp::set(ONE | CONFIGURATION_STARTED, &addressed(armed(info, lid)))
}

pub(super) fn set_up_own_port(mut info: PortInfo, lid: Lid) -> Smp {
    info.lid.set(lid.0);
    let port = PortNumber::OWN;
    let mut sets = vec![switch_pkeys(port), lane_map(table::SC_TO_VL, port)];
    sets.extend(level_maps());
    sets.push(Smp::set(ONE | CONFIGURATION_STARTED, &addressed(info)));
    Smp::aggregate(&sets)
}

/// `hfi` is the LID of the HFI on the port, if it does not lead to a switch.
pub(super) fn arm_switch_port(port: PortNumber, info: PortInfo, hfi: Option<Lid>) -> Smp {
    let mut info = armed(info, hfi.unwrap_or(Lid(0)));
    info.flow_control_mask.set(1 << 15);
    info.port_mode.set(PortInfo::ACTIVE_OPTIMIZE);
    for (vl, limits) in info.queue_limits.iter_mut().enumerate() {
        let lifetime = if matches!(vl, 0 | 15) { HEAD_OF_QUEUE_LIFETIME } else { ENDLESS_LIFETIME };
        *limits = lifetime | if matches!(vl, ..8 | 15) { STALL_COUNT } else { 0 };
    }
    let mut sets = link_tables(port);
    if hfi.is_some() {
        info.enforcement |= PortInfo::CHECKS_INBOUND | PortInfo::CHECKS_OUTBOUND;
        sets.push(switch_pkeys(port));
    }
    sets.push(Smp::set(ONE | CONFIGURATION_STARTED | u32::from(port.0), &info));
    Smp::aggregate(&sets)
}
