//! From the addresses that the device uses to the client's memory.

use std::ops::{Range, RangeInclusive};

use hfi1_model::BusAddr;
use rangemap::RangeInclusiveMap;

use super::backing::{Backing, FileId, MemoryFile};
use crate::codec::{AccessMode, Map, Rights};
use crate::refusal::Refusal;

/// 1 GiB in scattered pages, and four times what Linux's VFIO allows.
pub(super) const MAX_RANGES: usize = 1 << 18;
/// A bound on the files behind the ranges, each of which holds a descriptor open.
pub(super) const MAX_FILES: usize = 64;

/// Why a DMA stopped. What lay before that place has been transferred, as on a bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DmaError {
    /// The address is not mapped, or not for this direction.
    Forbidden,
    /// Mapped without a descriptor.
    NoFile,
    /// The address is mapped, but its file has since been cut short.
    Shrunk,
}

/// What a range leads to. It holds for any part of the range, so ranges can be split and joined.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Target {
    rights: Rights,
    /// A place in [`DmaMap::files`].
    file: Option<u8>,
    /// Added to an address, with wrapping, it gives the offset in the file.
    shift: u64,
}

/// A file, for as long as any address leads to it.
struct OpenFile {
    backing: Backing,
    /// How many addresses do. That can be all 2^64.
    addresses: u128,
}

pub(crate) struct DmaMap {
    ranges: RangeInclusiveMap<u64, Target>,
    files: [Option<OpenFile>; MAX_FILES],
    /// The range of the last DMA. Without an IOMMU, nearly every DMA falls into the same one.
    last_hit: Option<(RangeInclusive<u64>, Target)>,
}

impl Default for DmaMap {
    fn default() -> Self {
        Self { ranges: RangeInclusiveMap::new(), files: [const { None }; _], last_hit: None }
    }
}

impl DmaMap {
    pub(super) fn knows(&self, id: FileId) -> bool {
        self.files.iter().flatten().any(|open| open.backing.id == id)
    }

    pub(super) fn map(&mut self, map: &Map, file: Option<MemoryFile>) -> Result<(), Refusal> {
        if self.ranges.overlaps(&map.addresses) {
            return Err(Refusal::Overlap);
        }
        if self.ranges.len() >= MAX_RANGES {
            return Err(Refusal::TooManyRanges);
        }
        let file = file.map(|file| self.back(map, file)).transpose()?;
        let shift = map.file_offset.wrapping_sub(*map.addresses.start());
        self.ranges.insert(map.addresses.clone(), Target { rights: map.rights, file, shift });
        Ok(())
    }

    /// Behind an IOMMU, QEMU unmaps many ranges at once, or none, although the protocol asks for exactly one.
    pub(crate) fn unmap(&mut self, addresses: RangeInclusive<u64>) -> Result<(), Refusal> {
        if addresses == (0..=u64::MAX) {
            *self = Self::default();
            return Ok(());
        }
        let splits = |(range, _): (&RangeInclusive<u64>, _)| {
            range.start() < addresses.start() && addresses.end() < range.end()
        };
        if self.ranges.len() >= MAX_RANGES && self.ranges.get_key_value(addresses.start()).is_some_and(splits)
        {
            return Err(Refusal::TooManyRanges);
        }
        self.last_hit = None;
        self.release_files(&addresses);
        self.ranges.remove(addresses);
        Ok(())
    }

    /// The place of a backing of `file` that covers `map`, whose addresses now count for it.
    fn back(&mut self, map: &Map, file: MemoryFile) -> Result<u8, Refusal> {
        let mode = map.mode.unwrap_or_default();
        let limit = match mode {
            AccessMode::Mmap => file.bytes,
            // A file such as /proc/PID/mem has no length.
            AccessMode::FileIo if file.bytes == 0 => u64::MAX,
            AccessMode::FileIo => file.bytes,
        };
        let last = map.file_offset.checked_add(map.addresses.end() - map.addresses.start());
        let end = last.filter(|&last| last < limit).ok_or(Refusal::BeyondFile)? + 1;
        let addresses = count(&map.addresses);
        for (place, open) in (0..).zip(&mut self.files) {
            if let Some(open) = open
                && open.backing.id == file.id
                && open.backing.serves(end, mode, map.rights.write)
            {
                open.addresses += addresses;
                return Ok(place);
            }
        }
        let place = self.files.iter().position(Option::is_none).ok_or(Refusal::TooManyFiles)?;
        self.files[place] =
            Some(OpenFile { backing: Backing::new(file, mode, map.rights.write)?, addresses });
        Ok(place as u8)
    }

    /// Closes each file that only `addresses` lead to, so that the client can free its memory.
    fn release_files(&mut self, addresses: &RangeInclusive<u64>) {
        for (range, target) in self.ranges.overlapping(addresses) {
            let Some(place) = target.file else { continue };
            let shared = *range.start().max(addresses.start())..=*range.end().min(addresses.end());
            let file = &mut self.files[usize::from(place)];
            if let Some(open) = file {
                open.addresses -= count(&shared);
            }
            file.take_if(|open| open.addresses == 0);
        }
    }

    pub(super) fn read(&mut self, address: BusAddr, into: &mut [u8]) -> Result<(), DmaError> {
        let allowed = |rights: Rights| rights.read;
        self.walk(address, into.len(), allowed, |backing, offset, part| backing.read(offset, &mut into[part]))
    }

    pub(super) fn write(&mut self, address: BusAddr, data: &[u8]) -> Result<(), DmaError> {
        let allowed = |rights: Rights| rights.write;
        self.walk(address, data.len(), allowed, |backing, offset, part| backing.write(offset, &data[part]))
    }

    /// Hands `copy` each file and offset in turn, with the part of the buffer that belongs there.
    #[inline]
    fn walk(
        &mut self,
        address: BusAddr,
        bytes: usize,
        allowed: impl Fn(Rights) -> bool,
        mut copy: impl FnMut(&mut Backing, u64, Range<usize>) -> bool,
    ) -> Result<(), DmaError> {
        let mut done = 0;
        while done < bytes {
            let first = address.0.checked_add(done as u64).ok_or(DmaError::Forbidden)?;
            let found = self.find(first).filter(|(_, target)| allowed(target.rights));
            let (last, target) = found.ok_or(DmaError::Forbidden)?;
            let piece = (last - first).min((bytes - done - 1) as u64) as usize + 1;
            let open = target.file.and_then(|place| self.files[usize::from(place)].as_mut());
            let backing = &mut open.ok_or(DmaError::NoFile)?.backing;
            if !copy(backing, first.wrapping_add(target.shift), done..done + piece) {
                return Err(DmaError::Shrunk);
            }
            done += piece;
        }
        Ok(())
    }

    /// The last address and the target of the range that holds `address`.
    #[inline]
    fn find(&mut self, address: u64) -> Option<(u64, Target)> {
        if !self.last_hit.as_ref().is_some_and(|(range, _)| range.contains(&address)) {
            self.last_hit =
                self.ranges.get_key_value(&address).map(|(range, &target)| (range.clone(), target));
        }
        self.last_hit.as_ref().map(|(range, target)| (*range.end(), *target))
    }
}

fn count(addresses: &RangeInclusive<u64>) -> u128 {
    u128::from(addresses.end() - addresses.start()) + 1
}
