//! Which packets, send contexts or SDMA engines a fault applies to.

use hfi1_csr::reg::SEND_CTXT_CHECK_VL;
use hfi1_csr::{Engine, RegisterFile, SendContext};
use hfi1_wire::{Lid, Opcode, Packet, Vl};

/// The packets that a fault applies to. A field that is not given matches every packet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PacketFilter {
    /// The opcodes that match. If there are none, all do.
    pub(crate) opcodes: Vec<Opcode>,
    pub(crate) qp: Option<u32>,
    pub(crate) vl: Option<Vl>,
    pub(crate) slid: Option<Lid>,
}

impl PacketFilter {
    pub(crate) fn names_management(&self) -> bool {
        self.qp.is_some_and(|qp| qp <= 1) || self.vl == Some(Vl::MANAGEMENT)
    }

    /// Whether the fault applies to `packet`.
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

/// The send contexts that a fault applies to: the one that it names, or else all that may use a data VL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContextFilter(pub(crate) Option<SendContext>);

impl ContextFilter {
    /// Whether the fault applies to `context`.
    pub fn passes(self, regs: &RegisterFile, context: SendContext) -> bool {
        let carries_data = regs.get(SEND_CTXT_CHECK_VL, context) as u8 != u8::MAX;
        self.0.map_or(carries_data, |only| only == context)
    }
}

/// The SDMA engines that a fault applies to: the one that it names, or else all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EngineFilter(pub(crate) Option<Engine>);

impl EngineFilter {
    /// Whether the fault applies to `engine`.
    pub fn passes(self, engine: Engine) -> bool {
        self.0.is_none_or(|only| only == engine)
    }
}
