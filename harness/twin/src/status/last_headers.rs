//! The start of the last packet that passed each context and engine.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hfi1_csr::{Each, HfiId, RcvContext, Sender, Sparse};
use hfi1_model::{Event, EventKind, EventSet, Host, Node, Simulation, Sink, Time};
use hfi1_wire::{Headers, Packet, Pbc};

/// A 16B header, a GRH, a BTH and the longest extension.
const KEPT_BYTES: usize = 104;

#[derive(Clone, Copy)]
struct Start {
    time: Time,
    pbc: Pbc,
    bytes: [u8; KEPT_BYTES],
    length: usize,
}

impl Start {
    fn of(time: Time, packet: &Packet) -> Self {
        let (mut bytes, length) = ([0; KEPT_BYTES], packet.contents().len().min(KEPT_BYTES));
        bytes[..length].copy_from_slice(&packet.contents()[..length]);
        Self { time, pbc: packet.pbc(), bytes, length }
    }

    fn describe(&self) -> String {
        let Some(headers) = Headers::parse(&self.bytes[..self.length], self.pbc.bypass(), self.pbc.sc4())
        else {
            return format!("at {}: {} bytes", self.time, self.pbc.wire_bytes());
        };
        format!("at {}: {}", self.time, hfi1_trace::header_text(&headers)).trim_end().to_owned()
    }
}

#[derive(Default)]
struct OfOneHfi {
    sent: Each<Sender, Option<Start>>,
    received: Each<RcvContext, Option<Start>>,
}

/// A sink for the packets that are sent and received. Its clones share what it has seen.
#[derive(Clone, Default)]
pub struct LastHeaders(Arc<Mutex<Sparse<HfiId, Option<OfOneHfi>>>>);

impl LastHeaders {
    /// Starts to watch `simulation`.
    pub fn attach(simulation: &mut Simulation<impl Host>) -> Self {
        let headers = Self::default();
        simulation
            .add_sink(EventSet::of(&[EventKind::PacketSent, EventKind::PacketReceived]), headers.clone());
        headers
    }

    fn lock(&self) -> MutexGuard<'_, Sparse<HfiId, Option<OfOneHfi>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn sent(&self, hfi: HfiId, sender: Sender) -> Option<String> {
        self.lock()[hfi].as_ref()?.sent[sender].as_ref().map(Start::describe)
    }

    pub(crate) fn received(&self, hfi: HfiId, context: RcvContext) -> Option<String> {
        self.lock()[hfi].as_ref()?.received[context].as_ref().map(Start::describe)
    }
}

impl Sink for LastHeaders {
    fn record(&mut self, time: Time, node: Node, event: &Event) {
        let Node::Hfi(hfi) = node else { return };
        match event {
            Event::PacketSent(sent) => {
                self.lock()[hfi].get_or_insert_default().sent[sent.sender] =
                    Some(Start::of(time, sent.packet));
            }
            Event::PacketReceived(received) => {
                if let Some((context, _)) = received.fate.delivery() {
                    self.lock()[hfi].get_or_insert_default().received[context] =
                        Some(Start::of(time, received.packet));
                }
            }
            _ => {}
        }
    }
}
