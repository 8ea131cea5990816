//! One receive context, as plain counts that never wrap, and the writes that each packet must cause in it.

use std::collections::VecDeque;

use hfi1_csr::reg::*;

use super::frame::{CHECKED_FLOW, Frame, GENERATION};
use super::steering::{CONTEXTS, JOB_KEY, Type};
use super::{reached, reached_if};
use crate::cards::{Cards, HostAccess, RECEIVER};
use crate::plan::QueueShape;

/// Each context has so much memory: its header queue, its tail word, its eager buffers and its expected ones.
const SPAN: usize = 0x4_0000;
const TAIL_WORD: usize = 0x2000;
const EAGER: usize = 0x4000;
const EXPECTED: usize = 0x3_0000;
/// Buffers lie twice this far apart, so that an overrun hits none.
const BUFFER_BYTES: usize = 4096;
const EXPECTED_BUFFERS: usize = 8;
const INVALID_BUFFER: usize = 5;
const FIRST_SEQUENCE: u32 = 2040;

const TID_ERROR: usize = 1 << 59;
const SEQUENCE_ERROR: usize = 2 << 56;
const GENERATION_ERROR: usize = 4 << 56;

/// How far software has read: the entries that it has released, and the eager buffer that it may be reading.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Heads {
    entries: usize,
    buffer: usize,
}

#[derive(Default)]
struct State {
    heads: Heads,
    posted: usize,
    /// For each entry that has not been released, the eager buffer that was being filled.
    unread: VecDeque<usize>,
    buffer: usize,
    used_blocks: usize,
    interrupt_owed: bool,
    sequence: u32,
    out_of_sequence: bool,
}

pub(super) struct Queue {
    shape: QueueShape,
    place: usize,
    /// The context's state, or `None` while it is closed.
    state: Option<State>,
    /// The sequence number that senders give the flow's next packet.
    pub(super) next_to_send: u32,
}

impl Queue {
    pub(super) fn new(shape: QueueShape, place: usize) -> Self {
        Self { shape, place, state: None, next_to_send: FIRST_SEQUENCE }
    }

    fn address(&self, offset: usize) -> usize {
        self.place * SPAN + offset
    }

    fn source(&self) -> usize {
        256 + CONTEXTS[self.place]
    }

    fn flow(&self) -> usize {
        32 * CONTEXTS[self.place] + CHECKED_FLOW as usize
    }

    fn open_state(&mut self) -> &mut State {
        self.state.as_mut().expect("no DMA or interrupt for a closed context")
    }

    pub(super) fn is_header_queue(address: usize) -> bool {
        address % SPAN < TAIL_WORD
    }

    pub(super) fn reopen(&mut self, cards: &mut Cards) {
        let shape = self.shape;
        let number = CONTEXTS[self.place];
        let first_entry = 24 * self.place;
        cards.set(RECEIVER, RCV_CTXT_CTRL, number, 0);
        for index in 0..24 {
            let (area, nth) = if index < 16 { (EAGER, index) } else { (EXPECTED, index - 16) };
            let size_code = usize::from((area, nth) != (EXPECTED, INVALID_BUFFER));
            let page = self.address(area + 2 * BUFFER_BYTES * nth) >> 12;
            cards.set(RECEIVER, RCV_ARRAY, first_entry + index, 1 << 63 | size_code << 36 | page);
        }
        cards.set(RECEIVER, RCV_EGR_CTRL, number, (shape.buffers / 8) << 32 | (first_entry / 8));
        cards.set(RECEIVER, RCV_TID_CTRL, number, 1 << 32 | (first_entry / 8 + 2));
        cards.set(RECEIVER, RCV_KEY_CTRL, number, 1 << 33 | usize::from(JOB_KEY));
        cards.set(RECEIVER, RCV_HDR_ADDR, number, self.address(0));
        cards.set(RECEIVER, RCV_HDR_TAIL_ADDR, number, self.address(TAIL_WORD));
        cards.set(RECEIVER, RCV_HDR_CNT, number, shape.entries / 32);
        cards.set(RECEIVER, RCV_HDR_ENT_SIZE, number, shape.entry_dwords / 8);
        cards.set(RECEIVER, RCV_HDR_SIZE, number, 9);
        cards.set(RECEIVER, RCV_AVAIL_TIME_OUT, number, shape.interrupt_timeout);
        cards.listen(RECEIVER, self.source(), self.place);

        self.state = Some(State::default());
        self.next_to_send = FIRST_SEQUENCE;
        self.consume(cards, 0);
        self.resynchronise(cards);
        let bit = |set: bool, bit: usize| usize::from(set) << bit;
        let policies = bit(shape.one_packet_per_buffer, 1)
            | bit(shape.hold_for_buffers, 2)
            | bit(shape.hold_for_entries, 3);
        cards.set(RECEIVER, RCV_CTXT_CTRL, number, 0x131 | policies | bit(shape.tail_to_host, 6));
    }

    pub(super) fn close(&mut self) {
        self.state = None;
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.is_some()
    }

