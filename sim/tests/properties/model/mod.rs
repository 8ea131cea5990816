//! The reference model. It plays the software on both hosts, and judges all that the HFIs do.
//!
//! It knows no delay. Where an outcome is a race with software, it accepts those that some timing allows.

mod frame;
mod pio;
mod queue;
mod sdma;
mod steering;
mod traffic;

use std::cell::RefCell;
use std::collections::BTreeSet;

use hfi1_csr::reg::*;
use hfi1_model::{HfiId, Instance};

use self::frame::Frame;
use self::queue::Queue;
use self::steering::Steering;
use self::traffic::Traffic;
use crate::cards::{Cards, HostAccess, RECEIVER, SENDER};
use crate::plan::{Burst, Kind, Rng, Shape};

thread_local! {
    /// The corners that the cases of the running test have reached.
    pub(crate) static REACHED: RefCell<BTreeSet<&'static str>> = RefCell::default();
}

fn reached(corner: &'static str) {
    REACHED.with_borrow_mut(|corners| corners.insert(corner));
}

pub(crate) fn reached_if(condition: bool, corner: &'static str) {
    if condition {
        reached(corner);
    }
}

/// Why a sender does not run. Each leaves less of it than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stop {
    Freeze,
    Requested,
    Reset,
}

/// A send context or an engine. Software goes on using one that has stopped, and nothing may come of that.
trait Sender {
    fn vl(&self) -> u8;
    /// The length of the sender's longest packet, in dwords.
    fn longest_payload(&self) -> usize {
        usize::MAX
    }
    fn restart(&mut self, cards: &mut Cards, traffic: &mut Traffic);
    fn request_stop(&mut self, cards: &mut Cards, traffic: &mut Traffic);
    /// Tells the sender that it is about to lose its packets.
    fn stops(&mut self, cards: &mut Cards, traffic: &mut Traffic, stop: Stop);
    fn is_stopped(&self) -> bool;
    /// Submits a packet, and gives whether there was room. A faulty packet halts the sender when its turn comes.
    fn submit(&mut self, cards: &mut Cards, frame: &Frame, faulty: bool, rng: &mut Rng) -> bool;
    fn store(&mut self, _: &mut Cards, _: &mut Traffic, _count: usize, _: &mut Rng) {}
    fn force_credits(&mut self, _: &mut Cards) {}
    /// Judges a write or an interrupt, if it is this sender's.
    fn claims(&mut self, cards: &mut Cards, seen: &HostAccess) -> bool;
    fn observe(&mut self, cards: &mut Cards, traffic: &mut Traffic);
    fn check_at_rest(&self, cards: &mut Cards);
}

pub(crate) struct Model {
    shape: Shape,
    senders: Vec<Box<dyn Sender>>,
    traffic: Traffic,
    rng: Rng,
    serial: u16,
    /// The counters from before the model began.
    baseline: [u64; 3],
}

impl Model {
    pub(crate) fn new(shape: &Shape, cards: &mut Cards) -> Self {
        let mut senders: Vec<Box<dyn Sender>> = Vec::new();
        for &context in &shape.contexts {
            senders.push(Box::new(pio::Context::new(context, senders.len())));
        }
        for (nth, &engine) in shape.engines.iter().enumerate() {
            senders.push(Box::new(sdma::Engine::new(engine, nth, senders.len())));
        }
        let mut rng = Rng(shape.seed);
        let queues = std::array::from_fn(|place| Queue::new(shape.queues[place], place));
        let traffic = Traffic::new(Steering::new(&mut rng), queues, senders.len());
        Self { shape: shape.clone(), senders, traffic, rng, serial: 0, baseline: totals(cards) }
    }

    pub(crate) fn begin_outage(&mut self) {
        self.traffic.set_outage(true);
    }

    /// Sets up whatever is not running. Both ports are Active.
    pub(crate) fn resume(&mut self, cards: &mut Cards) {
        (0..8).for_each(|vl| cards.set(SENDER, SEND_CM_CREDIT_VL, vl, self.shape.link_credits << 16));
        self.traffic.steering.program(cards);
        self.traffic.queues.iter_mut().filter(|queue| !queue.is_open()).for_each(|queue| queue.reopen(cards));
        for sender in self.senders.iter_mut().filter(|sender| sender.is_stopped()) {
            sender.restart(cards, &mut self.traffic);
        }
        self.traffic.set_outage(false);
    }

    pub(crate) fn all_senders_stop(&mut self, cards: &mut Cards, stop: Stop) {
        self.senders.iter_mut().for_each(|sender| sender.stops(cards, &mut self.traffic, stop));
    }

    /// What was delivered up to the reset is judged first.
    pub(crate) fn receiver_was_reset(&mut self, cards: &mut Cards) {
        self.traffic.judge(cards.take_log(RECEIVER));
        self.traffic.queues.iter_mut().for_each(Queue::close);
    }

