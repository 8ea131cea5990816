//! What the [`Conductor`](super::Conductor) knows of one guest.

use std::collections::VecDeque;

use hfi1_csr::Instance;
use hfi1_model::{HfiId, Simulation, Span, Time};
use hfi1_ring::{Access, Grant, Interrupt, Message, Picos};

use super::Attached;
use crate::Clients;
use crate::clock::WallClock;
use crate::function::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    /// The interrupts that are on their way, and when each arrives.
    interrupts: VecDeque<(Time, Interrupt)>,
}

impl Guest {
    pub(super) fn new(ring: Attached) -> Self {
        Self { ring, state: State::Running, writes: VecDeque::new(), interrupts: VecDeque::new() }
    }

    /// Takes the messages from its ring. Gives the time since which it needs the host, if it says so.
    pub(super) fn collect(&mut self) -> Option<Time> {
        let mut needs_host = None;
        let Self { ring, state, writes, .. } = self;
        ring.consumer.take(|message, data, time| match (message, time_of(time)) {
            (Message::Access(write), time) if !write.is_read => writes.push_back((time, write, data)),
            (Message::NeedsHost, time) => needs_host = Some(time),
            (question, time) => *state = State::Waiting(question, time),
        });
        needs_host
    }

    /// Notices if its QEMU has ended, and all that follows from that has happened.
    pub(super) fn check_presence(&mut self, clients: &Clients) {
        if self.hfis().all(|hfi| !clients.each[hfi].has_negotiated) && self.ring.attendant.has_left() {
            self.state = State::Gone;
            self.writes.clear();
            self.interrupts.clear();
        }
    }

    pub(super) fn has_yielded(&self) -> bool {
        matches!(self.state, State::Waiting(Message::Yield, _))
    }

    /// When it is to get its answer.
    pub(super) fn due(&self) -> Option<Time> {
        match self.state {
            State::Waiting(Message::Yield, time) => {
                Some(self.next_interrupt().map_or(time, |first| first.min(time)))
            }
            State::Waiting(_, time) => Some(time),
            State::Running | State::Gone => None,
        }
    }

    fn next_interrupt(&self) -> Option<Time> {
        self.interrupts.front().map(|&(time, _)| time)
    }

    /// Takes the interrupts that its HFIs have just raised.
    pub(super) fn expect_interrupts(&mut self, clients: &mut Clients, arrival: Time) {
        for hfi in self.hfis() {
            for vector in clients.each[hfi].interrupts.for_ring.drain(..) {
                self.interrupts
                    .push_back((arrival, Interrupt { hfi: hfi.index() as u8, vector: vector.index() as u8 }));
            }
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

    /// Makes the read that it waits for, if any, and gives the value.
    pub(super) fn read(&self, simulation: &mut Simulation<Clients>, clock: &mut WallClock) -> u64 {
        match self.state {
            State::Waiting(Message::Access(read), _) => self.access(simulation, clock, read, 0),
            State::Waiting(Message::Yield | Message::CatchUp | Message::NeedsHost, _)
            | State::Running
            | State::Gone => 0,
        }
    }

    /// Answers its message with `value`, and lets it run until `horizon` or its next interrupt.
    pub(super) fn resume(&mut self, value: u64, now: Time, horizon: Time, lead: Span) {
        let room = if self.has_yielded() { Grant::MAX_INTERRUPTS } else { 0 };
        let arrived = self.interrupts.iter().take(room).take_while(|&&(time, _)| time <= now).count();
        let interrupts = self.interrupts.drain(..arrived).map(|(_, interrupt)| interrupt).collect();
        let [start, horizon] =
            [now, self.next_interrupt().map_or(horizon, |next| next.min(horizon))].map(picos_of);
        self.answer(value, &Grant { start, horizon, lead: lead.as_picos(), serves_host: false, interrupts });
    }

    /// Has its QEMU exchange data with the host, and then yield again.
    pub(super) fn serve_host(&mut self, now: Time) {
        self.answer(0, &Grant { start: picos_of(now), serves_host: true, ..Grant::default() });
    }

    fn answer(&mut self, value: u64, grant: &Grant) {
        tracing::trace!(hfis = ?self.ring.hfis, "{:?}: {grant:?}", self.state);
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
}

fn time_of(picos: Picos) -> Time {
    Time::ZERO + Span::picos(picos)
}

fn picos_of(time: Time) -> Picos {
    time.elapsed().as_picos()
}
