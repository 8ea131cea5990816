//! Header queues and eager rings, full or not.

use std::collections::VecDeque;

use hfi1_bus::testbench::seeded;
use hfi1_csr::Slot;
use hfi1_csr::reg::*;
use hfi1_time::Span;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::frames::*;
use crate::rig::*;

/// One context as software knows it to work, with counts that never wrap.
#[derive(Default)]
struct Queues {
    control: u64,
    shape: Reader,
    posted: usize,
    released: usize,
    eager_head: usize,
    /// The buffer being filled, and its bytes in use.
    eager_tail: (usize, usize),
    overflows: usize,
    unread: VecDeque<Entry>,
}

impl Queues {
    /// Takes a packet and notes the DMA for it. False if it has to wait.
    fn take(&mut self, context: usize, frame: &Frame, writes: &mut Vec<(usize, usize)>) -> bool {
        let Reader { entries, entry_dwords, .. } = self.shape;
        let bytes = frame.payload.len();
        if self.posted - self.released == entries - 1 {
            self.overflows += usize::from(self.control & HOLD_HEADERS == 0);
            return self.control & HOLD_HEADERS == 0;
        }
        let (index, used) = self.eager_tail;
        let fits = used == 0 || self.control & ONE_PER_BUFFER == 0 && used + bytes <= BUFFER_BYTES;
        let place = if fits { (index, used) } else { ((index + 1) % BUFFERS, 0) };
        let full = bytes != 0 && !fits && place.0 == self.eager_head;
        if full && self.control & HOLD_EAGER != 0 {
            return false;
        }
        let eager = (bytes != 0 && !full).then_some(place);
        if let Some((index, offset)) = eager {
            self.eager_tail = (index, offset + bytes.next_multiple_of(64));
            writes.push((buffer(context, index) + offset, bytes));
        }
        let rhf = queue(context) + (self.posted % entries + 1) * entry_dwords * 4 - 8;
        writes.extend([(rhf - frame.header.len(), frame.header.len()), (rhf, 8)]);
        writes.extend((self.control & DMA_TAIL != 0).then_some((tail_word(context), 8)));
        self.posted += 1;
        self.unread.push_back(Entry {
            kind: if frame.header.len() == 56 { EAGER } else { IB },
            errors: if full { TID_ERROR } else { 0 },
            sc4: false,
            eager,
            header: frame.header.clone(),
            payload: eager.map_or(Vec::new(), |_| frame.payload.clone()),
        });
        true
    }
}

/// The unit beside a model of two contexts behind one port.
struct UnitAndModel {
    rig: Rig,
    contexts: [Queues; 2],
    waiting: VecDeque<(usize, Frame)>,
    writes: Vec<(usize, usize)>,
}

impl UnitAndModel {
    fn new(setups: [(u64, usize, usize); 2]) -> Self {
        let mut rig = Rig::new(0);
        let contexts = std::array::from_fn(|context| {
            let (control, entries, entry_dwords) = setups[context];
            rig.open(context, control, entries, entry_dwords);
            Queues { control, shape: rig.readers[id(context)], ..Queues::default() }
        });
        Self { rig, contexts, waiting: VecDeque::new(), writes: Vec::new() }
    }

    fn advance(&mut self) {
        while let Some((context, frame)) = self.waiting.front()
            && self.contexts[*context].take(*context, frame, &mut self.writes)
        {
            self.waiting.pop_front();
        }
    }

    fn read(&mut self, context: usize, most: usize) {
        for entry in std::iter::from_fn(|| self.rig.poll(context)).take(most) {
            assert_eq!(Some(entry), self.contexts[context].unread.pop_front());
        }
        self.rig.release(context);
        let reader = self.rig.readers[id(context)];
        self.contexts[context].eager_head = reader.eager_head;
        self.advance();
        self.contexts[context].released = reader.read;
        self.advance();
    }

