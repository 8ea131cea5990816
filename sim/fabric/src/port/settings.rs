//! What a manager sets of a port, and what that means for a packet.

use hfi1_time::Span;
use hfi1_trace::DropReason;
use hfi1_wire::attributes::{Choice, PortInfo};
use hfi1_wire::{Packet, RECEIVE_BUFFER_BLOCKS, Sc, Vl, WeightList};
use zerocopy::FromZeros;

use super::{PortNumber, SWITCH_VL15_BLOCKS};

/// A table with a byte for each SC or SL.
pub(crate) type ChannelMap = [u8; 32];

pub(crate) const IDENTITY_MAP: ChannelMap = {
    let (mut map, mut index) = ([0; 32], 0);
    while index < map.len() {
        map[index] = index as u8;
        index += 1;
    }
    map
};

const MANAGEMENT_SC: u8 = 15;
const FULL_MEMBER: u16 = 0x8000;
/// What a packet may have beyond the MTU.
const MAX_HEADER_BYTES: usize = 128;
/// A longer lifetime is endless.
const MAX_LIFETIME: u8 = 19;
const ENDLESS_LIFETIME: u8 = 0x1f;

pub(crate) struct Settings {
    /// All of PortInfo that does not follow from the link.
    pub(crate) info: PortInfo,
    pub(crate) pkeys: [u16; 32],
    pub(crate) sc_to_vl: ChannelMap,
    pub(crate) sc_to_neighbor_vl: ChannelMap,
    /// For packets that leave here, a map for each ingress port. It is empty while all are the identity.
    pub(crate) sc_to_sc: Vec<ChannelMap>,
    /// The low, the high and the preempting list, and the matrix of preemption, once any has been set.
    pub(crate) arbitration: Option<Box<[[u8; 256]; 4]>>,
}

impl Settings {
    pub(super) fn new(number: PortNumber) -> Self {
        let sc_to_vl = IDENTITY_MAP.map(|sc| if sc < 8 || sc == MANAGEMENT_SC { sc } else { 0 });
        let mut pkeys = [0; 32];
        pkeys[..3].copy_from_slice(&[0x8001, 0x7fff, 0xffff]);
        let info = initial_info(number == PortNumber::OWN);
        Self { info, pkeys, sc_to_vl, sc_to_neighbor_vl: sc_to_vl, sc_to_sc: Vec::new(), arbitration: None }
    }

    /// A limited member's port lets in no packet that claims full membership.
    pub(crate) fn check_inbound(&self, packet: &Packet) -> Result<(), DropReason> {
        self.check_pkey(packet, PortInfo::CHECKS_INBOUND, |entry, pkey| entry >= pkey)
    }

    /// Two limited members may not talk to each other.
    pub(crate) fn check_outbound(&self, packet: &Packet) -> Result<(), DropReason> {
        self.check_pkey(packet, PortInfo::CHECKS_OUTBOUND, |entry, pkey| (entry | pkey) & FULL_MEMBER != 0)
    }

    /// Assumed: VL15 is exempt, as in InfiniBand.
    fn check_pkey(&self, packet: &Packet, flag: u8, permits: fn(u16, u16) -> bool) -> Result<(), DropReason> {
        if self.info.enforcement & flag == 0 || packet.vl() == Vl::MANAGEMENT {
            return Ok(());
        }
        let pkey = packet.headers().and_then(|headers| headers.pkey()).unwrap_or_default();
        let is_same_partition = |entry: u16| entry & !FULL_MEMBER == pkey & !FULL_MEMBER;
        let is_permitted = self.pkeys.iter().any(|&entry| is_same_partition(entry) && permits(entry, pkey));
        if is_permitted && !is_same_partition(0) { Ok(()) } else { Err(DropReason::PartitionKey(pkey)) }
    }

    /// Puts a packet that came in by `ingress` on the SC and the VL on which it leaves here.
    pub(crate) fn map(&self, ingress: PortNumber, packet: &mut Packet) -> Result<(), DropReason> {
        let Sc(old) = packet.headers().ok_or(DropReason::TooShort)?.sc;
        if old == MANAGEMENT_SC {
            return Ok(());
        }
        let sc = self.sc_to_sc.get(usize::from(ingress.0)).map_or(old, |map| map[usize::from(old)] & 0x1f);
        let vl = Vl::from_bits(self.sc_to_vl[usize::from(sc)].min(Vl::MANAGEMENT.into_bits()));
        // That is how a manager bars an SC.
        if sc == MANAGEMENT_SC || vl == Vl::MANAGEMENT {
            return Err(DropReason::UnsupportedVl(Vl::MANAGEMENT));
        }
        if self.info.neighbor_mtu_bytes(vl).is_none_or(|mtu| packet.wire_bytes() > mtu + MAX_HEADER_BYTES) {
            return Err(DropReason::TooLong(vl));
        }
        if sc != old {
            packet.set_sc(Sc(sc));
        }
        if vl != packet.vl() {
            packet.relabel(packet.pbc().with_vl(vl));
        }
        Ok(())
    }

    /// How long a packet may be the first in the queue of `vl`.
    pub(crate) fn lifetime(&self, vl: Vl) -> Option<Span> {
        let exponent = self.info.queue_limits[usize::from(vl.into_bits())] & ENDLESS_LIFETIME;
        (exponent <= MAX_LIFETIME).then(|| Span::nanos(4096 << exponent))
    }

    /// The low and the high list.
    pub(crate) fn weight_lists(&self) -> Option<[WeightList; 2]> {
        let [low, high, ..] = &**self.arbitration.as_ref()?;
        let entry =
            |list: &[u8; 256], index: usize| (Vl::from_bits(list[2 * index].min(15)), list[2 * index + 1]);
        Some([low, high].map(|list| std::array::from_fn(|index| entry(list, index))))
    }
}

/// Assumed, as no real switch's values are published. They are those that opa-fm accepts.
fn initial_info(is_own: bool) -> PortInfo {
    let choice = |supported: u16, enabled: u16, active: u16| Choice {
        supported: supported.into(),
        enabled: enabled.into(),
        active: active.into(),
    };
    let mut info = PortInfo::new_zeroed();
    (info.vl_cap, info.operational_vls) = (Vl::DATA_LANES as u8, Vl::DATA_LANES as u8);
    info.arbitration_caps = [16; 2];
    // A fixed port, or a cage for a QSFP.
    (info.port_type, info.mtu_cap) = if is_own { (2, 4) } else { (4, 7) };
    // 25 Gb/s on each lane. The link knows the other widths.
    (info.speed, info.width, info.width_downgrade) =
        (choice(2, 2, 2), choice(0xf, 0, 0), choice(0xf, 0xf, 0));
    // Omni-Path's own protocol, with the 14-bit CRC, for 9B and 16B packets.
    (info.link_mode, info.crc_mode, info.packet_formats) = (0x1084.into(), 0x0331.into(), [0xa.into(); 2]);
    // Units of 64 bytes, which the VLs may share.
    info.buffer_units = (SWITCH_VL15_BLOCKS << 11 | 3).into();
    info.buffer_space = (RECEIVE_BUFFER_BLOCKS as u16).into();
    info.capability_mask3 = 0x8.into();
    info.replay_depth = [128, 11];
    info.neighbor_mtus = [0x77; 16];
    info.queue_limits = [ENDLESS_LIFETIME; 32];
    info
}
