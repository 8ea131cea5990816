use std::fs::File;
use std::ops::RangeInclusive;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use hfi1_bus::testbench::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use rustix::fs::{MemfdFlags, memfd_create};

use super::dma::{MAX_FILES, MAX_RANGES};
use super::*;
use crate::codec::{AccessMode, Rights};

const BOTH: Rights = Rights { read: true, write: true };
/// The reference covers so many addresses, at the bottom or at the top of the address space.
const SPAN: usize = 64;
const FILE_BYTES: usize = 48;

fn memfd(name: &str, bytes: usize) -> File {
    let file = File::from(memfd_create(name, MemfdFlags::CLOEXEC).unwrap());
    file.set_len(bytes as u64).unwrap();
    file
}

fn arriving(file: &File) -> MemoryFile {
    MemoryFile::inspect(file.try_clone().unwrap().into()).unwrap()
}

fn map(addresses: RangeInclusive<u64>, file_offset: u64) -> Map {
    Map { addresses, file_offset, rights: BOTH, mode: None }
}

#[derive(Clone, Debug)]
enum Step {
    Map { file: Option<usize>, offset: usize, rights: Rights, mode: AccessMode },
    Unmap,
    UnmapAll,
    Read,
    Write(u8),
}

/// A step, with the first address and the length that it applies to.
fn step() -> impl Strategy<Value = (Step, usize, usize)> {
    let rights = (prop::bool::weighted(0.9), prop::bool::weighted(0.9));
    let mode = prop_oneof![Just(AccessMode::Mmap), Just(AccessMode::FileIo)];
    let map = (prop::option::weighted(0.9, 0..2usize), 0..FILE_BYTES, rights, mode).prop_map(
        |(file, offset, (read, write), mode)| Step::Map {
            file,
            offset,
            rights: Rights { read, write },
            mode,
        },
    );
    let step = prop_oneof![
        30 => map,
        4 => Just(Step::Unmap),
        1 => Just(Step::UnmapAll),
        15 => Just(Step::Read),
        15 => any::<u8>().prop_map(Step::Write),
    ];
    // Coarse places make ranges touch, so that buffers span them.
    let coarse = (0..SPAN / 8, 1..3usize).prop_map(|(first, length)| (first * 8, length * 8));
    (step, prop_oneof![coarse, (0..SPAN, 1..20usize)])
        .prop_map(|(step, (first, length))| (step, first, length))
}

/// For one address: its rights, and its file and offset.
type Cell = Option<(Rights, Option<(usize, usize)>)>;

fn resolve(cells: &[Cell], address: usize, allowed: fn(Rights) -> bool) -> Result<(usize, usize), DmaError> {
    let cell = cells.get(address).copied().flatten().filter(|&(rights, _)| allowed(rights));
    cell.ok_or(DmaError::Forbidden)?.1.ok_or(DmaError::NoFile)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_map_agrees_with_a_table_of_single_bytes(steps in vec(step(), 0..80), at_top: bool) {
        let base = if at_top { u64::MAX - (SPAN as u64 - 1) } else { 0 };
        let files = [memfd("a", FILE_BYTES), memfd("b", FILE_BYTES)];
        let (mut cells, mut contents) = ([None; SPAN], [[0u8; FILE_BYTES]; 2]);
        let mut memory = DmaMap::default();

        for (step, first, length) in steps {
            let inside = first..(first + length).min(SPAN);
            let addresses = base + first as u64..=base + (inside.end - 1) as u64;
            let address = BusAddr(*addresses.start());
            match step {
                Step::Map { file, offset, rights, mode } => {
                    let expected = if cells[inside.clone()].iter().any(Option::is_some) {
                        Err(Refusal::Overlap)
                    } else if file.is_some() && offset + inside.len() > FILE_BYTES {
                        Err(Refusal::BeyondFile)
                    } else {
                        for (cell, offset) in cells[inside].iter_mut().zip(offset..) {
                            *cell = Some((rights, file.map(|file| (file, offset))));
                        }
                        Ok(())
                    };
                    let map = Map { addresses, file_offset: offset as u64, rights, mode: Some(mode) };
                    prop_assert_eq!(memory.map(&map, file.map(|file| arriving(&files[file]))), expected);
                }
                Step::Unmap => {
                    cells[inside].fill(None);
                    prop_assert_eq!(memory.unmap(addresses), Ok(()));
                }
                Step::UnmapAll => {
                    cells.fill(None);
                    prop_assert_eq!(memory.unmap(0..=u64::MAX), Ok(()));
                }
                Step::Read => {
                    let byte =
                        |place| resolve(&cells, place, |it| it.read).map(|(file, at)| contents[file][at]);
                    let expected: Result<Vec<u8>, _> = (first..first + length).map(byte).collect();
                    let mut found = vec![0; length];
                    prop_assert_eq!(memory.read(address, &mut found).map(|()| found), expected);
                }
                Step::Write(seed) => {
                    let data: Vec<u8> = (0..length as u8).map(|place| seed.wrapping_add(place)).collect();
                    let expected = (first..).zip(&data).try_for_each(|(place, &byte)| {
                        resolve(&cells, place, |it| it.write).map(|(file, at)| contents[file][at] = byte)
                    });
                    prop_assert_eq!(memory.write(address, &data), expected);
                }
            }
            for (index, file) in files.iter().enumerate() {
                let is_used = cells.iter().flatten().any(|(_, place)| place.is_some_and(|(file, _)| file == index));
                prop_assert_eq!(memory.knows(arriving(file).id), is_used);
            }
        }
        for (file, expected) in files.iter().zip(contents) {
            let mut found = [0; FILE_BYTES];
            file.read_exact_at(&mut found, 0).unwrap();
            prop_assert_eq!(found, expected);
        }
    }
}

