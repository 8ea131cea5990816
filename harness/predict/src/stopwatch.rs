//! Where a ping-pong's time goes. It follows one message at a time, by its hosts' steps and its HFIs' counters.

use derive_more::Display;
use hfi1_model::lab::Lab;
use hfi1_model::{HfiId, Span, Time};

/// A part of a message's journey. Each ends where the next begins.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Phase {
    /// The sender's software, until the first data packet is stored or its descriptors are submitted.
    #[display("send")]
    Send,
    /// A rendezvous, from its request to its first grant.
    #[display("handshake")]
    Handshake,
    /// Over PCIe and through the HFI, until that packet starts to leave.
    #[display("to wire")]
    ToWire,
    /// Over the links, through the switch and by DMA, until it is in the receiver's memory.
    #[display("to memory")]
    ToMemory,
    /// Until the last packet is there too.
    #[display("the rest")]
    Rest,
    /// The receiver's software, from then on.
    #[display("receive")]
    Receive,
}

impl Phase {
    /// All, in order.
    pub const ALL: [Self; 6] =
        [Self::Send, Self::Handshake, Self::ToWire, Self::ToMemory, Self::Rest, Self::Receive];
}

/// A packet that is awaited, by its place among all that `from` sends to `to`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Awaited {
    pub(crate) from: HfiId,
    pub(crate) to: HfiId,
    pub(crate) ordinal: u64,
}

pub(crate) struct Stopwatch {
    phase: Phase,
    since: Time,
    awaited: Awaited,
    pub(crate) totals: [Span; Phase::ALL.len()],
}

impl Stopwatch {
    pub(crate) fn new(now: Time) -> Self {
        Self { phase: Phase::Send, since: now, awaited: Awaited::default(), totals: Default::default() }
    }

    /// Ends `current` and begins `next`, unless the message is in some other phase.
    pub(crate) fn pass(&mut self, now: Time, current: Phase, next: Phase) {
        if self.phase == current {
            self.totals[current as usize] = self.totals[current as usize] + (now - self.since);
            (self.phase, self.since) = (next, now);
        }
    }

    /// A data packet has been given to the HFI.
    pub(crate) fn handed_over(&mut self, now: Time, packet: Awaited) {
        if self.phase == Phase::Send {
            self.awaited = packet;
            self.pass(now, Phase::Send, Phase::ToWire);
        }
    }

    /// To be called after every event.
    pub(crate) fn observe(&mut self, lab: &Lab) {
        let (now, Awaited { from, to, ordinal }) = (lab.now(), self.awaited);
        let (sender, receiver) = (lab.backend().counters(from), lab.backend().counters(to));
        if sender.pio_packets + sender.sdma_packets >= ordinal {
            self.pass(now, Phase::ToWire, Phase::ToMemory);
        }
        if receiver.rx_packets >= ordinal {
            // Any packet may be the last. Each further one shows that the wait was for the rest.
            if self.phase == Phase::Receive {
                self.phase = Phase::Rest;
            }
            self.pass(now, Phase::ToMemory, Phase::Receive);
            self.pass(now, Phase::Rest, Phase::Receive);
            self.awaited.ordinal = receiver.rx_packets + 1;
        }
    }
}
