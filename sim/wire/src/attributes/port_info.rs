//! The attributes of a port's state and configuration.

use bitfield_struct::bitfield;
use zerocopy::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::{LogicalState, Vl};

/// A port's logical and physical state: `struct opa_port_states`.
#[bitfield(u32, repr = U32, from = U32::new, into = U32::get)]
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
pub struct PortStates {
    /// A [`LogicalState`]. In a request, 0 asks for no change.
    #[bits(4)]
    pub logical: u8,
    /// The physical state. In a request, 0 asks for no change.
    #[bits(4)]
    pub physical: u8,
    __: u8,
    #[bits(4)]
    pub offline_reason: u8,
    /// The port has heard that its neighbour is Armed or Active.
    pub neighbor_normal: bool,
    pub configuration_started: bool,
    pub led: bool,
    #[bits(9)]
    __: u16,
}

impl PortStates {
    /// Whether the port's logical state is `state`.
    pub fn is(self, state: LogicalState) -> bool {
        self.logical() == state as u8
    }

    /// Asks for the logical `state`, and for no change of the physical one.
    pub fn request(&mut self, state: LogicalState) {
        *self = self.with_logical(state as u8).with_physical(0);
    }
}

/// The values of a link's speed or width, each with a bit for every choice.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Choice {
    /// What the port can do.
    pub supported: U16,
    /// What it may do. In a request, 0 asks for no change.
    pub enabled: U16,
    /// What it does.
    pub active: U16,
}

/// A port's configuration: `struct opa_port_info`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct PortInfo {
    /// The port's LID. A switch's outer port has that of the HFI on it.
    pub lid: U32,
    /// A bit for each VL that sends without credits.
    pub flow_control_mask: U32,
    preempt_cap: u8,
    /// The number of data VLs.
    pub vl_cap: u8,
    /// How much high priority may send before low priority has a turn, in units of 4 KiB.
    pub high_limit: U16,
    /// The same for preempting VLs.
    pub preempting_limit: U16,
    /// The lengths of the high and the low arbitration list.
    pub arbitration_caps: [u8; 2],
    /// The port's logical and physical state.
    pub states: PortStates,
    /// What is plugged into the port.
    pub port_type: u8,
    /// The multicast masks, the LMC with the M_Key's protection, and the manager's SL.
    pub masks_lmc_and_sl: [u8; 3],
    /// The flags `CHECKS_*`, below the reason why the link is in Init.
    pub enforcement: u8,
    /// The number of data VLs in use. In a request, 0 asks for no change.
    pub operational_vls: u8,
    /// The P_Keys of 8B and 10B packets.
    pub implicit_pkeys: [U16; 2],
    violations: [U16; 3],
    /// The QPs for traps and for the administrator.
    pub manager_qps: [U32; 2],
    /// The number that the neighbour's port has on its node.
    pub neighbor_port: u8,
    /// Why the link last went down, as this port and as its neighbour saw it.
    pub link_down_reasons: [u8; 2],
    /// The subnet timeout in the low five bits, below the client-reregister flag.
    pub subnet_timeout: u8,
    /// The rate of each lane.
    pub speed: Choice,
    /// The number of lanes.
    pub width: Choice,
    /// The number of lanes after some have failed. Its active value is that for sending.
    pub width_downgrade: Choice,
    /// The active value for receiving.
    pub receive_width: U16,
    /// The link protocols: supported, enabled and active.
    pub link_mode: U16,
    /// The link's CRCs: supported, enabled and active.
    pub crc_mode: U16,
    /// Flags, among them [`Self::ACTIVE_OPTIMIZE`].
    pub port_mode: U16,
    /// The packet formats: supported and enabled.
    pub packet_formats: [U16; 2],
    flit_control: [u8; 10],
    /// The highest LID of the subnet.
    pub max_lid: U32,
    /// The errors that bounce the link.
    pub error_action: U32,
    pass_through: [u8; 2],
    /// How long the M_Key protects the port.
    pub m_key_lease: U16,
    /// VL15's first credits, and the units of the receive buffer.
    pub buffer_units: U32,
    bundle: [u8; 4],
    /// The subnet manager's LID.
    pub sm_lid: U32,
    /// The key that a manager must know.
    pub m_key: U64,
    /// The upper half of the subnet's GIDs.
    pub subnet_prefix: U64,
    /// An MTU code for each VL. An even VL has the high four bits of its byte.
    pub neighbor_mtus: [u8; 16],
    /// For each VL a stall count, above five bits of head-of-queue lifetime.
    pub queue_limits: [u8; 32],
    addresses: [u8; 32],
    /// The GUID of the neighbour's node.
    pub neighbor_guid: U64,
    capability_mask: U32,
    reserved: U16,
    /// Omni-Path's own capabilities.
    pub capability_mask3: U16,
    reserved2: U32,
    /// The size of the receive buffer, in its units.
    pub buffer_space: U16,
    replay_depth_high: [u8; 2],
    diagnostic_code: U16,
    /// The depth of the replay buffer and of the wire.
    pub replay_depth: [u8; 2],
    /// The neighbour's node type, below the flag that it may manage the fabric.
    pub neighbor_mode: u8,
    /// The code of the largest MTU.
    pub mtu_cap: u8,
    response_time: u8,
    /// The port by which the request came in.
    pub local_port: u8,
    reserved3: [u8; 2],
}

impl PortInfo {
    /// The flag of `enforcement` for the P_Keys of packets that come in.
    pub const CHECKS_INBOUND: u8 = 1 << 3;
    /// The flag of `enforcement` for the P_Keys of packets that go out.
    pub const CHECKS_OUTBOUND: u8 = 1 << 2;
    /// The flag of `port_mode` that makes an Armed port follow its neighbour to Active.
    pub const ACTIVE_OPTIMIZE: u16 = 0x40;

    /// The largest payload that the neighbour takes on `vl`, if that is in use.
    pub fn neighbor_mtu_bytes(&self, vl: Vl) -> Option<usize> {
        let number = vl.into_bits();
        match self.neighbor_mtus[usize::from(number / 2)] >> if number.is_multiple_of(2) { 4 } else { 0 }
            & 0xf
        {
            0 => None,
            code @ ..=6 => Some(128 << code),
            _ => Some(10240),
        }
    }
}

/// A port's state without the rest of its configuration: `struct opa_port_state_info`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct PortStateInfo {
    /// The port's logical and physical state.
    pub states: PortStates,
    /// The lanes that send and that receive.
    pub active_widths: [U16; 2],
}