#[test]
fn many_ranges_of_one_file_share_one_mapping() {
    let (file, mut memory) = (memfd("mapped-once", 100 << 12), DmaMap::default());
    for page in 0..100 {
        memory.map(&map(page << 16..=(page << 16) + 4095, page << 12), Some(arriving(&file))).unwrap();
    }
    let mappings = || std::fs::read_to_string("/proc/self/maps").unwrap().matches("mapped-once").count();
    assert_eq!(mappings(), 1);
    memory.unmap(0..=99 << 16).unwrap();
    assert_eq!(mappings(), 1);
    memory.unmap(99 << 16..=100 << 16).unwrap();
    assert_eq!(mappings(), 0);
}

#[test]
fn a_file_may_shrink_or_grow() {
    let (file, mut memory) = (memfd("ram", 8192), DmaMap::default());
    memory.map(&map(0..=8191, 0), Some(arriving(&file))).unwrap();
    file.set_len(4096).unwrap();
    assert_eq!(memory.write(BusAddr(4088), &[1; 8]), Ok(()));
    assert_eq!(memory.write(BusAddr(4096), &[1; 8]), Err(DmaError::Shrunk));
    assert_eq!(memory.read(BusAddr(4090), &mut [0; 8]), Err(DmaError::Shrunk));

    file.set_len(16384).unwrap();
    memory.map(&map(8192..=24575, 0), Some(arriving(&file))).unwrap();
    assert_eq!(memory.write(BusAddr(8192), &[2; 16384]), Ok(()));
    assert_eq!(memory.write(BusAddr(0), &[3; 8]), Err(DmaError::Shrunk), "the first mapping stays lost");
    assert_eq!(std::io::read_to_string(file).unwrap().as_bytes(), [2; 16384]);
}

#[test]
fn a_file_that_is_open_for_reading_maps_only_for_reading() {
    let file = memfd("rom", 4096);
    let file = File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).unwrap();
    for mode in [AccessMode::Mmap, AccessMode::FileIo].map(Some) {
        let mut memory = DmaMap::default();
        let rom = Map { rights: Rights { read: true, write: false }, mode, ..map(0..=4095, 0) };
        memory.map(&rom, Some(arriving(&file))).unwrap();
        assert_eq!(memory.read(BusAddr(0), &mut [0; 8]), Ok(()));
        let ram = memory.map(&Map { mode, ..map(4096..=8191, 0) }, Some(arriving(&file)));
        assert_eq!(ram, Err(Refusal::Unmappable(rustix::io::Errno::ACCESS)));
    }
}

#[test]
fn file_io_reaches_a_file_that_cannot_be_mapped() {
    let (text, mut found, mut memory) = (b"in this process", [0; 15], DmaMap::default());
    let rights = Rights { read: true, write: false };
    let range = Map { rights, mode: Some(AccessMode::FileIo), ..map(0..=14, text.as_ptr().addr() as u64) };
    memory.map(&range, Some(arriving(&File::open("/proc/self/mem").unwrap()))).unwrap();
    memory.read(BusAddr(0), &mut found).unwrap();
    assert_eq!(&found, text);
}

#[test]
fn files_are_limited_until_one_falls_out_of_use() {
    let mut memory = DmaMap::default();
    let add = |memory: &mut DmaMap, at| memory.map(&map(at..=at, 0), Some(arriving(&memfd("ram", 1))));
    (1..=MAX_FILES as u64).try_for_each(|at| add(&mut memory, at)).unwrap();
    assert_eq!(add(&mut memory, 0), Err(Refusal::TooManyFiles));
    memory.unmap(5..=5).unwrap();
    assert_eq!(add(&mut memory, 0), Ok(()));
}

#[test]
fn ranges_are_limited_whether_mapped_or_split() {
    let mut memory = DmaMap::default();
    (1..=MAX_RANGES as u64).try_for_each(|at| memory.map(&map(at * 8..=at * 8 + 2, 0), None)).unwrap();
    assert_eq!(memory.map(&map(0..=0, 0), None), Err(Refusal::TooManyRanges));
    assert_eq!(memory.unmap(9..=9), Err(Refusal::TooManyRanges));
    assert_eq!(memory.unmap(8..=10), Ok(()));
    assert_eq!(memory.map(&map(0..=0, 0), None), Ok(()));
}
