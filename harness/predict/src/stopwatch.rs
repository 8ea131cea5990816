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
    /// Until the message's last packet is in the receiver's memory too.
    #[display("the rest")]
    Rest,
    /// The receiver's software, after the last packet has arrived.
    #[display("receive")]
    Receive,
}

impl Phase {
    /// Every phase, in order.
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
    pub(crate) fn advance(&mut self, now: Time, current: Phase, next: Phase) {
        if self.phase == current {
            self.totals[current as usize] = self.totals[current as usize] + (now - self.since);
            self.phase = next;
            self.since = now;
        }
    }

    /// Notes that a data packet has been given to the HFI.
    pub(crate) fn handed_over(&mut self, now: Time, packet: Awaited) {
        if self.phase == Phase::Send {
            self.awaited = packet;
            self.advance(now, Phase::Send, Phase::ToWire);
        }
    }

    /// Advances the phase by the HFIs' counters. Call it after every event.
    pub(crate) fn observe(&mut self, lab: &Lab) {
        let now = lab.now();
        let Awaited { from, to, ordinal } = self.awaited;
        let sender = lab.backend().counters(from);
        let receiver = lab.backend().counters(to);
        if sender.pio_packets + sender.sdma_packets >= ordinal {
            self.advance(now, Phase::ToWire, Phase::ToMemory);
        }
        if receiver.rx_packets >= ordinal {
            // Any packet may be the last. Each further one shows that the wait was for the rest.
            if self.phase == Phase::Receive {
                self.phase = Phase::Rest;
            }
            self.advance(now, Phase::ToMemory, Phase::Receive);
            self.advance(now, Phase::Rest, Phase::Receive);
            self.awaited.ordinal = receiver.rx_packets + 1;
        }
    }
}
