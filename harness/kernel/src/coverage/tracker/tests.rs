use object::SectionIndex;

use super::*;
use crate::coverage::code::Code;
use crate::debug::{Section, Symbol};

const TEXT: Range<u64> = 0..0x400;
const INIT: Range<u64> = 0x400..0x440;
/// A place in the text whose bytes are all relocated or patched.
const PATCHED: Range<u64> = 0x300..0x308;

/// Bytes that do not repeat at any distance used here.
fn byte_at(address: u64) -> u8 {
    ((address * address / 7) ^ (address >> 3)) as u8
}

fn tracker() -> Tracker {
    let section = |name: &str, addresses| Section { index: SectionIndex(0), name: name.into(), addresses };
    let bytes = (0..INIT.end).map(|address| Some(byte_at(address)).filter(|_| !PATCHED.contains(&address)));
    let code =
        Code { sections: vec![section(".text", TEXT), section(".init.text", INIT)], bytes: bytes.collect() };
    let probe = Symbol { name: "probe".into(), address: 0x100, extent: Some(0x100), is_function: true };
    Tracker::new([TracedModule::without_lines("hfi1", code, vec![probe])].into())
}

impl Tracker {
    fn load(&mut self, heading: &str, text: u64, init: u64) {
        self.scan(&format!("<7>[ 1.0] [7] {heading}:"));
        self.scan("<7>[ 1.0] [8] Final section addresses for other:");
        for (address, name) in [(text, ".text"), (text + 0x1000, ".data"), (init, ".init.text")] {
            self.scan(&format!("<7>[ 1.0] [7] \t{address:#x} 0x00000010 {name}"));
            self.scan(&format!("<7>[ 1.0] [8] \t0x900000 0x00000010 {name}"));
        }
    }

    fn run(&mut self, address: u64, in_file: Range<u64>) {
        self.add(Block { address, bytes: in_file.map(byte_at).collect() });
    }

    fn run_other_code(&mut self, address: u64, length: usize) {
        self.add(Block { address, bytes: vec![0x5a; length] });
    }

    fn ranges(&mut self) -> Vec<(u64, u64)> {
        let hits = self.finish().0.remove(0);
        let ran: Vec<_> = (0..INIT.end).filter(|&address| hits.has(address)).collect();
        ran.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1] + 1)).collect()
    }
}

const HFI1: &str = "Final section addresses for hfi1";

#[test]
fn every_load_counts_however_late_the_console_tells_of_it() {
    let mut tracker = tracker();
    tracker.run(0x20000, 0x400..0x410);
    tracker.run(0x10000, 0..0x80);
    tracker.run(0x30100, 0x100..0x180);
    tracker.load(HFI1, 0x10000, 0x20000);
    tracker.load("final section addresses", 0x30000, 0x20000);
    assert_eq!(tracker.ranges(), [(0, 0x80), (0x100, 0x180), (0x400, 0x410)]);
}

#[test]
fn other_code_at_the_same_addresses_does_not_count_even_where_it_cannot_differ() {
    let mut tracker = tracker();
    tracker.load(HFI1, 0x10000, 0x20000);
    let run_stranger = |tracker: &mut Tracker| {
        tracker.run_other_code(0x10200, 20);
        tracker.run_other_code(0x10300, 5);
        tracker.run(0x10280, 0x280..0x283);
        tracker.run_other_code(0x10220, 20);
    };
    run_stranger(&mut tracker);
    tracker.run(0x10000, 0..4);
    tracker.run(0x10004, 4..0x80);
    run_stranger(&mut tracker);
    tracker.run(0x10100, 0x100..0x180);
    assert_eq!(tracker.ranges(), [(0, 0x80), (0x100, 0x180)]);
}

#[test]
fn a_module_that_barely_ran_counts_and_one_of_another_name_does_not() {
    for (heading, expected) in [(HFI1, vec![(0x400, 0x404)]), ("Final section addresses for qib", vec![])] {
        let mut tracker = tracker();
        tracker.load(heading, 0x10000, 0x20000);
        tracker.run(0x20000, 0x400..0x404);
        tracker.run_other_code(0x20010, 20);
        assert_eq!(tracker.ranges(), expected);
    }
}

#[test]
fn an_oops_cuts_its_block_short_and_a_warning_does_not() {
    for (heading, end) in [("Oops: 0002 [#1] SMP", 0x111), ("WARNING: CPU: 0", 0x180)] {
        let mut tracker = tracker();
        tracker.load(HFI1, 0x10000, 0x20000);
        tracker.run(0x10100, 0x100..0x180);
        tracker.scan(&format!("<4>[ 2.0] {heading}"));
        tracker.scan("<4>[ 2.0] RIP: 0010:probe+0x10/0x100 [hfi1]");
        assert_eq!(tracker.ranges(), [(0x100, end)]);
    }
}

#[test]
fn an_endless_log_is_judged_as_it_comes() {
    let mut tracker = tracker();
    tracker.load(HFI1, 0x10000, 0x20000);
    tracker.run(0x10000, 0..0x80);
    (0..3 * BACKLOG_BLOCKS).for_each(|_| tracker.run_other_code(0x50000, 1));
    assert!(tracker.backlog.len() < 2 * BACKLOG_BLOCKS);
    assert_eq!(tracker.ranges(), [(0, 0x80)]);
}
