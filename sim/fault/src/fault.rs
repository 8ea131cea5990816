//! One fault, as a value.

use std::fmt;
use std::time::Duration;

use hfi1_csr::{Engine, HfiId, RegisterFile, RegisterId, SendContext, Source};

use crate::{Effect, Kind, State};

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

/// How often and for how long a fault fires.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Repeat {
    /// The most times that the fault fires.
    pub count: u64,
    /// How long the fault stays active once it is triggered: the value of `for`.
    pub duration: Option<Duration>,
    /// The probability of each firing.
    pub rate: f64,
}

impl Default for Repeat {
    fn default() -> Self {
        Self { count: 1, duration: None, rate: 1.0 }
    }
}

/// A fault, parsed from `NAME,KEY=VALUE,...`.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    /// The HFI that gets the fault. Without one, and without a switch, each HFI gets a copy.
    pub hfi: Option<HfiId>,
    /// The switch that gets the fault instead: its number, its name or its GUID.
    pub switch: Option<String>,
    /// The one port of that switch which the fault is for.
    pub port: Option<u8>,
    /// When the fault becomes active.
    pub trigger: Trigger,
    /// How often and for how long the fault fires.
    pub repeat: Repeat,
    /// What the fault does.
    pub effect: Effect,
    /// The fault's text as it was given, without blanks.
    pub(crate) text: String,
}

impl Fault {
    /// The kind of the fault's effect.
    pub fn kind(&self) -> Kind {
        self.effect.kind()
    }

    /// Whether the fault acts on send contexts, and on this one.
    pub fn picks_context(&self, regs: &RegisterFile, context: SendContext) -> bool {
        matches!(self.effect, Effect::WithholdCredits { contexts } | Effect::ContextError { contexts, .. }
            if contexts.passes(regs, context))
    }

    /// Whether the fault acts on SDMA engines, and on this one.
    pub fn picks_engine(&self, engine: Engine) -> bool {
        matches!(self.effect,
            Effect::PauseEngine { engines } | Effect::SlowEngine { engines, .. } | Effect::EngineError { engines, .. }
            if engines.passes(engine))
    }

    /// Whether the fault loses interrupts, and those of this source.
    pub fn picks_source(&self, wanted: Source) -> bool {
        matches!(self.effect, Effect::LoseInterrupt { source } if source.is_none_or(|only| only == wanted))
    }

    /// Whether the fault makes registers read all ones, and this one among them.
    pub fn picks_register(&self, wanted: RegisterId) -> bool {
        matches!(self.effect, Effect::AllOnes { register } if register.is_none_or(|only| only == wanted))
    }

    /// Whether the fault's trigger counts only from the moment when the port has come up.
    pub fn waits_for_link(&self) -> bool {
        self.kind().needs_link() && self.trigger.when.is_none() && self.trigger.on_write.is_none()
    }

    /// Whether the fault can keep a port down, before any data has been sent.
    pub fn may_keep_port_down(&self) -> bool {
        let spares_management = self.effect.packets().is_some_and(|packets| !packets.names_management());
        let stalls_data = matches!(self.kind(), Kind::WithholdCredits | Kind::PauseEngine | Kind::SlowEngine);
        self.trigger.after_packets == 0 && !spares_management && !stalls_data
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
