//! Comparing memory with what it should hold.

use std::fmt;

use crate::verbs_check::case::Layout;

/// The first wrong byte.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place} is {actual:#04x}, not {expected:#04x} (wrong bytes in all: {count})")]
pub(crate) struct Mismatch {
    place: Place,
    expected: u8,
    actual: u8,
    count: usize,
}

#[derive(Debug, PartialEq, Eq)]
enum Place {
    Message {
        offset: usize,
    },
    /// `offset` counts from the start of the nearest piece.
    Guard {
        piece: usize,
        offset: isize,
    },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Message { offset } => write!(f, "the byte at offset {offset} of the message"),
            Self::Guard { piece, offset } => {
                write!(f, "the guard byte at offset {offset} from piece {piece}")
            }
        }
    }
}

/// Compares all of `actual`, message and guards alike, except for the layout's header room.
pub(crate) fn compare(layout: &Layout, mut expected: Vec<u8>, actual: &[u8]) -> Result<(), Mismatch> {
    assert_eq!(expected.len(), actual.len(), "both are images of the same memory");
    if layout.header_room > 0 {
        layout.scatter(&layout.gather(actual)[..layout.header_room], &mut expected);
    }
    // Under emulation, this is far quicker than the search below.
    if expected == actual {
        return Ok(());
    }
    let wrong: Vec<_> = (0..actual.len()).filter(|&at| expected[at] != actual[at]).collect();
    let at = wrong[0];
    Err(Mismatch {
        place: locate(layout, at),
        expected: expected[at],
        actual: actual[at],
        count: wrong.len(),
    })
}

fn locate(layout: &Layout, at: usize) -> Place {
    let distance = |index: &usize| {
        let piece = &layout.pieces[*index];
        at.abs_diff(at.clamp(piece.start, piece.end - 1))
    };
    let nearest = (0..layout.pieces.len()).min_by_key(distance).expect("a layout has a piece");
    let piece = &layout.pieces[nearest];
    if piece.contains(&at) {
        let earlier: usize = layout.pieces[..nearest].iter().map(|piece| piece.len()).sum();
        Place::Message { offset: earlier + (at - piece.start) - layout.header_room }
    } else {
        Place::Guard { piece: nearest, offset: at as isize - piece.start as isize }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{RngCore, SeedableRng};

    use super::*;
    use crate::verbs_check::case::Case;
    use crate::verbs_check::operation::CHECKS;

    fn after_changing(positions: &[usize], header_room: usize) -> Result<(), Mismatch> {
        let layout = Layout { pieces: vec![10..20, 40..45], header_room };
        let expected: Vec<u8> = (0..60).collect();
        let mut actual = expected.clone();
        positions.iter().for_each(|&at| actual[at] ^= 0x80);
        compare(&layout, expected, &actual)
    }

    #[test]
    fn a_change_to_any_one_byte_is_found() {
        assert_eq!(after_changing(&[], 0), Ok(()));
        assert!((0..60).all(|at| after_changing(&[at], 0).is_err()));
    }

    #[test]
    fn the_mistakes_of_a_device_are_found_in_any_layout() {
        let mistakes: [fn(&mut Vec<u8>); 4] = [
            |message| message.clear(),
            |message| message.truncate(message.len() - 4),
            |message| message.rotate_left(1),
            |message| *message.last_mut().unwrap() ^= 1,
        ];
        let mut random = SmallRng::seed_from_u64(0);
        for check in CHECKS {
            for size in check.sizes(4096).into_iter().filter(|size| (8..=65537).contains(size)) {
                let layout = Case::random(check, size, &mut random).remote;
                let (mut before, mut message) = (vec![0; layout.extent()], vec![0; size]);
                random.fill_bytes(&mut before);
                random.fill_bytes(&mut message);
                let after = |message: &[u8]| {
                    let mut memory = before.clone();
                    layout.scatter(&[&vec![0; layout.header_room], message].concat(), &mut memory);
                    memory
                };
                for mistake in mistakes {
                    let mut delivered = message.clone();
                    mistake(&mut delivered);
                    let place = compare(&layout, after(&message), &after(&delivered)).unwrap_err().place;
                    assert!(matches!(place, Place::Message { offset } if offset < size), "{check}, {layout}");
                }
            }
        }
    }

    #[test]
    fn the_first_bad_offset_counts_across_pieces() {
        assert_eq!(
            after_changing(&[42, 44], 0).unwrap_err().to_string(),
            "the byte at offset 12 of the message is 0xaa, not 0x2a (wrong bytes in all: 2)"
        );
    }

    #[test]
    fn a_touched_guard_is_placed_by_its_piece() {
        let place = |at| after_changing(&[at], 0).unwrap_err().place;
        assert_eq!(place(9), Place::Guard { piece: 0, offset: -1 });
        assert_eq!(place(20), Place::Guard { piece: 0, offset: 10 });
        assert_eq!(place(45), Place::Guard { piece: 1, offset: 5 });
    }

    #[test]
    fn only_the_header_room_is_exempt() {
        assert_eq!(after_changing(&[10, 19, 41], 12), Ok(()));
        assert_eq!(after_changing(&[42], 12).unwrap_err().place, Place::Message { offset: 0 });
        assert!(after_changing(&[30], 12).is_err());
    }
}
