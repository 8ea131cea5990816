//! The names under which alarms and delay lines stand in the event queue.

use hfi1_csr::{Engine, HfiId, RcvContext, SwitchId};

/// An entry of the event queue: which node to wake, and for which of its timers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(8))]
pub enum Wakeup {
    /// A timer of this HFI.
    Hfi(HfiId, Timer),
    /// A timer of this switch.
    Switch(SwitchId, SwitchTimer),
    /// A timer of the built-in manager.
    Manager(ManagerTimer),
}

/// The timers of one kind of node.
pub trait NodeTimer: Copy {
    /// What tells the nodes of that kind apart.
    type Node: Copy;

    /// The entry of the event queue for this timer of `node`.
    fn wakeup(self, node: Self::Node) -> Wakeup;
}

/// A timer of an HFI, by the unit that owns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// A timer of the PIO unit.
    Pio(PioTimer),
    /// A timer of one SDMA engine.
    Sdma(Engine, SdmaTimer),
    /// A timer of the receive unit.
    Receive(ReceiveTimer),
    /// A timer of the link unit.
    Link(LinkTimer),
    /// An injected fault begins or ends.
    Fault,
}

impl NodeTimer for Timer {
    type Node = HfiId;

    #[inline]
    fn wakeup(self, hfi: HfiId) -> Wakeup {
        Wakeup::Hfi(hfi, self)
    }
}

/// The timers of the PIO unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PioTimer {
    /// A packet written by PIO is ready to leave.
    Launch,
    /// A credit word reaches the host.
    CreditReturn,
}

/// The timers of an SDMA engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SdmaTimer {
    /// Descriptors reach the engine.
    Fetch,
    /// A packet's data reaches the engine.
    Gather,
    /// The engine has been idle for long enough to interrupt.
    Idle,
}

/// The timers of the receive unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReceiveTimer {
    /// A received packet reaches the host.
    Delivery,
    /// A context's interrupt timeout expires.
    InterruptTimeout(RcvContext),
}

/// The timers of the link unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkTimer {
    /// A packet's last flit has left.
    EgressFree,
    /// Something other than a packet comes out of the cable.
    CableSignal,
    /// A packet has come out of the cable.
    CablePacket,
    /// A packet that a fault has held back is due.
    HeldPacket,
    /// A timer of the 8051.
    Controller(ControllerTimer),
}

/// The timers of the 8051 that runs the link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControllerTimer {
    /// A firmware signature has been checked.
    Signature,
    /// The 8051 has started.
    Start,
    /// The 8051 has carried out a command.
    Command,
    /// A phase of link training is over.
    Training,
}

/// The timers of a switch. Those of a port have its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwitchTimer {
    /// Something that came in by the port has crossed the switch.
    Input(u8),
    /// The port is free to send.
    Output(u8),
    /// A phase of the port's link training is over.
    Training(u8),
    /// The switch's trap is to be sent again.
    Trap,
    /// An injected fault begins or ends.
    Fault,
}

impl NodeTimer for SwitchTimer {
    type Node = SwitchId;

    #[inline]
    fn wakeup(self, switch: SwitchId) -> Wakeup {
        Wakeup::Switch(switch, self)
    }
}

/// The timers of the built-in manager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ManagerTimer {
    /// A sweep of the switches is due, or one of them has not answered.
    Sweep,
    /// The next request to this HFI is due.
    Activation(HfiId),
}

impl NodeTimer for ManagerTimer {
    type Node = ();

    #[inline]
    fn wakeup(self, (): ()) -> Wakeup {
        Wakeup::Manager(self)
    }
}
