//! The packets that may be on their way. Each must arrive once, in its sender's order, or have a reason not to.

use std::collections::VecDeque;

use super::frame::Frame;
use super::queue::{Heads, Queue};
use super::steering::{Steering, Type};
use crate::cards::{Cards, HostAccess};

#[derive(Debug)]
struct Flight {
    frame: Frame,
    route: Option<(usize, Type)>,
    /// How far the packet's context had been read when the packet was sent.
    heads: Heads,
    /// Whether the packet met an outage, or a stop of its sender or its context.
    disturbed: bool,
}

pub(crate) struct Traffic {
    pub(super) steering: Steering,
    pub(super) queues: [Queue; 3],
    /// The packets in flight, by sender, oldest first.
    flights: Vec<VecDeque<Flight>>,
    outage: bool,
    pub(super) delivered: u64,
}

impl Traffic {
    pub(super) fn new(steering: Steering, queues: [Queue; 3], senders: usize) -> Self {
        let flights = std::iter::repeat_with(VecDeque::new).take(senders).collect();
        Self { steering, queues, flights, outage: false, delivered: 0 }
    }

    /// From now on, and no sooner, the packet may leave.
    pub(super) fn release(&mut self, sender: usize, frame: Frame) {
        let route = self.steering.route(&frame);
        let heads = route.map(|(place, _)| self.queues[place].heads()).unwrap_or_default();
        self.flights[sender].push_back(Flight { frame, route, heads, disturbed: self.outage });
    }

    /// A sender stops with `unsent` packets. The oldest may be on the wire, and the others must never arrive.
    pub(super) fn withdraw(&mut self, sender: usize, unsent: usize) {
        let flights = &mut self.flights[sender];
        flights.truncate(flights.len() - unsent.saturating_sub(1));
        if let Some(oldest) = flights.back_mut().filter(|_| unsent != 0) {
            oldest.disturbed = true;
        }
    }

    /// Excuses the packets for one context, or for all.
    pub(super) fn disturb(&mut self, place: Option<usize>) {
        for flight in self.flights.iter_mut().flatten() {
            if place.is_none() || place == flight.route.map(|route| route.0) {
                flight.disturbed = true;
                flight.heads = Heads::default();
            }
        }
    }

    pub(super) fn set_outage(&mut self, outage: bool) {
        self.outage = outage;
        self.disturb(None);
    }

    pub(super) fn expected_on_their_way(&self, place: usize) -> usize {
        self.flights.iter().flatten().filter(|flight| flight.route == Some((place, Type::Expected))).count()
    }

    /// Invariant 20 follows, for every write must be the next that a packet's delivery calls for.
    pub(super) fn judge(&mut self, log: Vec<HostAccess>) {
        let mut rest = &log[..];
        while let Some(first) = rest.first() {
            let writes = match first {
                HostAccess::Interrupt(place) => {
                    self.queues[*place].interrupted();
                    vec![first.clone()]
                }
                HostAccess::Write(address, data) if Queue::is_header_queue(*address) => {
                    self.deliver(Frame::serial_in_header(data), false)
                }
                HostAccess::Write(_, data) => self.deliver(Frame::serial_in_payload(data), true),
            };
            assert!(
                !writes.is_empty() && rest.starts_with(&writes),
                "expected {writes:x?}\nand saw {rest:x?}"
            );
            rest = &rest[writes.len()..];
        }
    }

    fn deliver(&mut self, serial: u16, with_payload: bool) -> Vec<HostAccess> {
        let is_it = |flight: &Flight| flight.frame.serial == serial;
        let sender = self.flights.iter().position(|flights| flights.iter().any(is_it));
        let sender =
            sender.unwrap_or_else(|| panic!("packet {serial} is early, repeated, overtaken or withdrawn"));
        loop {
            let flight = self.flights[sender].pop_front().unwrap();
            if is_it(&flight) {
                let (place, class) = flight.route.expect("a packet that no context takes to be dropped");
                self.delivered += 1;
                return self.queues[place].deliver(&flight.frame, class, flight.heads, with_payload);
            }
            self.excuse(&flight);
        }
    }

    /// Invariant 19.
    fn excuse(&self, flight: &Flight) {
        let dropped =
            |(place, class): (usize, Type)| self.queues[place].may_drop(&flight.frame, class, flight.heads);
        assert!(flight.disturbed || flight.route.is_none_or(dropped), "lost without a reason: {flight:x?}");
    }

    /// Nothing is on its way any more, so what has not been delivered is lost.
    pub(super) fn write_off(&mut self) {
        self.flights.iter().flatten().for_each(|flight| self.excuse(flight));
        self.flights.iter_mut().for_each(VecDeque::clear);
    }

    pub(super) fn observe(&mut self, cards: &mut Cards) {
        for place in 0..self.queues.len() {
            let on_their_way = self.expected_on_their_way(place);
            self.queues[place].observe(cards, on_their_way);
        }
    }
}
