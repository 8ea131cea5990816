//! The states and reasons that events carry.

use derive_more::Display;
use hfi1_csr::flags::SendChecks;
use hfi1_csr::{RcvContext, Sender};
use hfi1_wire::{Lid, LogicalState, Vl};

/// Which way a DMA goes.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum DmaDirection {
    /// A read of host memory.
    #[display("read")]
    Read,
    /// A write to host memory.
    #[display("write")]
    Write,
}

/// Why a DMA failed.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[non_exhaustive]
pub enum DmaFailure {
    /// The host has no memory at the address, or does not allow that direction.
    #[display("not mapped for that")]
    Unmapped,
    /// The PCI command register forbids any DMA.
    #[display("bus mastering is off")]
    NoBusMaster,
    /// An injected fault made the DMA fail.
    #[display("a fault made it fail")]
    Injected,
}

/// A receive queue that has no room.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum FullQueue {
    /// The header queue.
    #[display("header queue")]
    Headers,
    /// The ring of eager buffers.
    #[display("eager ring")]
    Eager,
}

/// Why a packet that has passed its checks cannot leave.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wait {
    /// There is no link.
    #[display("the link is down")]
    LinkDown,
    /// The chip is frozen, or `SEND_CTRL` does not enable sending.
    #[display("the send side is off")]
    SendDisabled,
    /// The neighbour's buffer, or the VL's share of it, is too full.
    #[display("the VL lacks link credits")]
    LinkCredits,
    /// Neither priority list gives the VL a turn.
    #[display("the VL has no weight in the arbiter")]
    Arbiter,
}

/// A state of the driver's machine for an SDMA engine, with the driver's name.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq)]
pub enum EngineState {
    /// The engine has not been started.
    #[default]
    #[display("s00_HwDown")]
    HwDown,
    /// The engine is halted in order to start.
    #[display("s10_HwStartUpHaltWait")]
    HwStartUpHaltWait,
    /// The engine is cleaned up in order to start.
    #[display("s15_HwStartUpCleanWait")]
    HwStartUpCleanWait,
    /// The engine is ready.
    #[display("s20_Idle")]
    Idle,
    /// The engine is cleaned up after a halt.
    #[display("s40_HwCleanUpWait")]
    HwCleanUpWait,
    /// The engine is halted in order to go idle.
    #[display("s60_IdleHaltWait")]
    IdleHaltWait,
    /// The engine sends.
    #[display("s99_Running")]
    Running,
    /// One of the five states that clear the control register, which the chip cannot tell apart.
    #[display("?")]
    Unknown,
}

/// Why a packet went no further.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[non_exhaustive]
pub enum DropReason {
    /// The packet failed these send checks.
    #[display("{_0} refused it: {_1}")]
    SendCheck(Sender, SendChecks),
    /// The packet's VL does not exist or is barred in `SEND_CTRL`.
    #[display("{_0} is not supported")]
    UnsupportedVl(Vl),
    /// The packet's sender was disabled, halted or frozen before it left.
    #[display("{_0} stopped before it left")]
    SenderStopped(Sender),
    /// The port's state does not let the packet pass.
    #[display("the port is {_0}")]
    PortState(LogicalState),
    /// The packet is addressed to another port.
    #[display("LID {_0} is not this port's")]
    WrongLid(Lid),
    /// The packet comes from a LID that no port can have.
    #[display("no port can send from LID {_0}")]
    BadSlid(Lid),
    /// The packet is longer than the port's MTU cap allows.
    #[display("it is too long for the port's MTU cap of {_0}")]
    AboveMtuCap(u16),
    /// The switch has no port for the packet's LID.
    #[display("no port is ready for LID {_0}")]
    NoRoute(Lid),
    /// The packet's sender used more credits than the buffer has.
    #[display("the receive buffer is full")]
    BufferOverflow,
    /// `RCV_CTRL` does not admit the packet, or the chip is frozen.
    #[display("the receive side is off")]
    ReceiveDisabled,
    /// The packet ends inside its headers, or has no transport.
    #[display("its headers are incomplete")]
    TooShort,
    /// The port is not a member of the packet's partition.
    #[display("P_Key {_0:#06x} is not in the port's table")]
    PartitionKey(u16),
    /// A table steers the packet to a context that the chip does not have.
    #[display("there is no context {_0}")]
    NoSuchContext(u8),
    /// The packet's context is disabled.
    #[display("context {_0} is disabled")]
    ContextDisabled(RcvContext),
    /// The packet's context belongs to another job.
    #[display("context {_0} does not accept job key {_1:#x}")]
    JobKey(RcvContext, u16),
    /// The packet's context has no room and does not hold packets.
    #[display("the {_1} of context {_0} is full")]
    Full(RcvContext, FullQueue),
    /// The packet's flow has moved on to another generation.
    #[display("its flow in context {_0} is of another generation")]
    StaleGeneration(RcvContext),
    /// The packet is longer than the MTU of its VL at a switch's port.
    #[display("it is too long for the MTU of {_0}")]
    TooLong(Vl),
    /// The packet has been first in a switch's queue for longer than the manager allows.
    #[display("its head-of-queue lifetime on {_0} ran out")]
    Lifetime(Vl),
    /// The directed route of the packet leads nowhere.
    #[display("its directed route is broken")]
    BrokenRoute,
    /// An injected fault dropped the packet.
    #[display("a fault took it")]
    Fault,
}

/// Something that a card does and the twin does not.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gap {
    /// An offset that is not in the register table.
    #[display("register at {_0:#x}")]
    Register(u64),
    /// A command to the 8051.
    #[display("8051 command {_0:#x}")]
    Command8051(u8),
    /// A physical state, such as a test mode.
    #[display("physical state {_0:#x}")]
    PhysicalState(u8),
    /// A command to the EPROM, such as a write.
    #[display("EPROM command {_0:#x}")]
    EpromCommand(u8),
    /// An RSM rule that depends on another.
    #[display("chaining of RSM rules")]
    RsmChain,
    /// A management datagram that the switch has no agent for.
    #[display("management class {class:#x}, method {method:#x}, attribute {attribute:#x} at the switch")]
    Management {
        /// The datagram's class.
        class: u8,
        /// The datagram's method.
        method: u8,
        /// The datagram's attribute.
        attribute: u16,
    },
}
