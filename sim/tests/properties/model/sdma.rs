//! One SDMA engine, as counts of ring slots that never wrap.

use std::collections::VecDeque;

use hfi1_csr::reg::*;

use super::frame::Frame;
use super::traffic::Traffic;
use super::{Sender, Stop, reached, reached_if};
use crate::cards::{Cards, HostAccess, SENDER};
use crate::plan::{EngineShape, Rng};

const NUMBERS: [usize; 3] = [0, 15, 6];
/// Each engine has so much memory: its ring, its head word, and room for the packet that starts at each slot.
const SPAN: usize = 0x10_0000;
const HEAD_WORD: usize = 0x1000;
const PACKETS: usize = 0x2000;
const PACKET_ROOM: usize = 0x1400;

const LAST: u128 = 1 << 62;
const FIRST: u128 = 1 << 63;
const HEAD_TO_HOST: u128 = 1 << 64;
const HALT: usize = 2;
const CLEAN_UP: usize = 4;

struct Submitted {
    frame: Frame,
    end: usize,
    /// The memory that its descriptors name.
    memory: std::ops::Range<usize>,
}

#[derive(Default)]
struct State {
    stop: Option<Stop>,
    head: usize,
    tail: usize,
    /// The packets that the engine may retire.
    submitted: VecDeque<Submitted>,
    /// A descriptor of the wrong generation follows those.
    doomed: bool,
    head_word: usize,
    interrupt_owed: bool,
    /// The header that the engine has been told to save, with its index.
    saved: Option<(usize, Vec<u8>)>,
}

pub(super) struct Engine {
    shape: EngineShape,
    nth: usize,
    /// The engine's index among all the senders.
    place: usize,
    state: State,
}

impl Engine {
    pub(super) fn new(shape: EngineShape, nth: usize, place: usize) -> Self {
        Self { shape, nth, place, state: State { stop: Some(Stop::Reset), ..State::default() } }
    }

    fn number(&self) -> usize {
        NUMBERS[self.nth]
    }

    fn address(&self, offset: usize) -> usize {
        (self.nth + 1) * SPAN + offset
    }

    /// The first descriptor and the edit slots that turn the saved header into `header`, if nine edits can.
    fn generated(&self, header: &[u8]) -> Option<Vec<u128>> {
        let (index, saved) = self.state.saved.as_ref().filter(|(_, saved)| saved.len() == header.len())?;
        let halves = (0..).zip(header.as_chunks().0.iter().zip(saved.as_chunks().0));
        let edit = |half: u128, value| {
            1 << 31 | (half % 2 * 16) << 24 | (half / 2) << 16 | u128::from(u16::from_le_bytes(value))
        };
        let edits: Vec<u128> =
            halves.filter(|(_, (new, old))| new != old).map(|(half, (&new, _))| edit(half, new)).collect();
        let (first, more) = edits.split_first().filter(|_| edits.len() <= 9)?;
        let mode = 2 + more.len().div_ceil(4);
        let first = first << 96 | ((mode << 13 | index << 8 | (header.len() / 4 % 16) << 4) as u128) << 64;
        let slots = more.chunks(4).map(|four| four.iter().rev().fold(0, |slot, edit| slot << 32 | edit));
        Some([first].into_iter().chain(slots).collect())
    }

    fn withdraw(&mut self, cards: &mut Cards, traffic: &mut Traffic) {
        let unsent = cards.get(SENDER, SEND_EGRESS_SEND_DMA_STATUS, self.number());
        reached_if(unsent > 1, "an engine stopped with packets queued");
        traffic.withdraw(self.place, unsent);
    }
}

impl Sender for Engine {
    fn vl(&self) -> u8 {
        self.shape.vl
    }

    fn restart(&mut self, cards: &mut Cards, traffic: &mut Traffic) {
        self.withdraw(cards, traffic);
        let shape = self.shape;
        let number = self.number();
        [HALT, CLEAN_UP].into_iter().for_each(|order| cards.set(SENDER, SEND_DMA_CTRL, number, order));
        cards.set(SENDER, SEND_DMA_ENG_ERR_CLEAR, number, usize::MAX);
        cards.set(SENDER, SEND_DMA_BASE_ADDR, number, self.address(0));
        cards.set(SENDER, SEND_DMA_HEAD_ADDR, number, self.address(HEAD_WORD));
        cards.set(SENDER, SEND_DMA_MEMORY, number, shape.memory_blocks << 16);
        cards.set(SENDER, SEND_DMA_RELOAD_CNT, number, shape.idle_clocks);
        [0, 1 << 18]
            .into_iter()
            .for_each(|check| cards.set(SENDER, SEND_DMA_LEN_GEN, number, check | shape.slots));
        cards.set(SENDER, SEND_DMA_TAIL, number, 0);
        cards.listen(SENDER, 224 + number, number);
        cards.set(SENDER, SEND_DMA_CTRL, number, 0b1001);
        self.state = State::default();
    }

    /// Stops the engine. The packets that it has retired still leave.
    fn request_stop(&mut self, cards: &mut Cards, _: &mut Traffic) {
        cards.set(SENDER, SEND_DMA_CTRL, self.number(), HALT);
        self.state.submitted.clear();
        self.state.stop = self.state.stop.max(Some(Stop::Requested));
    }

    fn stops(&mut self, cards: &mut Cards, traffic: &mut Traffic, _: Stop) {
        self.withdraw(cards, traffic);
        self.state.submitted.clear();
        // An unfreeze zeroes the head, as a reset does.
        self.state.stop = Some(Stop::Reset);
    }

