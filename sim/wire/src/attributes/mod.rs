//! The layouts of management attributes. Fields that nothing here uses yet are private.

use zerocopy::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

use crate::LogicalState;

/// A management attribute: what a MAD's `attribute` field calls it, and its layout.
pub trait Attribute: Copy + FromBytes + IntoBytes + Immutable + KnownLayout + Unaligned {
    /// The attribute's ID within its management class.
    const ID: u16;

    /// Reads the attribute from the start of `data`. `None` if `data` is too short.
    fn parse(data: &[u8]) -> Option<Self> {
        Self::read_from_prefix(data).ok().map(|(attribute, _)| attribute)
    }
}

macro_rules! attributes {
    ($($name:ident = $id:literal, $bytes:literal bytes;)*) => {$(
        impl Attribute for $name {
            const ID: u16 = $id;
        }

        const _: () = assert!(size_of::<$name>() == $bytes);
    )*};
}

attributes! {
    NodeInfo = 0x11, 44 bytes;
    PortInfo = 0x15, 242 bytes;
    PortStateInfo = 0x87, 8 bytes;
    BufferControl = 0x8a, 132 bytes;
    ClassPortInfo = 0x01, 72 bytes;
    PathRecord = 0x35, 64 bytes;
    McMemberRecord = 0x38, 52 bytes;
}

/// What lies between a directed-route SMP's header and its attribute, as in `struct opa_smp`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct DirectedRoute {
    m_key: U64,
    /// The LID at which the directed part of the route starts.
    pub slid: U32,
    /// The LID at which the directed part of the route ends.
    pub dlid: U32,
    /// The egress port of each hop, from index 1 on.
    pub initial_path: [u8; 64],
    return_path: [u8; 64],
    reserved: [u8; 8],
}

/// A node's identity: `struct opa_node_info`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct NodeInfo {
    base_version: u8,
    class_version: u8,
    node_type: u8,
    ports: u8,
    reserved: U32,
    system_image_guid: U64,
    node_guid: U64,
    /// The GUID of the port that answered.
    pub port_guid: U64,
    partition_cap: U16,
    device_id: U16,
    revision: U32,
    local_port: u8,
    vendor_id: [u8; 3],
}

/// A port's logical and physical state: `struct opa_port_states`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct PortStates {
    reserved: u8,
    flags_and_offline_reason: u8,
    reserved2: u8,
    physical_and_logical: u8,
}

impl PortStates {
    const NEIGHBOR_NORMAL: u8 = 1 << 4;

    /// Whether the port's logical state is `state`.
    pub fn is(self, state: LogicalState) -> bool {
        self.physical_and_logical & 0xf == state as u8
    }

    /// Whether the port has heard from its neighbour that the neighbour is Armed or Active.
    pub fn neighbor_normal(self) -> bool {
        self.flags_and_offline_reason & Self::NEIGHBOR_NORMAL != 0
    }

    /// Asks for the logical `state`, and for no change of the physical one.
    pub fn request(&mut self, state: LogicalState) {
        self.physical_and_logical = state as u8;
    }
}

/// A port's configuration: `struct opa_port_info`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct PortInfo {
    /// The port's LID.
    pub lid: U32,
    flow_control_mask: U32,
    vl_arbitration: [u8; 8],
    /// The port's logical and physical state.
    pub states: PortStates,
    masks_keys_and_qps: [u8; 24],
    neighbor_port: u8,
    link_down_reasons: [u8; 2],
    /// The subnet timeout in the low five bits, below the client-reregister flag.
    pub subnet_timeout: u8,
    link_modes: [u8; 60],
    /// The subnet manager's LID.
    pub sm_lid: U32,
    m_key: U64,
    subnet_prefix: U64,
    /// An MTU code for each VL. An even VL has the high four bits of its byte.
    pub neighbor_mtus: [u8; 16],
    queues_and_capabilities: [u8; 98],
}

/// A port's state without the rest of its configuration: `struct opa_port_state_info`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct PortStateInfo {
    /// The port's logical and physical state.
    pub states: PortStates,
    active_widths: [U16; 2],
}

/// One VL's entry in [`BufferControl`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct VlBuffer {
    /// The credits reserved for the VL.
    pub dedicated: U16,
    shared: U16,
}

/// How a port divides its neighbour's receive buffer: the driver's `struct buffer_control`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct BufferControl {
    reserved: U16,
    shared_limit: U16,
    /// The limits, by VL number.
    pub vls: [VlBuffer; 32],
}

/// What lies between an SA datagram's common header and its record, as in `struct ib_sa_mad`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct SaHeader {
    rmpp: [u8; 12],
    sm_key: U64,
    attribute_offset: U16,
    reserved: U16,
    component_mask: U64,
}

/// What a management class supports: `struct ib_class_port_info`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct ClassPortInfo {
    /// The MAD format's version.
    pub base_version: u8,
    /// The class's version.
    pub class_version: u8,
    capability_mask: U16,
    response_time: U32,
    redirection: [u8; 32],
    traps: [u8; 32],
}

/// A port's global address.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct Gid {
    subnet_prefix: U64,
    /// The port's GUID.
    pub guid: U64,
}

/// A path between two ports, in InfiniBand's format.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct PathRecord {
    service_id: U64,
    /// The destination's GID.
    pub dgid: Gid,
    sgid: Gid,
    /// The destination's LID.
    pub dlid: U16,
    /// The source's LID.
    pub slid: U16,
    flow_label: [u8; 3],
    /// The routers that a packet may cross.
    pub hop_limit: u8,
    traffic_class: u8,
    /// Bit 7 says that the path is reversible. The number of paths lies below it.
    pub reversible_and_paths: u8,
    /// The partition key.
    pub pkey: U16,
    /// The QoS class, above four bits of SL.
    pub qos_class_and_sl: U16,
    /// The MTU code, below two selector bits.
    pub mtu: u8,
    /// The rate code, below two selector bits.
    pub rate: u8,
    /// The packet lifetime code, below two selector bits.
    pub packet_life: u8,
    preference: u8,
    reserved: [u8; 6],
}

/// A port's membership of a multicast group, in InfiniBand's format.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct McMemberRecord {
    /// The group's GID.
    pub mgid: [u8; 16],
    port_gid: Gid,
    qkey: U32,
    /// The group's LID.
    pub mlid: U16,
    /// The MTU code, below two selector bits.
    pub mtu: u8,
    traffic_class: u8,
    /// The partition key.
    pub pkey: U16,
    /// The rate code, below two selector bits.
    pub rate: u8,
    /// The packet lifetime code, below two selector bits.
    pub packet_life: u8,
    /// Four bits of SL, above 20 of flow label and 8 of hop limit.
    pub sl_flow_label_and_hop_limit: U32,
    /// Four bits of scope, above four of join state.
    pub scope_and_join_state: u8,
    proxy_join: u8,
    reserved: [u8; 2],
}
