//! One send context, as counts of blocks that never wrap.

use std::collections::VecDeque;

use hfi1_csr::reg::*;

use super::frame::Frame;
use super::traffic::Traffic;
use super::{Sender, Stop, reached, reached_if};
use crate::cards::{Cards, HostAccess, SENDER};
use crate::plan::{ContextShape, Rng};

const NUMBERS: [usize; 4] = [159, 0, 5, 90];
const RETURN_CREDITS: usize = 1 << 25;
/// The one thing that the context's checks forbid.
const STATIC_RATE: usize = 1 << 32;
const HALTED_BY_ERROR: usize = 1 << 11 | 1 << 14;

struct Store {
    serial: u16,
    offset: usize,
    data: Vec<u8>,
}

struct Unwritten {
    frame: Frame,
    end: usize,
    stores: usize,
    faulty: bool,
}

#[derive(Default)]
struct State {
    stop: Option<Stop>,
    reserved: usize,
    stores: Vec<Store>,
    unwritten: VecDeque<Unwritten>,
    /// Where each packet ends that may leave and has not been freed.
    unfreed: VecDeque<usize>,
    /// A packet that the checks refuse follows those.
    doomed: bool,
    freed: usize,
    reported: usize,
    /// What the credit word says.
    known: usize,
    halt_reported: bool,
}

pub(super) struct Context {
    shape: ContextShape,
    /// The context's index among the senders, where contexts come first.
    place: usize,
    state: State,
}

/// The first count from `since` on that an 11-bit counter can stand for.
fn unwrapped(counter: usize, since: usize) -> usize {
    since + counter.wrapping_sub(since) % 2048
}

impl Context {
    pub(super) fn new(shape: ContextShape, place: usize) -> Self {
        Self { shape, place, state: State { stop: Some(Stop::Reset), ..State::default() } }
    }

    fn number(&self) -> usize {
        NUMBERS[self.place]
    }
}

impl Sender for Context {
    fn vl(&self) -> u8 {
        self.shape.vl
    }

    fn longest_payload(&self) -> usize {
        16 * (self.shape.depth - 1)
    }

    fn restart(&mut self, cards: &mut Cards, traffic: &mut Traffic) {
        self.request_stop(cards, traffic);
        let shape = self.shape;
        let number = self.number();
        let layout = shape.depth << 48 | (1024 * self.place) << 32;
        cards.set(SENDER, SEND_CTXT_CREDIT_RETURN_ADDR, number, 64 * self.place);
        cards.set(
            SENDER,
            SEND_CTXT_CREDIT_CTRL,
            number,
            usize::from(shape.early_return) << 16 | shape.threshold,
        );
        cards.set(SENDER, SEND_CTXT_CHECK_ENABLE, number, 1 << 20 | 1);
        cards.set(SENDER, SEND_CTXT_ERR_CLEAR, number, usize::MAX);
        cards.set(SENDER, SEND_PIO_INIT_CTXT, 0, number << 8 | 2);
        cards.set(SENDER, SEND_CTXT_CTRL, number, layout | 1);
        self.state = State::default();
    }

    fn request_stop(&mut self, cards: &mut Cards, traffic: &mut Traffic) {
        self.stops(cards, traffic, Stop::Requested);
        cards.set(SENDER, SEND_CTXT_CTRL, self.number(), 0);
    }

    fn stops(&mut self, _: &mut Cards, traffic: &mut Traffic, stop: Stop) {
        reached_if(self.state.unfreed.len() > 1, "a context stopped with packets queued");
        traffic.withdraw(self.place, self.state.unfreed.drain(..).count());
        self.state.stop = self.state.stop.max(Some(stop));
    }

    fn is_stopped(&self) -> bool {
        self.state.stop.is_some()
    }

    /// Cuts the packet into stores of any width, and pads it with rubbish.
    fn submit(&mut self, cards: &mut Cards, frame: &Frame, faulty: bool, rng: &mut Rng) -> bool {
        let mut image =
            frame.image(if faulty { STATIC_RATE } else { [RETURN_CREDITS, 0, 0, 0][rng.below(4)] });
        image.resize(image.len().next_multiple_of(64), rng.below(256) as u8);
        let blocks = image.len() / 64;
        let depth = self.shape.depth;
        let window = 0x200_0000 + 0x1_0000 * self.number();
        if self.state.reserved + blocks > self.state.known + depth {
            self.force_credits(cards);
            return false;
        }
        let state = &mut self.state;
        let before = state.stores.len();
        for (nth, block) in image.chunks(64).enumerate() {
            let start =
                window + 64 * ((state.reserved + nth) % depth) + if nth == 0 { 0x100_0000 } else { 0 };
            let width = [4, 8, 16, 32, 64, 64, 64, 64][rng.below(8)];
            let store =
                |(offset, data): (usize, &[u8])| Store { serial: frame.serial, offset, data: data.into() };
            state.stores.extend((start..).step_by(width).zip(block.chunks(width)).map(store));
        }
        reached_if(state.reserved % depth + blocks > depth, "a packet across the end of a PIO ring");
        state.reserved += blocks;
        reached_if(state.reserved == state.freed + depth, "a PIO ring with no block free");
        let stores = state.stores.len() - before;
        state.unwritten.push_back(Unwritten { frame: frame.clone(), end: state.reserved, stores, faulty });
        true
    }

