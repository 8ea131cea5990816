//! What the [`Conductor`](super::Conductor) knows of one guest.

use std::collections::VecDeque;

use hfi1_csr::Instance;
use hfi1_model::{HfiId, Simulation, Span, Time};
use hfi1_ring::{Access, Grant, Interrupt, Message, Picos};

use super::Attached;
use crate::Clients;
use crate::clock::WallClock;
use crate::function::Function;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Its QEMU is starting, or has the leave to run.
    Running,
    /// It waits for the answer to this message.
    Waiting(Message, Time),
    Gone,
}

pub(super) struct Guest {
    pub(super) ring: Attached,
    pub(super) state: State,
    /// The posted writes that the model has not reached, with their data.
    writes: VecDeque<(Time, Access, u64)>,
}

impl Guest {
    pub(super) fn new(ring: Attached) -> Self {
        Self { ring, state: State::Running, writes: VecDeque::new() }
    }

    /// Takes the messages from its ring.
    pub(super) fn collect(&mut self) {
        let Self { ring, state, writes } = self;
        ring.consumer.take(|message, data, time| match (message, time_of(time)) {
            (Message::Access(write), time) if !write.is_read => writes.push_back((time, write, data)),
            (question, time) => *state = State::Waiting(question, time),
        });
    }

    /// Notices if its QEMU has ended, and all that follows from that has happened.
    pub(super) fn check_presence(&mut self, clients: &Clients) {
        if self.hfis().all(|hfi| !clients.each[hfi].has_negotiated) && self.ring.attendant.has_left() {
            self.state = State::Gone;
            self.writes.clear();
        }
    }

    pub(super) fn has_yielded(&self) -> bool {
        matches!(self.state, State::Waiting(Message::Yield, _))
    }

    /// When it is to get its answer.
    pub(super) fn due(&self, simulation: &Simulation<Clients>) -> Option<Time> {
        match self.state {
            State::Waiting(Message::Yield, time) if self.has_interrupts(simulation.host()) => {
                Some(time.min(simulation.now()))
            }
            State::Waiting(_, time) => Some(time),
            State::Running | State::Gone => None,
        }
    }

    pub(super) fn next_write(&self) -> Option<Time> {
        self.writes.front().map(|&(time, ..)| time)
    }

    /// Applies the oldest write. The model must have reached its time.
    pub(super) fn write(&mut self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) {
        if let Some((_, write, data)) = self.writes.pop_front() {
            self.access(simulation, clock, write, data);
        }
    }

    /// Answers its message at the model's time, and lets it run until `horizon`.
    pub(super) fn resume(
        &mut self,
        simulation: &mut Simulation<Clients>,
        clock: &mut WallClock,
        horizon: impl FnOnce(&Simulation<Clients>) -> Time,
        lead: Span,
    ) {
        let (mut value, mut interrupts) = (0, Vec::new());
        match self.state {
            State::Waiting(Message::Access(read), _) => value = self.access(simulation, clock, read, 0),
            State::Waiting(Message::Yield, _) => interrupts = self.take_interrupts(simulation.host_mut()),
            State::Waiting(Message::CatchUp, _) | State::Running | State::Gone => {}
        }
        // A guest that is to get further interrupts must yield for them.
        let horizon = if self.has_interrupts(simulation.host()) { Time::ZERO } else { horizon(simulation) };
        let [start, horizon] = [simulation.now(), horizon].map(picos_of);
        self.answer(value, &Grant { start, horizon, lead: lead.as_picos(), serves_host: false, interrupts });
    }

    /// Has its QEMU exchange data with the host, and then yield again.
    pub(super) fn serve_host(&mut self, now: Time) {
        self.answer(0, &Grant { start: picos_of(now), serves_host: true, ..Grant::default() });
    }

    fn answer(&mut self, value: u64, grant: &Grant) {
        self.ring.consumer.answer(value, grant);
        self.state = State::Running;
    }

    fn access(
        &self,
        simulation: &mut Simulation<Clients>,
        clock: &mut WallClock,
        access: Access,
        data: u64,
    ) -> u64 {
        let mut data = data.to_le_bytes();
        if self.ring.hfis.contains(&access.hfi.into()) {
            let hfi = HfiId::wrapping(access.hfi.into());
            Function { simulation, clock, hfi, is_on_ring: true }
                .serve_from_ring(access, &mut data[..access.bytes.into()]);
        }
        u64::from_le_bytes(data)
    }

    fn hfis(&self) -> impl Iterator<Item = HfiId> + use<> {
        self.ring.hfis.clone().map(HfiId::wrapping)
    }

    fn has_interrupts(&self, clients: &Clients) -> bool {
        self.hfis().any(|hfi| !clients.each[hfi].interrupts.for_ring.is_empty())
    }

    fn take_interrupts(&self, clients: &mut Clients) -> Vec<Interrupt> {
        let mut interrupts = Vec::new();
        for hfi in self.hfis() {
            let raised = &mut clients.each[hfi].interrupts.for_ring;
            let vectors = raised.drain(..raised.len().min(Grant::MAX_INTERRUPTS - interrupts.len()));
            interrupts.extend(
                vectors.map(|vector| Interrupt { hfi: hfi.index() as u8, vector: vector.index() as u8 }),
            );
        }
        interrupts
    }
}

fn time_of(picos: Picos) -> Time {
    Time::ZERO + Span::picos(picos)
}

fn picos_of(time: Time) -> Picos {
    time.elapsed().as_picos()
}