    /// Plays the steps, then reads until nothing is left, and checks every entry, write and tail.
    fn play(&mut self, steps: &[Step]) {
        let mut arrived = 0;
        for step in steps {
            match *step {
                Step::Arrive(context, kdeth, dwords) => {
                    let packet =
                        if kdeth { Ib::kdeth(context, 0, 4 * dwords) } else { Ib::send(context, 4 * dwords) };
                    let frame = Ib { psn: arrived, ..packet }.frame();
                    self.rig.arrive(&frame);
                    self.waiting.push_back((context, frame));
                    self.advance();
                    arrived += 1;
                }
                Step::Read(context, most) => self.read(context, most),
                Step::Wait(nanos) => self.rig.bench.wait(Span::nanos(nanos)),
            }
        }
        for _ in 0..50 {
            self.rig.bench.settle();
            (0..2).for_each(|context| self.read(context, usize::MAX));
        }
        assert_eq!(self.rig.take_writes(), self.writes);
        assert_eq!([self.rig.fates().len(), self.rig.counted()], [arrived as usize; 2]);
        for (context, model) in self.contexts.iter().enumerate() {
            let tail = model.posted % model.shape.entries * model.shape.entry_dwords;
            let registers = [RCV_HDR_TAIL, RCV_EGR_INDEX_TAIL, RCV_EGR_OFFSET_TAIL, RCV_HDR_OVFL_CNT];
            let wanted = [tail, model.eager_tail.0, model.eager_tail.1 / 64, model.overflows];
            assert_eq!(
                (registers.map(|register| self.rig.get(register, context)), model.unread.len()),
                (wanted, 0)
            );
            let copy = self.rig.bench.host.word(tail_word(context)) as usize;
            assert_eq!(copy, if model.control & DMA_TAIL == 0 { 0 } else { tail });
        }
    }
}

#[derive(Clone, Debug)]
enum Step {
    Arrive(usize, bool, usize),
    Read(usize, usize),
    Wait(u64),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let dwords = prop_oneof![3 => 0..3_usize, 3 => 0..40_usize, 1 => 0..=2048_usize, 1 => Just(1024)];
    let step = prop_oneof![
        16 => (0..2_usize, any::<bool>(), dwords).prop_map(|(to, kdeth, dwords)| Step::Arrive(to, kdeth, dwords)),
        1 => (0..2_usize, 0..20_usize).prop_map(|(context, most)| Step::Read(context, most)),
        2 => (0..3000_u64).prop_map(Step::Wait),
    ];
    vec(step, 0..300)
}

