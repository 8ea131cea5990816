//! Joining QEMU's log of blocks and the kernel's log of loads into the code that ran.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::blocks::Block;
use super::lines::TracedModule;
use super::loads::{Load, OpenLoads};
use super::placement::Placement;
use crate::debug::Frame;
use crate::report::Message;

/// How many blocks wait before they are judged, so that the console has long told of their module. A load of hfi1
/// and a test of it take some 20,000.
const BACKLOG_BLOCKS: usize = 1 << 17;
/// A bound on the distinct places of one module.
const MAX_PLACEMENTS: usize = 4096;
const MAX_OOPSES: usize = 64;

/// The bytes of one module's code that ran, by their addresses in its file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Hits {
    ran: Vec<bool>,
    /// Whether a block ends with the byte. Only the tracker needs that.
    #[serde(skip)]
    ends_block: Vec<bool>,
}

impl Hits {
    fn new(size: usize) -> Self {
        Self { ran: vec![false; size], ends_block: vec![false; size] }
    }

    pub(super) fn add(&mut self, block: Range<usize>) {
        if !block.is_empty() {
            self.ends_block[block.end - 1] = true;
            self.ran[block].fill(true);
        }
    }

    pub(super) fn has(&self, address: u64) -> bool {
        self.ran.get(address as usize) == Some(&true)
    }

    /// Takes back the rest of a block that faulted at `address`, unless the code after it shows that it also ran whole.
    fn cut_block(&mut self, address: usize) {
        let Some(length) = self.ends_block.iter().skip(address).position(|&is_end| is_end) else { return };
        let end = address + length + 1;
        if !self.has(end as u64) {
            self.ran[address + 1..end].fill(false);
        }
    }
}

/// The code that ran, in each traced module.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Executed(pub(super) Vec<Hits>);

impl Executed {
    /// Adds what ran in another guest.
    pub fn merge(&mut self, other: Self) {
        if self.0.is_empty() {
            *self = other;
            return;
        }
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            ours.ran.iter_mut().zip(theirs.ran).for_each(|(ran, also)| *ran |= also);
        }
    }

    /// Whether no code at all was seen to run.
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|hits| !hits.ran.contains(&true))
    }
}

/// Follows one guest, in bounded memory.
pub struct Tracker {
    modules: Arc<[TracedModule]>,
    /// The placements of each module.
    placements: Vec<Vec<Placement>>,
    executed: Executed,
    loads: OpenLoads,
    backlog: VecDeque<Block>,
    is_in_oops: bool,
    /// The `RIP:` line of each oops.
    oopses: Vec<String>,
}

impl Tracker {
    /// A tracker of these `modules`.
    pub fn new(modules: Arc<[TracedModule]>) -> Self {
        Self {
            placements: modules.iter().map(|_| Vec::new()).collect(),
            executed: Executed(modules.iter().map(|module| Hits::new(module.code.bytes.len())).collect()),
            modules,
            loads: OpenLoads::default(),
            backlog: VecDeque::new(),
            is_in_oops: false,
            oopses: Vec::new(),
        }
    }

    /// Takes the next line of the console.
    pub fn scan(&mut self, line: &str) {
        let Some(Message { text, .. }) = Message::parse(line).filter(Message::is_from_kernel) else { return };
        if let Some(load) = self.loads.scan(text) {
            place(&load, &self.modules, &mut self.placements);
        }
        // `__die_header` counts the oopses as [#1], [#2] and so on.
        self.is_in_oops |= text.contains(" [#");
        if text.starts_with("RIP: ") && std::mem::take(&mut self.is_in_oops) && self.oopses.len() < MAX_OOPSES
        {
            self.oopses.push(text.to_owned());
        }
    }

    /// Takes the next block of QEMU's log.
    pub fn add(&mut self, block: Block) {
        self.backlog.push_back(block);
        if self.backlog.len() >= 2 * BACKLOG_BLOCKS {
            self.judge(BACKLOG_BLOCKS);
        }
    }

    /// Returns what ran, once both logs have ended.
    pub fn finish(&mut self) -> Executed {
        self.judge(self.backlog.len());
        let mut executed = std::mem::take(&mut self.executed);
        for ((module, placements), hits) in self.modules.iter().zip(&mut self.placements).zip(&mut executed.0)
        {
            placements.drain(..).for_each(|placement| placement.finish(hits));
            let faults = self.oopses.iter().filter_map(|line| Frame::parse(line));
            for address in faults.filter_map(|frame| module.address_of(&frame)) {
                hits.cut_block(address as usize);
            }
        }
        executed
    }

    fn judge(&mut self, blocks: usize) {
        self.loads.iter().for_each(|load| place(load, &self.modules, &mut self.placements));
        for block in self.backlog.drain(..blocks) {
            let modules = self.modules.iter().zip(&mut self.placements).zip(&mut self.executed.0);
            for ((module, placements), hits) in modules {
                placements.iter_mut().for_each(|placement| placement.observe(&block, &module.code, hits));
            }
        }
    }
}

/// Adds the places that `load` gives to any of the `modules`, unless they are known.
fn place(load: &Load, modules: &[TracedModule], placements: &mut [Vec<Placement>]) {
    for (module, known) in modules.iter().zip(placements) {
        for new in Placement::of(load, &module.name, &module.code) {
            if known.len() < MAX_PLACEMENTS && !known.iter().any(|old| old.is_at_same_place_as(&new)) {
                known.push(new);
            }
        }
    }
}

#[cfg(test)]
mod tests;
