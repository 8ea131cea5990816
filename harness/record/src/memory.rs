//! The guest's memory for a model that has diverged, pieced together from the recording's DMA reads.
//!
//! Such a model reads the same descriptors and payloads as the recorded one did, but sooner or later and in other
//! portions, while the guest uses each address again and again. So the n-th read of a byte gets what the n-th recorded
//! read of it found. A recorded read that the model leaves out lapses after a while, which ends the shift.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use hfi1_model::{Span, Time, Unreachable};

use crate::format::{Call, Request};

/// A line has a bit of a `u64` for each byte.
const LINE_BYTES: usize = u64::BITS as usize;
/// About what a [`Piece`] takes in memory, with a [`Line`] of its own.
const PIECE_COST: usize = 512;
/// The pieces that are kept once their step is over: 8 MiB of the guest's memory.
const MAX_PAST_PIECES: usize = 128 << 10;

/// An HFI, and the first address of a line.
type LineId = (u8, u64);

/// The part of a recorded read that lies in one line.
struct Piece {
    serial: u64,
    time: Time,
    /// The bytes that the model has yet to read.
    unread: u64,
    /// `None` if the read found no memory.
    bytes: Option<[u8; LINE_BYTES]>,
}

struct Line {
    /// Oldest first.
    pieces: VecDeque<Piece>,
    newest_serial: u64,
    /// What the pieces held that have been read or have lapsed.
    latest: [u8; LINE_BYTES],
    /// The bytes of `latest` that have a value.
    known: u64,
}

pub(crate) struct Memory {
    lines: HashMap<LineId, Line>,
    /// Every piece that is kept, oldest first. The first has the serial number `forgotten`.
    history: VecDeque<LineId>,
    forgotten: u64,
    /// How far from its recorded time a read still counts as the same one.
    tolerance: Span,
}

/// About the bytes that [`Memory::add`] needs for a call.
pub(crate) fn cost_of(call: &Call) -> usize {
    match call.request {
        Request::Read { address, bytes } => split(address, bytes).count() * PIECE_COST,
        Request::Write { .. } | Request::Interrupt { .. } => 0,
    }
}

/// Splits a read at the lines' borders. Gives each line's address, the part in that line, and the same part in the read.
fn split(address: u64, bytes: usize) -> impl Iterator<Item = (u64, Range<usize>, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let start = done;
        let at = address.wrapping_add(done as u64);
        let offset = (at % LINE_BYTES as u64) as usize;
        let length = (LINE_BYTES - offset).min(bytes - done);
        done += length;
        (length != 0).then_some((at - offset as u64, offset..offset + length, start..done))
    })
}

fn mask_of(part: &Range<usize>) -> u64 {
    u64::MAX >> (LINE_BYTES - part.len()) << part.start
}

fn copy_masked(from: &[u8; LINE_BYTES], to: &mut [u8; LINE_BYTES], mask: u64) {
    if mask == u64::MAX {
        *to = *from;
    } else {
        (0..LINE_BYTES).filter(|byte| mask >> byte & 1 != 0).for_each(|byte| to[byte] = from[byte]);
    }
}

impl Memory {
    pub(crate) fn new(tolerance: Span) -> Self {
        Self { lines: HashMap::new(), history: VecDeque::new(), forgotten: 0, tolerance }
    }

    /// Takes the reads among the calls of a step. Steps must come in order.
    pub(crate) fn add<'a>(&mut self, time: Time, calls: impl IntoIterator<Item = &'a Call<'a>>) {
        for call in calls {
            let Request::Read { address, bytes } = call.request else { continue };
            for (line, in_line, in_read) in split(address, bytes) {
                let unread = mask_of(&in_line);
                let bytes = call.reached.then(|| {
                    let mut bytes = [0; LINE_BYTES];
                    bytes[in_line].copy_from_slice(&call.data[in_read]);
                    bytes
                });
                let serial = self.forgotten + self.history.len() as u64;
                self.history.push_back((call.hfi, line));
                let line = self.lines.entry((call.hfi, line)).or_insert_with(Line::new);
                line.newest_serial = serial;
                line.pieces.push_back(Piece { serial, time, unread, bytes });
            }
        }
    }

    /// Bounds what is kept of past steps. `cost_ahead` is that of the steps that were added and are still to come.
    pub(crate) fn forget_oldest(&mut self, cost_ahead: usize) {
        while self.history.len() > MAX_PAST_PIECES + cost_ahead / PIECE_COST
            && let Some(id) = self.history.pop_front()
        {
            if let Entry::Occupied(mut line) = self.lines.entry(id) {
                if line.get().newest_serial == self.forgotten {
                    line.remove();
                } else {
                    line.get_mut().retire_while(|piece| piece.serial == self.forgotten);
                }
            }
            self.forgotten += 1;
        }
    }

    /// Fails if the recording does not tell every byte, so that a replay never sends data that it has made up.
    pub(crate) fn read(
        &mut self,
        now: Time,
        hfi: u8,
        address: u64,
        into: &mut [u8],
    ) -> Result<(), Unreachable> {
        let mut outcome = Ok(());
        for (line, in_line, in_read) in split(address, into.len()) {
            let line = self.lines.get_mut(&(hfi, line));
            match line.and_then(|line| line.read(now, self.tolerance, mask_of(&in_line))) {
                Some(bytes) => into[in_read].copy_from_slice(&bytes[in_line]),
                None => outcome = Err(Unreachable),
            }
        }
        outcome
    }
}

