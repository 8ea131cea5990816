//! Receive side mapping: four programmable rules that pick a context by bits of the header.

use hfi1_csr::reg::{RCV_RSM_CFG, RCV_RSM_MAP_TABLE, RCV_RSM_MATCH, RCV_RSM_SELECT};
use hfi1_csr::{Instance, RegisterFile, Slot};
use hfi1_wire::{Packet, ReceiveType};

/// The lowest-numbered rule that matches, and the context that it chooses.
#[inline]
pub(crate) fn steer(regs: &RegisterFile, receive_type: ReceiveType, packet: &Packet) -> Option<(u8, u8)> {
    for rule in (0..4).map(Slot::at) {
        let config = regs.get(RCV_RSM_CFG, rule);
        if config.enable() >> rule.index() & 1 != 0
            && config.packet_type() == receive_type.into_bits()
            && let Some(context) = apply(regs, rule, packet)
        {
            return Some((rule.index() as u8, context));
        }
    }
    None
}

/// The context that `rule` chooses, if its fields match.
#[inline(never)]
fn apply(regs: &RegisterFile, rule: Slot<4>, packet: &Packet) -> Option<u8> {
    let select = regs.get(RCV_RSM_SELECT, rule);
    let wanted = regs.get(RCV_RSM_MATCH, rule);
    let matches = bits(packet, select.field1_offset(), 8) & wanted.mask1() == wanted.value1()
        && bits(packet, select.field2_offset(), 8) & wanted.mask2() == wanted.value2();
    matches.then(|| {
        // Exclusive or, not a sum: required by the way in which `init_qos` fills the map.
        let index = bits(packet, select.index1_offset(), select.index1_width())
            ^ bits(packet, select.index2_offset(), select.index2_width());
        regs.byte(RCV_RSM_MAP_TABLE, regs.get(RCV_RSM_CFG, rule).map_offset().wrapping_add(index).into())
    })
}

/// Up to eight bits of the header. Quadwords are read big-endian in a 9B packet and little-endian in a 16B one.
fn bits(packet: &Packet, offset: usize, width: u32) -> u8 {
    let present = packet.contents().chunks(8).nth(offset / 64).unwrap_or_default();
    let mut bytes = [0; 8];
    bytes[..present.len()].copy_from_slice(present);
    let quadword = if packet.pbc().bypass() { u64::from_le_bytes(bytes) } else { u64::from_be_bytes(bytes) };
    (quadword >> (offset % 64) & ((1 << width) - 1)) as u8
}
