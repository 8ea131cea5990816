//! Telling a module's blocks from those of other code that was at the same addresses before or after it.
//!
//! The kernel reuses addresses, and its log is not in step with QEMU's. So the bytes decide. While the module is in
//! place, one block after another agrees with its file; other code does so only by chance, and briefly.

use std::ops::Range;

use super::blocks::Block;
use super::code::Code;
use super::loads::Load;
use super::tracker::Hits;

/// How many bytes must agree without a break to prove that a module is in place: a sixteenth of its code, within
/// these bounds.
const PROOF_BYTES: Range<usize> = 8..256;
/// A bound on the blocks that wait for that proof.
const MAX_UNPROVEN_BLOCKS: usize = 1024;
/// The most space that the kernel leaves between a module's code and its next section.
const MAX_PADDING: u64 = 2 * 4096;

/// Where one load has put a module's init code, or the rest of its code. The two end at different times.
pub(super) struct Placement {
    sections: Vec<PlacedSection>,
    /// The bytes that must agree to prove that the module has come.
    proof_bytes: usize,
    state: State,
    /// The best streak that fell short of a proof, unless one has succeeded.
    best_guess: Option<Streak>,
}

#[derive(PartialEq, Eq)]
struct PlacedSection {
    in_guest: u64,
    in_file: Range<u64>,
}

enum State {
    InPlace,
    /// The blocks since the last that differed.
    Unproven {
        streak: Streak,
        needed: usize,
    },
}

#[derive(Default)]
struct Streak {
    blocks: Vec<Range<usize>>,
    equal_bytes: usize,
}

impl Placement {
    /// The placements of the module `name` that `load` describes. There are none if it is of another module.
    pub(super) fn of(load: &Load, name: &str, code: &Code) -> Vec<Self> {
        let sections = code.sections.iter().filter(|section| !section.addresses.is_empty());
        let placed = sections.map(|section| {
            let in_guest = *load.sections.get(&section.name)?;
            Some((
                section.name.starts_with(".init"),
                PlacedSection { in_guest, in_file: section.addresses.clone() },
            ))
        });
        let Some(placed) = placed.collect::<Option<Vec<_>>>() else { return Vec::new() };
        let is_this_module = match &load.module {
            Some(module) => module == name,
            None => placed
                .iter()
                .map(|(_, section)| section)
                .max_by_key(|section| section.len())
                .is_some_and(|largest| largest.fits(load)),
        };
        if !is_this_module {
            return Vec::new();
        }
        let (init, core): (Vec<_>, Vec<_>) = placed.into_iter().partition(|&(is_init, _)| is_init);
        [init, core].map(|part| Self::new(part.into_iter().map(|(_, section)| section).collect())).into()
    }

    fn new(sections: Vec<PlacedSection>) -> Self {
        let size: u64 = sections.iter().map(PlacedSection::len).sum();
        let proof_bytes = (size as usize / 16).clamp(PROOF_BYTES.start, PROOF_BYTES.end);
        let state = State::Unproven { streak: Streak::default(), needed: proof_bytes };
        Self { sections, proof_bytes, state, best_guess: Some(Streak::default()) }
    }

    pub(super) fn is_at_same_place_as(&self, other: &Self) -> bool {
        self.sections == other.sections
    }

    /// Takes the next block of QEMU's log.
    pub(super) fn observe(&mut self, block: &Block, code: &Code, hits: &mut Hits) {
        let Some(range) = self.sections.iter().find_map(|section| section.range_of(block)) else { return };
        let compared = code.bytes[range.clone()].iter().zip(&block.bytes);
        let verdicts = compared.filter_map(|(expected, found)| Some((*expected)? == *found));
        let equal = verdicts.clone().filter(|&is_equal| is_equal).count();
        let differing = verdicts.count() - equal;
        match &mut self.state {
            // A kprobe, or a kind of patch that `Code` does not know, changes a few bytes.
            State::InPlace if differing * 3 <= equal => hits.add(range),
            // One such block may also be all patch, so little is needed to go on.
            State::InPlace => {
                self.state = State::Unproven { streak: Streak::default(), needed: PROOF_BYTES.start };
            }
            State::Unproven { .. } if differing > 0 => self.end_streak(),
            State::Unproven { streak, needed } => {
                streak.equal_bytes += equal;
                if streak.blocks.len() < MAX_UNPROVEN_BLOCKS {
                    streak.blocks.push(range);
                }
                if streak.equal_bytes >= *needed {
                    streak.blocks.drain(..).for_each(|range| hits.add(range));
                    self.state = State::InPlace;
                    self.best_guess = None;
                }
            }
        }
    }

    /// The module was here at some time. If it ran too little for a proof, its longest streak was that time.
    pub(super) fn finish(mut self, hits: &mut Hits) {
        self.end_streak();
        self.best_guess.into_iter().flat_map(|streak| streak.blocks).for_each(|range| hits.add(range));
    }

    fn end_streak(&mut self) {
        let fresh = State::Unproven { streak: Streak::default(), needed: self.proof_bytes };
        if let State::Unproven { streak, .. } = std::mem::replace(&mut self.state, fresh)
            && let Some(best) = self.best_guess.as_mut().filter(|best| best.equal_bytes < streak.equal_bytes)
        {
            *best = streak;
        }
    }
}

impl PlacedSection {
    fn len(&self) -> u64 {
        self.in_file.end - self.in_file.start
    }

    /// Whether `load` has left this section just the room that it needs.
    fn fits(&self, load: &Load) -> bool {
        let next = load.sections.values().filter(|&&address| address > self.in_guest).min();
        next.is_none_or(|next| (self.len()..self.len() + MAX_PADDING).contains(&(next - self.in_guest)))
    }

    /// The addresses in the file of a block that begins in this section.
    fn range_of(&self, block: &Block) -> Option<Range<usize>> {
        let offset = block.address.checked_sub(self.in_guest).filter(|&offset| offset < self.len())?;
        let start = (self.in_file.start + offset) as usize;
        Some(start..(start + block.bytes.len()).min(self.in_file.end as usize))
    }
}