    fn place(&self, sender: usize) -> usize {
        sender % self.senders.len()
    }

    pub(crate) fn stop_sender(&mut self, cards: &mut Cards, sender: usize) {
        let place = self.place(sender);
        self.senders[place].request_stop(cards, &mut self.traffic);
    }

    pub(crate) fn restart_sender(&mut self, cards: &mut Cards, sender: usize) {
        let place = self.place(sender);
        self.senders[place].restart(cards, &mut self.traffic);
    }

    pub(crate) fn store(&mut self, cards: &mut Cards, sender: usize, count: usize) {
        let place = self.place(sender);
        self.senders[place].store(cards, &mut self.traffic, count, &mut self.rng);
    }

    pub(crate) fn force_credits(&mut self, cards: &mut Cards, sender: usize) {
        let place = self.place(sender);
        self.senders[place].force_credits(cards);
    }

    pub(crate) fn reopen(&mut self, cards: &mut Cards, queue: usize) {
        self.traffic.disturb(Some(queue));
        self.traffic.queues[queue].reopen(cards);
    }

    pub(crate) fn consume(&mut self, cards: &mut Cards, queue: usize, entries: usize) -> bool {
        self.traffic.queues[queue].consume(cards, entries)
    }

    /// Gives a flow a new start, as software does between transfers.
    pub(crate) fn prepare(&mut self, cards: &mut Cards, burst: &Burst) {
        if let Kind::Expected { context: place @ ..3, .. } = burst.kind
            && self.traffic.expected_on_their_way(place) == 0
        {
            self.traffic.queues[place].resynchronise(cards);
        }
    }

    /// Submits one packet of `burst`, if there is room.
    pub(crate) fn submit(&mut self, cards: &mut Cards, burst: &Burst, faulty: bool) -> bool {
        let place = self.place(burst.sender);
        let mut unused = 0;
        let (kind, sequence) = match burst.kind {
            // A switch may drop multicast.
            Kind::Verbs { opcode, qp, .. } if !self.shape.cable => {
                (Kind::Verbs { opcode, qp, multicast: false }, &mut unused)
            }
            Kind::Expected { context: place @ ..3, anomaly: None, .. } => {
                (burst.kind, &mut self.traffic.queues[place].next_to_send)
            }
            Kind::Expected { context: place @ ..3, .. } => {
                unused = self.traffic.queues[place].next_to_send;
                (burst.kind, &mut unused)
            }
            kind => (kind, &mut unused),
        };
        let sender = &mut self.senders[place];
        let frame = Frame::new(
            kind,
            self.serial,
            sender.vl(),
            burst.payload_dwords.min(sender.longest_payload()),
            *sequence,
        );
        let accepted = sender.submit(cards, &frame, faulty, &mut self.rng);
        if accepted {
            self.serial += 1;
            *sequence = (*sequence + 1) % 2048;
        }
        accepted
    }

    /// Judges all that has happened since the last call.
    pub(crate) fn observe(&mut self, cards: &mut Cards) {
        for seen in cards.take_log(SENDER) {
            assert!(
                self.senders.iter_mut().any(|sender| sender.claims(cards, &seen)),
                "invariant 20: {seen:x?}"
            );
        }
        self.senders.iter_mut().for_each(|sender| sender.observe(cards, &mut self.traffic));
        self.traffic.judge(cards.take_log(RECEIVER));
        self.traffic.observe(cards);
    }

    pub(crate) fn check_at_rest(&mut self, cards: &mut Cards) {
        assert_eq!(cards.simulation.next_due(), None);
        self.senders.iter().for_each(|sender| sender.check_at_rest(cards));
        self.traffic.queues.iter().for_each(Queue::check_at_rest);
    }

    /// Invariant 18, once every queue has been emptied. Gives the number of packets that were delivered.
    pub(crate) fn close_accounts(&mut self, cards: &mut Cards) -> u64 {
        self.traffic.write_off();
        let now = totals(cards);
        let [sent, delivered, dropped] = std::array::from_fn(|nth| now[nth] - self.baseline[nth]);
        assert_eq!((delivered, sent), (self.traffic.delivered, delivered + dropped), "invariant 18");
        delivered
    }
}

/// The packets that were sent, those that were delivered, and those that were dropped after they had left.
fn totals(cards: &Cards) -> [u64; 3] {
    let [from, to] = [SENDER, RECEIVER].map(|card| cards.simulation.counters(HfiId::wrapping(card)));
    let in_switch = cards.simulation.switch_counters().map_or(0, |switch| switch.dropped);
    [
        from.pio_packets + from.sdma_packets + from.mad_packets,
        to.rx_packets + to.mad_packets,
        to.rx_dropped + to.mad_dropped + in_switch,
    ]
}
