//! When a port marks the packets that leave it with FECN.
//!
//! The settings are those of opa-fm's `STL_SWITCH_CONGESTION_SETTING`. What a threshold means in blocks is assumed.

use hfi1_wire::RECEIVE_BUFFER_BLOCKS;

#[derive(Clone, Copy, Default)]
pub(crate) struct Marking {
    /// From 1, for a queue of 15 sixteenths of a buffer, to 15, for one sixteenth. With 0 nothing is marked.
    pub(crate) threshold: u8,
    /// The fewest blocks of a packet that is marked.
    pub(crate) least_blocks: u8,
    /// The packets that are spared between two that are marked.
    pub(crate) interval: u16,
    /// Whether the port also marks while it lacks credits, and so is only a victim of congestion further on.
    pub(crate) marks_as_victim: bool,
    spared: u16,
}

impl Marking {
    /// Whether to mark a packet of so many `blocks`, which leaves `queued` behind on its VL.
    pub(crate) fn marks(&mut self, blocks: u32, queued: u32, is_victim: bool) -> bool {
        let is_congested =
            self.threshold != 0 && 16 * queued >= u32::from(16 - self.threshold) * RECEIVE_BUFFER_BLOCKS;
        if !is_congested || is_victim && !self.marks_as_victim || blocks < self.least_blocks.into() {
            return false;
        }
        self.spared = if self.spared < self.interval { self.spared + 1 } else { 0 };
        self.spared == 0
    }
}
