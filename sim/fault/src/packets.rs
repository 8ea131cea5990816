//! Which packets a fault picks from.

use hfi1_wire::{Lid, Opcode, Packet, Vl};

/// What a packet must have. Whatever is left out does not count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PacketFilter {
    /// One of these opcodes, unless there are none.
    pub(crate) opcodes: Vec<Opcode>,
    pub(crate) qp: Option<u32>,
    pub(crate) vl: Option<Vl>,
    pub(crate) slid: Option<Lid>,
}

impl PacketFilter {
    pub(crate) fn names_management(&self) -> bool {
        self.qp.is_some_and(|qp| qp <= 1) || self.vl == Some(Vl::MANAGEMENT)
    }

    /// Whether it passes `packet`.
    pub fn passes(&self, packet: &Packet) -> bool {
        let Some(headers) = packet.headers() else { return false };
        (self.names_management() || !packet.is_management())
            && (self.opcodes.is_empty()
                || headers.bth.is_some_and(|bth| self.opcodes.contains(&bth.opcode())))
            && self.qp.is_none_or(|qp| headers.bth.is_some_and(|bth| bth.qp() == qp))
            && self.vl.is_none_or(|vl| vl == packet.vl())
            && self.slid.is_none_or(|slid| slid == headers.slid())
    }
}