    /// Makes the flow expect what is sent next. None of its packets may be on their way.
    pub(super) fn resynchronise(&mut self, cards: &mut Cards) {
        let Some(state) = &mut self.state else { return };
        state.sequence = self.next_to_send;
        state.out_of_sequence = false;
        let stale = usize::from(self.shape.keep_stale_payloads) << 36
            | usize::from(self.shape.keep_stale_headers) << 35;
        let psn = (GENERATION << 11 | self.next_to_send) as usize;
        cards.set(RECEIVER, RCV_TID_FLOW_TABLE, self.flow(), 3 << 37 | stale | 7 << 32 | psn);
    }

    /// Releases entries, and gives whether there were any.
    pub(super) fn consume(&mut self, cards: &mut Cards, entries: usize) -> bool {
        let Some(state) = &mut self.state else { return false };
        let shape = self.shape;
        let count = entries.min(state.unread.len());
        if count == 0 && entries != 0 {
            return false;
        }
        state.heads.buffer = state.unread.drain(..count).next_back().unwrap_or(state.heads.buffer);
        state.heads.entries += count;
        state.interrupt_owed &= !state.unread.is_empty();
        let head = state.heads.entries % shape.entries * shape.entry_dwords;
        cards.set(RECEIVER, RCV_EGR_INDEX_HEAD, CONTEXTS[self.place], state.heads.buffer % shape.buffers);
        cards.set(RECEIVER, RCV_HDR_HEAD, CONTEXTS[self.place], shape.interrupt_count << 32 | head);
        true
    }

    pub(super) fn heads(&self) -> Heads {
        self.state.as_ref().map(|state| state.heads).unwrap_or_default()
    }

    /// Whether the context may have dropped a packet that set out when software had read as far as `then`.
    pub(super) fn may_drop(&self, frame: &Frame, class: Type, then: Heads) -> bool {
        let Some(state) = &self.state else { return true };
        let shape = self.shape;
        let full = !shape.hold_for_entries && state.posted - then.entries >= shape.entries - 1;
        let stale = class == Type::Expected && is_checked(frame) && frame.dword(4) >> 11 != GENERATION;
        reached_if(full, "a drop from a full header queue");
        full || stale
            && !shape.keep_stale_headers
            && !shape.keep_stale_payloads
            && self.pieces(frame).is_some()
    }

    /// The writes of a packet, in the order of invariant 14. Whether its payload found an eager buffer is a
    /// race with software, so the model is told, and checks that it can be so.
    pub(super) fn deliver(
        &mut self,
        frame: &Frame,
        class: Type,
        then: Heads,
        with_payload: bool,
    ) -> Vec<HostAccess> {
        let (mut writes, flags) = match class {
            Type::Expected => self.land_expected(frame),
            _ => self.land_eager(frame, then, with_payload),
        };
        let Some(flags) = flags else { return writes };

        let shape = self.shape;
        let base = self.address(0);
        let state = self.open_state();
        assert!(state.unread.len() < shape.entries - 1, "invariant 12: the tail ran into the head");
        let position = match flags & 1 << 15 {
            0 => state.used_blocks << 32 | (state.buffer % shape.buffers) << 16,
            _ => 0,
        };
        // Invariants 13 and 15.
        let slot = state.posted % shape.entries;
        let sequence = state.posted % 13 + 1;
        let offset = shape.entry_dwords - 2 - frame.header.len() / 4;
        let rhf =
            flags | position | offset << 44 | sequence << 28 | (class as usize) << 12 | frame.wire_dwords();
        let entry = base + 4 * slot * shape.entry_dwords;
        writes.push(HostAccess::Write(entry + 4 * offset, frame.header.clone()));
        writes.push(HostAccess::Write(entry + 4 * shape.entry_dwords - 8, rhf.to_le_bytes().into()));

        state.posted += 1;
        state.unread.push_back(state.buffer);
        state.interrupt_owed = true;
        reached_if(state.posted > shape.entries, "a lap of a header queue");
        reached_if(
            shape.hold_for_entries && state.unread.len() == shape.entries - 1,
            "a full header queue that holds",
        );
        if shape.tail_to_host {
            let tail = state.posted % shape.entries * shape.entry_dwords;
            writes.push(HostAccess::Write(base + TAIL_WORD, tail.to_le_bytes().into()));
        }
        writes
    }

    /// Invariants 16 and 17. Gives the payload's writes and the RHF's flags.
    fn land_eager(
        &mut self,
        frame: &Frame,
        then: Heads,
        with_payload: bool,
    ) -> (Vec<HostAccess>, Option<usize>) {
        let shape = self.shape;
        let base = self.address(EAGER);
        let blocks = frame.payload.len().div_ceil(64);
        let state = self.open_state();
        if blocks == 0 {
            return (vec![], Some(0));
        }
        let needs_next = state.used_blocks != 0
            && (shape.one_packet_per_buffer || 64 * (state.used_blocks + blocks) > BUFFER_BYTES);
        let full = |heads: Heads| needs_next && state.buffer + 1 >= heads.buffer + shape.buffers;
        if !with_payload {
            assert!(!shape.hold_for_buffers && full(then), "invariant 19: a payload was lost without need");
            reached("a payload lost to a full eager ring");
            return (vec![], Some(TID_ERROR));
        }
        assert!(!full(state.heads), "invariant 17: the eager tail ran into the head");
        reached_if(shape.hold_for_buffers && full(then), "a full eager ring that holds");
        if needs_next {
            state.buffer += 1;
            state.used_blocks = 0;
            reached_if(state.buffer == shape.buffers, "a lap of an eager ring");
        }
        let index = state.buffer % shape.buffers;
        let offset = state.used_blocks;
        state.used_blocks += blocks;
        let write = HostAccess::Write(base + 2 * BUFFER_BYTES * index + 64 * offset, frame.payload.clone());
        (vec![write], Some(offset << 32 | index << 16 | 1 << 15))
    }