impl Line {
    fn new() -> Self {
        Self { pieces: VecDeque::with_capacity(1), newest_serial: 0, latest: [0; LINE_BYTES], known: 0 }
    }

    /// Moves the oldest pieces into `latest`.
    fn retire_while(&mut self, is_over: impl Fn(&Piece) -> bool) {
        while let Some(piece) = self.pieces.pop_front_if(|piece| is_over(piece)) {
            piece.overlay(piece.unread, &mut self.latest, &mut self.known);
        }
    }

    fn read(&mut self, now: Time, tolerance: Span, wanted: u64) -> Option<[u8; LINE_BYTES]> {
        self.retire_while(|piece| piece.unread == 0 || piece.time + tolerance < now);
        let mut missing = wanted;
        for piece in &mut self.pieces {
            let taken = piece.unread & missing;
            if taken == 0 {
                continue;
            }
            piece.overlay(taken, &mut self.latest, &mut self.known);
            // A read that comes far too soon may be an added one, so the recorded one stays for its own time.
            if piece.time <= now + tolerance {
                piece.unread &= !taken;
            }
            missing &= !taken;
            if missing == 0 {
                break;
            }
        }
        (wanted & !self.known == 0).then_some(self.latest)
    }
}

impl Piece {
    fn overlay(&self, mask: u64, line: &mut [u8; LINE_BYTES], known: &mut u64) {
        match &self.bytes {
            Some(bytes) => {
                copy_masked(bytes, line, mask);
                *known |= mask;
            }
            None => *known &= !mask,
        }
    }
}

#[cfg(test)]
mod tests {
    use hfi1_model::{BusAddr, HfiId};

    use super::*;

    fn at(micros: u64) -> Time {
        Time::ZERO + Span::micros(micros)
    }

    fn add(memory: &mut Memory, micros: u64, address: u64, data: &[u8]) {
        memory.add(at(micros), [&Call::read(HfiId::default(), BusAddr(address), data.len(), Some(data))]);
    }

    fn read<const BYTES: usize>(memory: &mut Memory, micros: u64, address: u64) -> Option<[u8; BYTES]> {
        let mut bytes = [0; BYTES];
        memory.read(at(micros), 0, address, &mut bytes).ok().map(|()| bytes)
    }

    #[test]
    fn reads_of_one_address_keep_their_order_at_other_times_and_in_other_portions() {
        for micros in [0, 50] {
            let mut memory = Memory::new(Span::micros(100));
            add(&mut memory, 10, 62, b"abcd");
            add(&mut memory, 20, 62, b"ef");
            add(&mut memory, 21, 64, b"gh");
            assert_eq!(read(&mut memory, micros, 62), Some(*b"a"));
            assert_eq!(read(&mut memory, micros, 63), Some(*b"bcd"));
            assert_eq!(read(&mut memory, micros, 62), Some(*b"efgh"));
            assert_eq!(read(&mut memory, micros, 63), Some(*b"fg"), "an added read sees the latest");
            assert_eq!(read::<2>(&mut memory, micros, 65), None, "nothing is made up");
        }
    }

    #[test]
    fn a_read_that_is_left_out_or_added_shifts_no_later_one() {
        let mut memory = Memory::new(Span::micros(100));
        [(0, b"a"), (1000, b"b"), (2000, b"c"), (2001, b"d")]
            .into_iter()
            .for_each(|(micros, data)| add(&mut memory, micros, 0, data));
        assert_eq!(
            [1000, 1001, 2000, 2001].map(|micros| read(&mut memory, micros, 0).unwrap()),
            [*b"b", *b"c", *b"c", *b"d"]
        );
    }

    #[test]
    fn a_read_that_found_no_memory_fails_again() {
        let mut memory = Memory::new(Span::micros(100));
        add(&mut memory, 0, 0, b"a");
        memory.add(at(1), [&Call::read(HfiId::default(), BusAddr(0), 1, None)]);
        assert_eq!([0, 1].map(|micros| read(&mut memory, micros, 0)), [Some(*b"a"), None]);
    }

    #[test]
    fn the_past_is_bounded_whether_addresses_repeat_or_not() {
        let mut memory = Memory::new(Span::millis(10_000));
        let steps = 2 * MAX_PAST_PIECES as u64;
        for step in 1..=steps {
            add(&mut memory, step, step % 2 * step * 64, b"a");
            memory.forget_oldest(0);
        }
        assert_eq!(memory.lines.values().map(|line| line.pieces.len()).sum::<usize>(), MAX_PAST_PIECES);
        assert_eq!(memory.lines.len(), MAX_PAST_PIECES / 2 + 1);
        assert_eq!([1, steps - 1].map(|step| read(&mut memory, steps, step * 64)), [None, Some(*b"a")]);
    }
}
