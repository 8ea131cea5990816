//! The most that one side of a comparison may hold.

pub(crate) const MAX_LINE_BYTES: u64 = 64 << 10;
pub(crate) const MAX_LINES: usize = 10_000_000;
pub(crate) const MAX_TEXT_BYTES: usize = 2 << 30;
pub(crate) const MAX_EVENT_NAMES: usize = 10_000;
pub(crate) const MAX_OWNERS: usize = 256;
