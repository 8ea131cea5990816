//! One message: its size, and where its pieces lie in the memory of each side.

use std::fmt;
use std::ops::Range;

use rand::Rng;

use crate::verbs_check::operation::{Check, LARGEST_MESSAGE, Transport};

pub(crate) const MAX_PIECES: usize = 4;
const PAGE: usize = 4096;
/// The least room on either side of a piece.
const GUARD: usize = 64;
/// A UD receive keeps this many bytes ahead of the message for a global route header.
const GRH_ROOM: usize = 40;
/// Enough memory for any [`Layout`].
pub(crate) const MEMORY_SIZE: usize = LARGEST_MESSAGE + (MAX_PIECES + 1) * (PAGE + 2 * GUARD);

/// A scatter/gather list, as offsets into page-aligned memory, with guard bytes around each piece.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) pieces: Vec<Range<usize>>,
    /// How many bytes at the front are the device's to fill as it likes, and no part of the message.
    pub(crate) header_room: usize,
}

impl Layout {
    fn random(
        size: usize,
        header_room: usize,
        max_pieces: usize,
        alignment: usize,
        random: &mut impl Rng,
    ) -> Self {
        let total = header_room + size;
        let count = random.random_range(1..=max_pieces);
        let mut cuts: Vec<_> = (1..count).map(|_| random.random_range(0..total)).chain([0, total]).collect();
        cuts.sort_unstable();
        cuts.dedup();

        let mut end = 0;
        let pieces = cuts.windows(2).map(|cut| {
            let earliest: usize = end + GUARD;
            let start = match random.random_range(0..4) {
                // Aligned buffers take the drivers' fast paths, and chance alone would seldom give one.
                0 => earliest.next_multiple_of(PAGE),
                // The same goes for a small piece that straddles two pages.
                1 => (earliest + GUARD).next_multiple_of(PAGE) - random.random_range(1..GUARD),
                _ => earliest + random.random_range(0..PAGE),
            };
            let start = start.next_multiple_of(alignment);
            end = start + cut[1] - cut[0];
            start..end
        });
        Self { pieces: pieces.collect(), header_room }
    }

    /// How much memory the pieces and their guards span, from offset 0.
    pub(crate) fn extent(&self) -> usize {
        self.pieces.last().map_or(0, |piece| piece.end) + GUARD
    }

    pub(crate) fn gather(&self, memory: &[u8]) -> Vec<u8> {
        self.pieces.iter().map(|piece| &memory[piece.clone()]).collect::<Vec<_>>().concat()
    }

    /// Fills the pieces in order until `bytes` runs out.
    pub(crate) fn scatter(&self, mut bytes: &[u8], memory: &mut [u8]) {
        for piece in &self.pieces {
            let (here, rest) = bytes.split_at(piece.len().min(bytes.len()));
            memory[piece.start..][..here.len()].copy_from_slice(here);
            bytes = rest;
        }
    }
}

/// Shows each piece as `LENGTH@OFFSET_IN_PAGE`.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pieces: Vec<_> =
            self.pieces.iter().map(|piece| format!("{}@{:#x}", piece.len(), piece.start % PAGE)).collect();
        write!(f, "[{}]", pieces.join(" "))
    }
}

pub(crate) struct Case {
    pub(crate) check: Check,
    pub(crate) size: usize,
    /// The requester's buffer.
    pub(crate) local: Layout,
    /// The responder's buffer.
    pub(crate) remote: Layout,
}

impl Case {
    pub(crate) fn random(check: Check, size: usize, random: &mut impl Rng) -> Self {
        let (local_pieces, alignment) = if check.operation.is_atomic() { (1, size) } else { (MAX_PIECES, 1) };
        // Only a receive can scatter at the far end.
        let remote_pieces = if check.operation.is_send() { MAX_PIECES } else { 1 };
        let header_room = if check.transport == Transport::Ud { GRH_ROOM } else { 0 };
        let local = Layout::random(size, 0, local_pieces, alignment, random);
        let remote = Layout::random(size, header_room, remote_pieces, alignment, random);
        Self { check, size, local, remote }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size, local, remote, .. } = self;
        write!(f, "{size} bytes, as length@alignment {local} at the requester and {remote} at the responder")
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::*;
    use crate::verbs_check::operation::CHECKS;

    #[test]
    fn every_layout_holds_its_message_between_guards() {
        let mut random = SmallRng::seed_from_u64(0);
        for check in CHECKS {
            for size in check.sizes(4096).repeat(200) {
                let Case { local, remote, .. } = Case::random(check, size, &mut random);
                for layout in [local, remote] {
                    assert_eq!(
                        layout.pieces.iter().map(Range::len).sum::<usize>(),
                        layout.header_room + size
                    );
                    assert!(layout.pieces.len() <= MAX_PIECES && layout.extent() <= MEMORY_SIZE);
                    assert!(
                        layout.pieces[0].start >= GUARD
                            && layout.pieces.iter().all(|piece| !piece.is_empty())
                    );
                    assert!(layout.pieces.windows(2).all(|pair| pair[0].end + GUARD <= pair[1].start));
                    assert!(!check.operation.is_atomic() || layout.pieces[0].start % 8 == 0);
                }
            }
        }
    }

    #[test]
    fn scattering_fills_only_the_pieces() {
        let layout = Layout { pieces: vec![1..3, 5..6], header_room: 0 };
        let mut memory = *b".......";
        layout.scatter(b"abc", &mut memory);
        assert_eq!(&memory, b".ab..c.");
        assert_eq!(layout.gather(&memory), b"abc");
    }
}
