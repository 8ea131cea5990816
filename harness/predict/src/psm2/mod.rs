//! A process that sends and receives as PSM2 does, on one CPU. Nothing is lost here, so nothing is sent again.

mod pio;
mod protocol;
mod receive;
mod send;

use std::collections::VecDeque;

use hfi1_model::lab::{Buffer, Header, Lab, ReceiveOptions, Receiver, SdmaEngine, SdmaOptions, Tid};
use hfi1_model::{HfiId, Span};

use self::pio::Ring;
pub(crate) use self::protocol::Call;
pub use self::protocol::Protocol;
use self::protocol::WINDOW_BYTES;
use crate::Error;
use crate::costs::{HostCosts, Processor};
use crate::executor::Executor;

const FLOWS: usize = 32;

/// A process's queues, with the driver's default sizes.
struct Queues {
    ring: Ring,
    engine: SdmaEngine,
    receiver: Receiver,
    /// What SDMA sends from.
    source: Buffer,
    /// A buffer for each flow. They stay registered, as in PSM2's TID cache.
    tids: Vec<Tid>,
}

impl Queues {
    fn open(lab: &mut Lab, hfi: HfiId) -> Result<Self, Error> {
        let options = ReceiveOptions::default().headers(2048).eager_buffers(32).eager_bytes(256 << 10);
        let receiver = lab.open_receiver(hfi, options.tids(FLOWS))?;
        let tids = (0..FLOWS)
            .map(|flow| lab.allocate(hfi, WINDOW_BYTES).and_then(|buffer| receiver.expect(lab, flow, buffer)))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            ring: Ring::open(lab, hfi)?,
            engine: lab.open_sdma(hfi, SdmaOptions::default().descriptors(2048))?,
            source: lab.allocate(hfi, WINDOW_BYTES)?,
            receiver,
            tids,
        })
    }
}

/// How to reach the other process.
struct Peer {
    hfi: HfiId,
    eager: Header,
    flows: [Header; FLOWS],
}

impl Peer {
    fn new(from: HfiId, to: &Queues) -> Self {
        Self {
            hfi: to.receiver.hfi(),
            eager: Header::eager(from, &to.receiver),
            flows: std::array::from_fn(|flow| Header::expected(from, &to.receiver, to.tids[flow], flow)),
        }
    }
}

/// A part of a rendezvous message that the receiver has granted.
#[derive(Clone, Copy)]
struct Window {
    is_last: bool,
}

/// One endpoint's counts and rendezvous state.
#[derive(Default)]
struct Progress {
    packets_sent: u64,
    packets_taken: usize,
    messages_sent: usize,
    messages_acknowledged: usize,
    messages_received: usize,
    messages_awaited: usize,
    ack_due: bool,
    /// For each rendezvous, the bytes that have yet to be granted.
    ungranted: VecDeque<usize>,
    windows_granted: u32,
    /// The window that each flow is receiving, or `None` if the flow is free.
    flows: [Option<Window>; FLOWS],
}

/// One end of a connection.
pub(crate) struct Endpoint<'a> {
    executor: &'a Executor,
    costs: HostCosts,
    processor: Processor,
    queues: Queues,
    peer: Peer,
    progress: Progress,
    busy: Span,
}

impl<'a> Endpoint<'a> {
    pub(crate) fn connected_pair(
        executor: &'a Executor,
        costs: HostCosts,
        processor: Processor,
    ) -> Result<[Self; 2], Error> {
        let lab = &mut *executor.lab();
        let here = lab.hfi(0)?;
        let there = lab.hfi(1)?;
        let near = Queues::open(lab, here)?;
        let far = Queues::open(lab, there)?;
        let to_far = Peer::new(here, &far);
        let to_near = Peer::new(there, &near);
        Ok([(near, to_far), (far, to_near)].map(|(queues, peer)| Self {
            executor,
            costs,
            processor,
            queues,
            peer,
            progress: Progress::default(),
            busy: Span::ZERO,
        }))
    }

    pub(crate) fn hfi(&self) -> HfiId {
        self.queues.receiver.hfi()
    }

    /// How long the endpoint's CPU has worked, as opposed to spinning.
    pub(crate) fn busy(&self) -> Span {
        self.busy
    }

    async fn work(&mut self, span: Span) {
        self.busy = self.busy + span;
        self.executor.sleep(span).await;
    }
}
