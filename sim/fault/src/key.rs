//! The keys of a fault, and the words that some of them take.

use strum::{Display, EnumMessage, IntoStaticStr, VariantArray};

/// A set of words, each with its meaning.
pub trait Words: Copy + Into<&'static str> + VariantArray + EnumMessage {
    /// All the words of the set, in order.
    fn words() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    /// The word as users write it.
    fn word(self) -> &'static str {
        self.into()
    }

    /// A one-line description of the word.
    fn meaning(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}

impl<T: Copy + Into<&'static str> + VariantArray + EnumMessage> Words for T {}

/// The part of a fault's `KEY=VALUE` before the `=`.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Key {
    /// The HFI, from 0; for packets, the one that they arrive at. Default: each HFI by itself
    Hfi,
    /// A switch in place of an HFI, by its number from 0, its name or its GUID
    Switch,
    /// Only this port of that switch. Default: all that have a cable
    Port,
    /// Begin after so long, as in 20us, 500ms or 2s
    After,
    /// Begin after the HFI, port or switch has sent or received so many data packets
    AfterPackets,
    /// Begin at a write to this register, by the driver's name
    OnWrite,
    /// Begin when the HFI is in this state
    When,
    /// Fire so many times at most. Default 1; no limit for packets, or with rate or for
    Count,
    /// End after so long. Default: never
    For,
    /// The chance of each firing, as in 0.03 or 3%. Default 1
    Rate,
    /// Only packets with this opcode: a number, a name or a glob, as in TID_RDMA_*
    Opcode,
    /// Only packets for this QP. Management packets are spared unless qp or vl names them
    Qp,
    /// Only packets on this VL
    Vl,
    /// Only packets from this LID
    Slid,
    /// How much longer it takes; for reorder, at most. Default 10ms
    By,
    /// bad, the default; or good, so that only software can notice
    Crc,
    /// The number of the bit. Default 0
    Bit,
    /// The code that goes with the bit, from 0 to 15. Default 0
    Code,
    /// How many lanes fail, from 1 to 3. Default 1
    Lanes,
    /// The cable that is put back into an HFI: copper, the default, or optical
    Insert,
    /// Only this SDMA engine. Default: all that are set up
    Engine,
    /// Only this send context, numbered as in `status`. Default: all that run, VL15's aside
    Context,
    /// read, the default, or write
    Direction,
    /// Only this interrupt source, from 0 to 767
    Source,
    /// Where the probe fails. Default revision
    Stage,
    /// Only this register
    Register,
}

impl Key {
    /// The keys that every fault takes.
    pub const COMMON: &[Self] =
        &[Self::Hfi, Self::After, Self::AfterPackets, Self::OnWrite, Self::When, Self::Count];
}

/// A state of an HFI that can trigger a fault.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    /// A sender waits for PIO credits: it has asked for the interrupt, or has too few for a packet like its last
    CreditWait,
    /// A packet waits for link credits
    LinkCreditWait,
    /// An SDMA engine has descriptors to work on
    EngineBusy,
    /// An SDMA engine's ring is seven eighths full
    RingFull,
    /// A header queue is full, or a receive context holds up the port
    ReceiverFull,
    /// The chip is frozen
    Frozen,
    /// The link is training
    Training,
    /// The port is Active
    Active,
}

/// Where a probe fails.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    /// The first register reads all ones
    #[default]
    Revision,
    /// Forced interrupts do not show. The driver checks that only on the root bus
    Interrupts,
    /// The chip reports no memory for send contexts
    SendMemory,
    /// The signature of the SerDes firmware is refused
    SerdesFirmware,
    /// The 8051's memory takes no firmware
    #[strum(serialize = "8051-memory")]
    ControllerMemory,
    /// The signature of the 8051's firmware is refused
    #[strum(serialize = "8051-firmware")]
    ControllerFirmware,
    /// The 8051 never starts
    #[strum(serialize = "8051-start")]
    ControllerStart,
    /// The 8051 refuses its first command
    #[strum(serialize = "8051-command")]
    ControllerCommand,
}

/// Whether the receiver can tell that a packet was corrupted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Crc {
    /// The packet's ICRC is wrong.
    #[default]
    Bad,
    /// The packet's ICRC matches the corrupted bytes.
    Good,
}

/// Which DMAs fail.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Direction {
    /// Reads of host memory.
    #[default]
    Read,
    /// Writes to host memory.
    Write,
}

/// What is plugged into an HFI's cage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Medium {
    /// A passive copper cable.
    #[default]
    Copper,
    /// An active optical cable, which the driver must power, tune and turn on.
    Optical,
}
