//! How many of a cable's four lanes a link uses.

use derive_more::Display;

/// The width of a link: from one to four lanes.
///
/// Frames and management packets hold a set of widths as bits, where bit n stands for n + 1 lanes.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq, PartialOrd, Ord)]
#[display("{_0}X")]
pub struct Width(u8);

impl Width {
    /// All four lanes.
    pub const FULL: Self = Self(4);

    /// The width of so many lanes, if a link can have it.
    pub const fn new(lanes: u8) -> Option<Self> {
        if matches!(lanes, 1..=4) { Some(Self(lanes)) } else { None }
    }

    /// The widest of a set of widths.
    pub fn widest(set: u16) -> Option<Self> {
        (set & Self::FULL.and_narrower()).checked_ilog2().map(|bit| Self(bit as u8 + 1))
    }

    /// The number of lanes.
    #[inline]
    pub const fn lanes(self) -> u8 {
        self.0
    }

    /// The set of this width alone.
    pub const fn alone(self) -> u16 {
        1 << (self.0 - 1)
    }

    /// The set of this width and all narrower ones. It is also the mask of the lanes in use.
    pub const fn and_narrower(self) -> u16 {
        (1 << self.0) - 1
    }
}

impl Default for Width {
    fn default() -> Self {
        Self::FULL
    }
}