    fn is_stopped(&self) -> bool {
        self.state.stop.is_some()
    }

    /// Invariant 9: cut anywhere, at any alignment, and with its header sent, saved or generated.
    fn submit(&mut self, cards: &mut Cards, frame: &Frame, faulty: bool, rng: &mut Rng) -> bool {
        let image = frame.image(0);
        let ring = self.shape.slots;
        let header = &image[..8 + frame.header.len()];
        let mut slots = self.generated(header).filter(|_| rng.below(3) != 0).unwrap_or_default();
        let edit_slots = 1..slots.len();
        let save = (slots.is_empty() && rng.below(3) == 0).then(|| rng.below(32));

        let start = self.address(PACKETS + self.state.tail % ring * PACKET_ROOM);
        let mut rest = &image[if slots.is_empty() { 0 } else { header.len() }..];
        let mut memory = vec![];
        while !rest.is_empty() {
            let saving = save.filter(|_| slots.is_empty());
            let bytes = match (saving, rng.below(4)) {
                (Some(_), _) => header.len(),
                (None, 0) => rest.len().min(1 + rng.below(12)),
                (None, 1) => 1 + rng.below(rest.len()),
                (None, _) => rest.len(),
            };
            memory.resize(memory.len() + if saving.is_some() { 0 } else { rng.below(8) }, 0xdd);
            let ahg = saving.map_or(0, |index| 1 << 13 | index << 8);
            slots.push((ahg as u128) << 64 | (bytes << 48 | (start + memory.len())) as u128);
            memory.extend(rest.split_off(..bytes).unwrap());
        }
        if self.state.tail + slots.len() >= self.state.head + ring {
            reached("a full descriptor ring");
            return false;
        }

        let described: Vec<usize> = (0..slots.len()).filter(|nth| !edit_slots.contains(nth)).collect();
        let spoilt = faulty.then(|| described[rng.below(described.len())]);
        slots[0] |= FIRST;
        slots[described[described.len() - 1]] |= LAST | HEAD_TO_HOST;
        // Invariant 10.
        for nth in described {
            let error = if spoilt == Some(nth) { 1 + rng.below(3) } else { 0 };
            slots[nth] |= (((self.state.tail + nth) / ring + error) as u128 % 4) << 66;
        }
        cards.poke(SENDER, start, &memory);
        for (position, slot) in (self.state.tail..).zip(&slots) {
            cards.poke(SENDER, self.address(16 * (position % ring)), &slot.to_le_bytes());
        }
        cards.set(SENDER, SEND_DMA_TAIL, self.number(), (self.state.tail + slots.len()) % ring);

        let state = &mut self.state;
        reached_if(state.tail % ring + slots.len() > ring, "a packet across the end of a descriptor ring");
        reached_if(edit_slots.len() == 2, "a header generated with two slots of edits");
        state.tail += slots.len();
        state.doomed |= faulty;
        if let Some(index) = save {
            state.saved = Some((index, header.to_vec()));
        }
        if state.stop.is_none() && !state.doomed {
            state.submitted.push_back(Submitted {
                frame: frame.clone(),
                end: state.tail,
                memory: start..start + memory.len(),
            });
        }
        true
    }

    fn claims(&mut self, cards: &mut Cards, seen: &HostAccess) -> bool {
        match seen {
            HostAccess::Write(address, data) if *address == self.address(HEAD_WORD) => {
                self.state.head_word = usize::from_le_bytes(data[..].try_into().unwrap());
                self.state.interrupt_owed = true;
            }
            HostAccess::Interrupt(vector) if *vector == self.number() => {
                assert_eq!(
                    self.state.head_word,
                    self.state.tail % self.shape.slots,
                    "invariant 11: too early"
                );
                self.state.interrupt_owed = false;
                cards.acknowledge(SENDER, 224 + self.number());
            }
            _ => return false,
        }
        assert!(self.state.stop.is_none(), "invariant 6: {seen:?} from a stopped engine");
        true
    }

    /// Invariant 8. Memory that the head has passed is overwritten at once, so a late read would show.
    fn observe(&mut self, cards: &mut Cards, traffic: &mut Traffic) {
        if self.state.stop == Some(Stop::Reset) {
            return;
        }
        let head = cards.get(SENDER, SEND_DMA_HEAD, self.number());
        let state = &mut self.state;
        while state.head % self.shape.slots != head {
            let packet = state.submitted.pop_front().expect("invariant 8: the head passes only good packets");
            cards.poke(SENDER, packet.memory.start, &vec![0xbb; packet.memory.len()]);
            state.head = packet.end;
            traffic.release(self.place, packet.frame);
        }
        assert_eq!(state.head_word, head);
        reached_if(state.head > 4 * self.shape.slots, "a lap of the generations");
    }

    fn check_at_rest(&self, cards: &mut Cards) {
        let state = &self.state;
        if state.stop.is_some() {
            return;
        }
        let waiting = cards.get(SENDER, SEND_EGRESS_SEND_DMA_STATUS, self.number());
        assert!(waiting != 0 || state.submitted.is_empty(), "the engine has stalled");
        assert!(state.head != state.tail || !state.interrupt_owed, "invariant 11: no interrupt");
        reached_if(!state.submitted.is_empty(), "an engine held up by the link");

        let halted = state.doomed && state.submitted.is_empty();
        assert_eq!(
            cards.get(SENDER, SEND_DMA_ENG_ERR_STATUS, self.number()),
            2 * usize::from(halted),
            "invariant 10"
        );
        reached_if(halted, "an engine halted by a wrong generation");
    }
}
