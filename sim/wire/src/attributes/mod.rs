//! The layouts of management attributes. Fields that nothing here uses yet are private.

mod port_info;

use zerocopy::big_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

pub use self::port_info::{Choice, PortInfo, PortStateInfo, PortStates};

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
    SwitchInfo = 0x12, 84 bytes;
    PortInfo = 0x15, 242 bytes;
    PortStateInfo = 0x87, 8 bytes;
    BufferControl = 0x8a, 132 bytes;
    SwitchCongestion = 0x8d, 76 bytes;
    ClassPortInfo = 0x01, 72 bytes;
    PathRecord = 0x35, 64 bytes;
    McMemberRecord = 0x38, 52 bytes;
}

/// The IDs of the subnet's attributes that are plain tables or text.
pub mod table {
    /// A node's name.
    pub const NODE_DESCRIPTION: u16 = 0x10;
    /// The P_Keys of a port.
    pub const PARTITIONS: u16 = 0x16;
    /// The SC of each SL.
    pub const SL_TO_SC: u16 = 0x17;
    /// The arbitration lists.
    pub const VL_ARBITRATION: u16 = 0x18;
    /// A switch's egress port for each LID.
    pub const LINEAR_FORWARDING: u16 = 0x19;
    /// A switch's egress ports for each group.
    pub const MULTICAST_FORWARDING: u16 = 0x1b;
    /// A subnet manager's state.
    pub const SM_INFO: u16 = 0x20;
    /// A port's beacon.
    pub const LED: u16 = 0x31;
    /// The memory of a port's cable.
    pub const CABLE: u16 = 0x32;
    /// Several attributes in one datagram.
    pub const AGGREGATE: u16 = 0x80;
    /// The SC that each SC becomes between two ports of a switch.
    pub const SC_TO_SC: u16 = 0x81;
    /// The SL of each SC.
    pub const SC_TO_SL: u16 = 0x82;
    /// The VL on which a port sends each SC.
    pub const SC_TO_VL: u16 = 0x84;
    /// The same of its neighbour.
    pub const SC_TO_NEIGHBOR_VL: u16 = 0x85;
    /// What a node can do about congestion.
    pub const CONGESTION_INFO: u16 = 0x8b;
    /// When each port of a switch marks packets with FECN.
    pub const SWITCH_PORT_CONGESTION: u16 = 0x8e;
    /// How an HFI slows down after a BECN.
    pub const HFI_CONGESTION: u16 = 0x90;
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
    /// The ingress port of each hop.
    pub return_path: [u8; 64],
    reserved: [u8; 8],
}

/// A node's identity: `struct opa_node_info`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct NodeInfo {
    /// The versions of the MAD format and of the subnet's class.
    pub versions: [u8; 2],
    /// 1 for an HFI, and 2 for a switch.
    pub node_type: u8,
    /// The number of outer ports.
    pub ports: u8,
    reserved: U32,
    /// The GUID of the box.
    pub system_image_guid: U64,
    /// The GUID of the chip.
    pub node_guid: U64,
    /// The GUID of the port that answered.
    pub port_guid: U64,
    /// The number of P_Keys in the table of an HFI's port, or of a switch's port 0.
    pub partition_cap: U16,
    /// The kind of chip.
    pub device_id: U16,
    /// Its revision.
    pub revision: U32,
    /// The port by which the request came in.
    pub local_port: u8,
    /// The vendor's OUI.
    pub vendor_id: [u8; 3],
}

/// A switch's forwarding tables and their sizes: opa-fm's `STL_SWITCH_INFO`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct SwitchInfo {
    /// The number of entries in the unicast table.
    pub linear_cap: U32,
    port_group_table_cap: U32,
    /// The number of entries in the multicast table.
    pub multicast_cap: U32,
    /// The highest LID that is forwarded.
    pub linear_top: U32,
    /// The highest group that is forwarded.
    pub multicast_top: U32,
    collectives_and_addresses: [u8; 47],
    /// A packet's lifetime in the switch, above [`Self::PORT_STATE_CHANGE`].
    pub lifetime: u8,
    reserved: U16,
    /// The number of P_Keys that each outer port can check against.
    pub partition_cap: U16,
    port_groups: [u8; 2],
    /// The routing modes: supported and enabled.
    pub routing_modes: [u8; 2],
    enhanced_port_0: u8,
    /// How many of a LID's top bits mark a collective and a multicast group.
    pub group_masks: u8,
    adaptive_routing_and_capabilities: [U16; 3],
}

impl SwitchInfo {
    /// The flag of `lifetime` which says that a link has gone up or down. Setting it clears it.
    pub const PORT_STATE_CHANGE: u8 = 1 << 2;
}

/// When a switch marks packets with FECN: opa-fm's `STL_SWITCH_CONGESTION_SETTING`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct SwitchCongestion {
    /// The flags of the fields that a Set changes.
    pub valid: U32,
    /// The ports that also mark while they lack credits. Ports 0 to 63 are in the last word.
    pub victims: [U64; 4],
    starving_ports: [U64; 4],
    /// How soon a queue counts as congested, in the high four bits.
    pub threshold: u8,
    /// The smallest packet that is marked.
    pub least_blocks: u8,
    /// How soon a port withholds credits from its neighbour.
    pub starvation_threshold: u8,
    starvation_delay: [u8; 3],
    /// The packets between two that are marked.
    pub interval: U16,
}

impl SwitchCongestion {
    /// The flag of `victims`.
    pub const VICTIMS: u32 = 1;
    /// The flag of `threshold` and `least_blocks`.
    pub const THRESHOLD: u32 = 1 << 2;
    /// The flag of `starvation_threshold`.
    pub const STARVATION: u32 = 1 << 3;
    /// The flag of `interval`.
    pub const INTERVAL: u32 = 1 << 4;
}

/// One VL's entry in [`BufferControl`].
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct VlBuffer {
    /// The credits reserved for the VL.
    pub dedicated: U16,
    /// The most that it may use of the shared space.
    pub shared: U16,
}

/// How a port divides its neighbour's receive buffer: the driver's `struct buffer_control`.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct BufferControl {
    reserved: U16,
    /// The space that the VLs share.
    pub shared_limit: U16,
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
    /// The fields of the record that count.
    pub component_mask: U64,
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
    /// The upper half, which all ports of a subnet share.
    pub subnet_prefix: U64,
    /// The port's GUID.
    pub guid: U64,
}

/// A path between two ports, in InfiniBand's format.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub struct PathRecord {
    /// The service that the path is for.
    pub service_id: U64,
    /// The destination's GID.
    pub dgid: Gid,
    /// The source's GID.
    pub sgid: Gid,
    /// The destination's LID.
    pub dlid: U16,
    /// The source's LID.
    pub slid: U16,
    /// The flag for raw traffic, above the flow label.
    pub flow_label: [u8; 3],
    /// The routers that a packet may cross.
    pub hop_limit: u8,
    /// The class of a GRH.
    pub traffic_class: u8,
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
    /// The member's GID.
    pub port_gid: Gid,
    /// The group's Q_Key.
    pub qkey: U32,
    /// The group's LID.
    pub mlid: U16,
    /// The MTU code, below two selector bits.
    pub mtu: u8,
    /// The class of a GRH.
    pub traffic_class: u8,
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
    /// The flag of a join for another port, and reserved bits.
    pub proxy_join: [u8; 3],
}
