//! The states of a link and of the port at its end.

use derive_more::Display;

/// The state of a link's physical layer, with the 8051's codes.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq)]
pub enum PhysicalState {
    /// Looking for a neighbour.
    Polling = 0x20,
    /// Switched off.
    Disabled = 0x30,
    /// Waiting for the host to accept the neighbour's capabilities.
    VerifyCap = 0x46,
    /// Trained.
    LinkUp = 0x50,
    /// Waiting for the host to start it.
    #[default]
    Offline = 0x90,
}

/// The state of a port, with the chip's codes.
#[derive(Clone, Copy, Debug, Default, Display, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogicalState {
    /// No link.
    #[default]
    Down = 1,
    /// Only management packets pass.
    Init = 2,
    /// Data is received, but not sent.
    Armed = 3,
    /// Everything passes.
    Active = 4,
}

/// Whether a port is Active, and if not, why.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
#[non_exhaustive]
pub enum PortStatus {
    /// No driver has set the chip up.
    #[display("Down: no driver has started the link; load hfi1 in the guest, and read its log if that fails")]
    NoDriver,
    /// The driver has taken the link down.
    #[display("Down: the driver has taken the link offline")]
    Offline,
    /// The port was switched off.
    #[display("Down: the port is disabled; `opaportconfig enable` starts it")]
    Disabled,
    /// The link is coming up.
    #[display("Down: the link is training")]
    Training,
    /// Nothing answers.
    #[display("Down: nothing answers at the other end of the cable; start the HFI there and load its driver")]
    NoNeighbour,
    /// The driver has made the port its own neighbour.
    #[display("not Active: it is in loopback, out of the fabric's reach; run a manager in the guest")]
    Looped,
    /// The link is up, and the fabric has no manager of its own.
    #[display(
        "not Active: there is no subnet manager; run opa-fm in a guest, or use the built-in one on a switch"
    )]
    NoManager,
    /// The link is up, and the built-in manager is at work.
    #[display("not Active yet: the built-in manager waits for the driver; --trace mad shows its steps")]
    BeingActivated,
    /// Everything passes.
    #[display("Active")]
    Active,
}
