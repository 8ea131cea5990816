//! One fault, as a value.

use std::fmt;
use std::time::Duration;

use hfi1_csr::reg::SEND_CTXT_CHECK_VL;
use hfi1_csr::{Engine, HfiId, RegisterFile, RegisterId, SendContext, Source};

use crate::{Crc, Direction, Kind, PacketFilter, Stage, State};

/// A fault's place among those that a simulation has been given, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FaultId(pub u32);

impl fmt::Display for FaultId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a fault waits for. First the time and the packets must have passed, and then the rest must hold at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the value of the key of its name")]
pub struct Trigger {
    pub after: Duration,
    pub after_packets: u64,
    pub on_write: Option<RegisterId>,
    pub when: Option<State>,
}

/// What `NAME,KEY=VALUE,...` stands for.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "most are the value of the key of their name")]
pub struct Fault {
    pub kind: Kind,
    pub hfi: Option<HfiId>,
    pub trigger: Trigger,
    pub count: u64,
    /// The value of `for`.
    pub duration: Option<Duration>,
    pub rate: f64,
    pub packets: PacketFilter,
    pub by: Duration,
    pub crc: Crc,
    pub bit: u8,
    pub engine: Option<Engine>,
    pub context: Option<SendContext>,
    pub direction: Direction,
    pub source: Option<Source>,
    pub stage: Stage,
    pub register: Option<RegisterId>,
    /// As it was given, without blanks.
    pub(crate) text: String,
}

impl Fault {
    /// Whether it is meant for this send context. One that may use no data VL must be named.
    pub fn picks_context(&self, regs: &RegisterFile, context: SendContext) -> bool {
        let carries_data = regs.get(SEND_CTXT_CHECK_VL, context) as u8 != u8::MAX;
        self.context.map_or(carries_data, |only| only == context)
    }

    /// Whether it is meant for this engine.
    pub fn picks_engine(&self, engine: Engine) -> bool {
        self.engine.is_none_or(|only| only == engine)
    }

    /// Whether its trigger counts only from the moment when the port has come up.
    pub fn waits_for_link(&self) -> bool {
        self.kind.needs_link() && self.trigger.when.is_none() && self.trigger.on_write.is_none()
    }

    /// Whether a port may stay down because of it, before any data has been sent.
    pub fn may_keep_port_down(&self) -> bool {
        let spares_management = self.kind.is_on_wire() && !self.packets.names_management();
        let stalls_data = matches!(self.kind, Kind::WithholdCredits | Kind::PauseEngine | Kind::SlowEngine);
        self.trigger.after_packets == 0 && !spares_management && !stalls_data
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