    /// Invariants 4 and 5: in any order, and a packet may leave only once it and those before it are whole.
    fn store(&mut self, cards: &mut Cards, traffic: &mut Traffic, count: usize, rng: &mut Rng) {
        let state = &mut self.state;
        for _ in 0..count.min(state.stores.len()) {
            let Store { serial, offset, data } = state.stores.swap_remove(rng.below(state.stores.len()));
            cards.write_bar(SENDER, offset as u64, &data);
            let nth = state.unwritten.iter().position(|packet| packet.frame.serial == serial).unwrap();
            state.unwritten[nth].stores -= 1;
            reached_if(
                nth != 0 && state.unwritten[nth].stores == 0,
                "a packet written before an earlier one",
            );
        }
        while let Some(packet) = state.unwritten.pop_front_if(|packet| packet.stores == 0) {
            state.doomed |= packet.faulty;
            if state.stop.is_none() && !state.doomed {
                state.unfreed.push_back(packet.end);
                traffic.release(self.place, packet.frame);
            }
        }
    }

    fn force_credits(&mut self, cards: &mut Cards) {
        if self.state.stop.is_none() {
            [1, 0].into_iter().for_each(|bit| cards.set(SENDER, SEND_CTXT_CREDIT_FORCE, self.number(), bit));
            let status = cards.get(SENDER, SEND_CTXT_CREDIT_STATUS, self.number());
            assert_eq!(status % 2048, self.state.freed % 2048, "invariant 3: a force reports all");
            self.state.reported = self.state.freed;
        }
    }

    fn claims(&mut self, _: &mut Cards, seen: &HostAccess) -> bool {
        let HostAccess::Write(address, data) = seen else { return false };
        if *address != 64 * self.place + 8 * (self.number() % 8) {
            return false;
        }
        let word = usize::from_le_bytes(data[..].try_into().unwrap());
        let state = &mut self.state;
        assert!(state.stop <= Some(Stop::Freeze), "a credit word after the context was disabled");
        state.known = unwrapped(word, state.known);
        assert!(state.known <= state.reported, "invariant 2: the credit word stepped back or ran ahead");
        assert!(word & HALTED_BY_ERROR == 0 || state.doomed, "invariant 6: halted without a cause");
        state.halt_reported |= word & HALTED_BY_ERROR == HALTED_BY_ERROR;
        reached_if(state.known > 2048, "a lap of a credit counter");
        true
    }

    fn observe(&mut self, cards: &mut Cards, _: &mut Traffic) {
        if self.state.stop == Some(Stop::Reset) {
            return;
        }
        let status = cards.get(SENDER, SEND_CTXT_CREDIT_STATUS, self.number());
        let state = &mut self.state;
        let freed = unwrapped(status >> 32, state.freed);
        while state.freed < freed {
            state.freed = state.unfreed.pop_front().expect("invariant 1: only whole packets are freed");
        }
        state.reported = unwrapped(status, state.reported);
        assert!(state.freed == freed && state.reported <= freed, "invariant 1: {status:#x}");
    }

    fn check_at_rest(&self, cards: &mut Cards) {
        let state = &self.state;
        let threshold = self.shape.threshold;
        if state.stop.is_some() {
            return;
        }
        assert_eq!(state.known, state.reported, "invariant 2");
        assert!(threshold == 0 || state.freed - state.reported < threshold, "invariant 3");
        let waiting = cards.get(SENDER, SEND_EGRESS_CTXT_STATUS, self.number());
        assert!(waiting >= state.unfreed.len(), "a whole packet never reached the port");
        reached_if(waiting != 0, "a context held up by the link");

        let halted = state.doomed && state.unfreed.is_empty();
        let errors = cards.get(SENDER, SEND_CTXT_ERR_STATUS, self.number());
        assert_eq!((state.halt_reported, errors), (halted, 2 * usize::from(halted)));
        if halted {
            reached("a context halted by a check");
        }
    }
}