/// Any policies along with `always`, and any shape of queue.
fn setup(always: u64) -> impl Strategy<Value = (u64, usize, usize)> + Clone {
    (any::<u64>(), 1..=3_usize, 1..=2_usize).prop_map(move |(bits, entries, size)| {
        (bits & (ONE_PER_BUFFER | HOLD_EAGER | HOLD_HEADERS | DMA_TAIL) | always, entries * 32, size * 16)
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_packet_is_laid_out_held_or_dropped_as_software_expects(setups in [setup(0), setup(0)], steps in steps()) {
        UnitAndModel::new(setups).play(&steps);
    }

    #[test]
    fn with_both_hold_bits_a_slow_reader_loses_nothing(setup in setup(HOLD_EAGER | HOLD_HEADERS), steps in steps()) {
        let mut twins = UnitAndModel::new([setup; 2]);
        twins.play(&steps);
        let counters = &twins.rig.bench.backplane.counters;
        prop_assert_eq!((counters.rx_dropped, counters.rx_errors), (0, 0));
    }
}

#[test]
fn a_full_context_that_holds_stops_the_port_and_says_so() {
    for (control, payload, room, stalls) in [(HOLD_HEADERS, 0, 31, 0), (HOLD_EAGER, BUFFER_BYTES, 8, 1)] {
        let mut rig = Rig::new(control);
        (0..=room).for_each(|_| rig.arrive(&Ib::send(1, payload).frame()));
        rig.arrive(&Ib::send(0, 0).frame());
        rig.release(1);
        assert_eq!((rig.fates().len(), rig.get(RCV_CTXT_STATUS, 1)), (room, 1));

        (0..2).for_each(|_| drop(rig.poll(1)));
        rig.release(1);
        assert_eq!((rig.fates(), rig.get(RCV_CTXT_STATUS, 1)), (vec![Some(1), Some(0)], 0));
        assert_eq!((rig.bench.backplane.counters.rx_held, rig.error_count(22)), (1, stalls));
    }
}

#[test]
fn a_full_eager_ring_that_does_not_hold_counts_the_lost_payload() {
    let mut rig = Rig::new(ONE_PER_BUFFER);
    (0..10).for_each(|_| rig.arrive(&Ib::send(1, 4).frame()));
    assert_eq!((rig.fates().len(), rig.error_count(18)), (10, 2));
}

#[test]
fn a_payload_stays_out_of_an_eager_buffer_that_is_invalid_or_too_small() {
    for size_code in [0, 1, 11] {
        let mut rig = Rig::new(0);
        rig.give_buffer(first_entry(1), buffer(1, 0), size_code);
        let entry = rig.deliver(1, &Ib::send(1, 4100).frame()).unwrap();
        assert_eq!(
            (entry.errors, entry.eager, rig.take_writes().len(), rig.error_count(19)),
            (TID_ERROR, None, 2, 1)
        );
    }
}

#[test]
fn a_context_without_eager_entries_uses_nobody_elses() {
    let mut rig = Rig::new(0);
    rig.set(RCV_CTXT_CTRL, id(1), 0);
    rig.set(RCV_EGR_CTRL, id(1), first_entry(0) as u64 / 8);
    rig.set(RCV_CTXT_CTRL, id(1), ENABLE);
    assert_eq!(rig.deliver(1, &Ib::send(1, 4).frame()).unwrap().errors, TID_ERROR);
}

#[test]
fn laps_and_holds_are_counted() {
    let mut rig = Rig::new(ONE_PER_BUFFER | HOLD_EAGER);
    (0..70).for_each(|_| rig.arrive(&Ib::send(1, 4).frame()));
    while !rig.fates().is_empty() {
        while rig.poll(1).is_some() {}
        rig.release(1);
    }
    // After the first 8 packets, each release makes room for 7.
    let counters = &rig.bench.backplane.counters;
    assert_eq!((counters.header_queue_wraps, counters.eager_ring_wraps, counters.rx_held), (2, 8, 9));
}

#[test]
fn the_contexts_buffer_size_counts_even_if_the_buffer_is_larger() {
    let mut rig = Rig::new(0);
    rig.set(RCV_CTXT_CTRL, id(1), ENABLE | 1 << 8);
    let places = [0; 2].map(|_| rig.deliver(1, &Ib::send(1, 4096).frame()).unwrap().eager);
    assert_eq!(places, [Some((0, 0)), Some((1, 0))]);
}

#[test]
fn write_combining_filler_leaves_a_buffer_valid() {
    let mut rig = Rig::new(0);
    rig.set(RCV_ARRAY, Slot::at(first_entry(1)), 0);
    assert_eq!(rig.deliver(1, &Ib::send(1, 4).frame()).unwrap().eager, Some((0, 0)));
}

#[test]
fn an_entry_without_payload_has_the_present_eager_position() {
    let mut rig = Rig::new(0);
    for payload in [BUFFER_BYTES, 100, 0] {
        rig.deliver(1, &Ib::send(1, payload).frame());
    }
    let rhf = rig.bench.host.word(queue(1) + 3 * 128 - 8);
    assert_eq!((rhf >> 15 & 1, rhf >> 16 & 0x7ff, rhf >> 32 & 0xfff), (0, 1, 2));
}

#[test]
fn no_tail_register_runs_ahead_of_memory() {
    let mut rig = Rig::new(0);
    let tails =
        |rig: &Rig| [RCV_HDR_TAIL, RCV_EGR_INDEX_TAIL, RCV_EGR_OFFSET_TAIL].map(|tail| rig.get(tail, 1));
    (0..2).for_each(|_| rig.arrive(&Ib::send(1, 6400).frame()));
    assert_eq!((tails(&rig), rig.take_writes()), ([0; 3], vec![]));
    rig.bench.settle();
    assert_eq!(tails(&rig), [64, 1, 100]);
}

#[test]
fn with_entries_of_two_dwords_the_whole_packet_goes_to_the_eager_buffer() {
    let mut rig = Rig::new(0);
    let frame = Ib::send(1, 8).frame();
    rig.open(1, 0, 32, 2);
    assert_eq!(rig.deliver(1, &frame).unwrap().payload, [frame.header, frame.payload].concat());
}

#[test]
fn a_packet_takes_one_write_for_its_payload_and_one_for_its_header_with_the_rhf() {
    let mut rig = Rig::new(0);
    rig.arrive(&Ib::send(1, 1024).frame());
    let like_writes = Rig::new(0).bench.call(|_, bus| [1024, 20 + 8].map(|bytes| bus.start_write(bytes)));
    assert_eq!(rig.bench.world.scheduler.next_due(), Some(like_writes[1]));
}

#[test]
fn delivered_packets_are_counted_with_their_bytes_and_expected_ones_apart() {
    let mut rig = Rig::new(0);
    rig.give_buffer(first_entry(1) + BUFFERS, TID_MEMORY, 1);
    for packet in [Ib::send(1, 40), Ib::kdeth(1, 0, 4), Ib::kdeth(1, tid(0, 1, 0), 4)] {
        assert_eq!(rig.deliver(1, &packet.frame()).unwrap().errors, 0);
    }
    let counters = &rig.bench.backplane.counters;
    assert_eq!((counters.rx_packets, counters.rx_bytes, counters.rx_expected), (3, 3 * 64, 1));
}