    /// Invariant 21. Gives the payload's writes, and the RHF's flags if the header is posted.
    fn land_expected(&mut self, frame: &Frame) -> (Vec<HostAccess>, Option<usize>) {
        let Some(pieces) = self.pieces(frame) else {
            reached("an expected packet without a buffer");
            return (vec![], Some(TID_ERROR));
        };
        reached_if(pieces.len() == 2, "a payload across a pair of buffers");
        let shape = self.shape;
        let state = self.open_state();
        let psn = frame.dword(4);
        if !is_checked(frame) {
            (pieces, Some(0))
        } else if psn >> 11 != GENERATION {
            reached("a stale generation");
            (
                if shape.keep_stale_payloads { pieces } else { vec![] },
                shape.keep_stale_headers.then_some(GENERATION_ERROR),
            )
        } else if psn % 2048 != state.sequence || state.out_of_sequence {
            reached("a sequence error");
            state.out_of_sequence = true;
            (pieces, Some(SEQUENCE_ERROR))
        } else {
            state.sequence = (state.sequence + 1) % 2048;
            let suppressed = frame.kdeth().is_some_and(|control| control & 1 << 29 != 0);
            reached_if(state.sequence == 0, "a lap of a flow's sequence");
            reached_if(suppressed, "a suppressed header");
            (pieces, (!suppressed).then_some(0))
        }
    }

    /// Where an expected payload goes, if the buffers that it names are valid and long enough.
    fn pieces(&self, frame: &Frame) -> Option<Vec<HostAccess>> {
        let control = frame.kdeth()? as usize;
        let chosen = (0..2).filter(|half| control >> (26 + half) & 1 == 1);
        let buffers: Vec<usize> = chosen.map(|half| 2 * (control >> 16 & 0x3ff) + half).collect();
        let start = 4 * (control & 0x7fff);
        let end = 4 * (control & 0x7fff) + frame.payload.len();
        let valid = buffers.iter().all(|&buffer| buffer < EXPECTED_BUFFERS && buffer != INVALID_BUFFER);
        let piece = |(nth, buffer): (usize, &usize)| {
            let from = start.max(nth * BUFFER_BYTES);
            let to = end.min((nth + 1) * BUFFER_BYTES);
            let address = self.address(EXPECTED + 2 * BUFFER_BYTES * buffer + from % BUFFER_BYTES);
            (from < to).then(|| HostAccess::Write(address, frame.payload[from - start..to - start].to_vec()))
        };
        (valid && end <= buffers.len() * BUFFER_BYTES)
            .then(|| buffers.iter().enumerate().filter_map(piece).collect())
    }

    pub(super) fn interrupted(&mut self) {
        assert!(!self.open_state().unread.is_empty(), "invariant 14: an interrupt before its header");
    }

    /// Compares the registers, and takes the interrupt. So many of the flow's packets have yet to arrive.
    pub(super) fn observe(&mut self, cards: &mut Cards, expected_on_their_way: usize) {
        let shape = self.shape;
        let number = CONTEXTS[self.place];
        let source = self.source();
        let flow = self.flow();
        let Some(state) = &mut self.state else { return };
        let tails = [RCV_HDR_TAIL, RCV_EGR_INDEX_TAIL, RCV_EGR_OFFSET_TAIL]
            .map(|tail| cards.get(RECEIVER, tail, number));
        assert_eq!(
            tails,
            [
                state.posted % shape.entries * shape.entry_dwords,
                state.buffer % shape.buffers,
                state.used_blocks
            ]
        );

        // The entry may run ahead of the headers, but never behind them.
        let psn = cards.get(RECEIVER, RCV_TID_FLOW_TABLE, flow) as u32;
        let ahead = psn.wrapping_sub(state.sequence) as usize % 2048;
        assert!(psn >> 11 == GENERATION && ahead <= expected_on_their_way, "invariant 21: {psn:#x}");

        if cards.get(RECEIVER, CCE_INT_STATUS, source / 64) >> (source % 64) & 1 == 1 {
            state.interrupt_owed = false;
            cards.acknowledge(RECEIVER, source);
        }
    }

    pub(super) fn check_at_rest(&self) {
        assert!(self.state.as_ref().is_none_or(|state| !state.interrupt_owed), "invariant 23");
    }
}

fn is_checked(frame: &Frame) -> bool {
    frame.dword(3) >> 11 & 31 == CHECKED_FLOW
}
