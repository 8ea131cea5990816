//! What units hand to each other. The chip carries it, so that no unit names another.

use hfi1_csr::{RcvContext, Sender};
use hfi1_wire::{Packet, Pbc, Rhf};

/// One piece of mail between units.
#[derive(Debug)]
pub enum Transfer {
    /// From a sender to the port: a packet to check and send.
    Launch(Sender, Packet, Release),
    /// From a sender to the port: forget all my packets.
    Withdraw(Sender),
    /// From the port to a sender: what became of its oldest packet.
    Departed(Sender, Pbc, Departure),
    /// From the port to the receive side: a packet that now takes room in the receive buffer.
    Arrived(Packet),
    /// From the receive side to the port: that room is free again. Says where the header went, if anywhere.
    Consumed(Packet, Option<Posted>),
}

/// When a sender wants to hear of a packet's departure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// As its first flit leaves.
    Early,
    /// After its last flit has left.
    Late,
}

/// The end of a packet's stay in a sender's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// It was sent, or dropped for a reason that is not the sender's fault.
    Gone,
    /// It failed a send check.
    Refused,
}

/// A header that reached a header queue.
#[derive(Clone, Copy, Debug)]
pub struct Posted {
    /// The queue's context.
    pub context: RcvContext,
    /// The flags that went with it.
    pub rhf: Rhf,
    /// Whether an RSM rule chose the context.
    pub steered: bool,
}
