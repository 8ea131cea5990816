//! The mail that units send each other. The chip delivers it, so that no unit names another.

use hfi1_csr::{RcvContext, Sender};
use hfi1_wire::{Packet, Pbc, Rhf};

/// One piece of mail between units.
// In this layout no variant has small fields where another has a word, so mail is moved by words and not by bytes.
#[derive(Debug)]
#[repr(u8)]
pub enum Transfer {
    /// From a sender to the port: a packet to check and send.
    Launch(Sender, Packet, Release),
    /// From a sender to the port: drop all of this sender's packets.
    Withdraw(Sender),
    /// From the port to a sender: what became of its oldest packet.
    Departed(Sender, Pbc, Departure),
    /// From the port to the receive side: a packet that now takes room in the receive buffer.
    Arrived(Packet),
    /// From the receive side to the port: a packet's room in the receive buffer is free. Says where its header went.
    Consumed(Packet, Option<Posted>),
}

/// When the port reports a packet's departure to its sender.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// As the packet's first flit leaves.
    Early,
    /// After the packet's last flit has left.
    Late,
}

/// What became of a packet that a sender gave to the port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// The packet was sent, or dropped for a reason that is not the sender's fault.
    Gone,
    /// The packet failed a send check.
    Refused,
}

/// A header that reached a header queue.
#[derive(Clone, Copy, Debug)]
pub struct Posted {
    /// The queue's context.
    pub context: RcvContext,
    /// The RHF that was posted with the header.
    pub rhf: Rhf,
    /// Whether an RSM rule chose the context.
    pub steered: bool,
}
