//! From the addresses that the device uses to the client's memory.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::Ordering;

use hfi1_model::BusAddr;
use rangemap::RangeInclusiveMap;
use vm_memory::{Bytes, VolatileSlice};

use super::backing::{Backing, FileId, MemoryFile};
use crate::codec::{Map, Rights};
use crate::refusal::Refusal;

/// 1 GiB in scattered pages, and four times what Linux's VFIO allows.
pub(super) const MAX_RANGES: usize = 1 << 18;
/// Each holds a descriptor open.
pub(super) const MAX_FILES: usize = 64;

/// Why a DMA stopped. What lay before that place has been transferred, as on a bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    /// Not mapped, or not for this direction.
    Forbidden,
    /// Mapped without a descriptor.
    NoFile,
    /// Mapped, but its file has since been cut short.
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

pub(crate) struct DmaMap {
    ranges: RangeInclusiveMap<u64, Target>,
    files: Vec<Option<Backing>>,
    /// Without an IOMMU, nearly every DMA falls into the same range.
    last_hit: Option<(RangeInclusive<u64>, Target)>,
}

impl Default for DmaMap {
    fn default() -> Self {
        Self { ranges: RangeInclusiveMap::new(), files: Vec::new(), last_hit: None }
    }
}

impl DmaMap {
    pub(super) fn knows(&self, id: FileId) -> bool {
        self.files.iter().flatten().any(|backing| backing.id == id)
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
        self.ranges.remove(addresses);
        Ok(())
    }

    /// The place of a mapping of `file` that covers `map`.
    fn back(&mut self, map: &Map, file: MemoryFile) -> Result<u8, Refusal> {
        let last = map.file_offset.checked_add(map.addresses.end() - map.addresses.start());
        let end = last.filter(|&last| last < file.bytes).ok_or(Refusal::BeyondFile)? + 1;
        let fits = |backing: &Backing| backing.id == file.id && backing.serves(end, map.rights.write);
        if let Some(place) = self.files.iter().position(|place| place.as_ref().is_some_and(fits)) {
            return Ok(place as u8);
        }
        self.close_unused_files();
        let place = self.files.iter().position(Option::is_none).ok_or(Refusal::TooManyFiles)?;
        self.files[place] = Some(Backing::new(file, map.rights.write)?);
        Ok(place as u8)
    }

    /// Not done at each unmap: behind an IOMMU, the last page of a file comes and goes all the time.
    fn close_unused_files(&mut self) {
        let mut kept: Vec<_> = std::iter::repeat_with(|| None).take(MAX_FILES).collect();
        for place in self.ranges.iter().filter_map(|(_, target)| target.file).map(usize::from) {
            if let Some(backing) = self.files[place].take() {
                kept[place] = Some(backing);
            }
        }
        self.files = kept;
    }

    pub(super) fn read(&mut self, address: BusAddr, into: &mut [u8]) -> Result<(), Fault> {
        let allowed = |rights: Rights| rights.read;
        self.walk(address, into.len(), allowed, |memory, part| {
            memory.copy_to(&mut into[part]);
        })
    }

    pub(super) fn write(&mut self, address: BusAddr, data: &[u8]) -> Result<(), Fault> {
        let allowed = |rights: Rights| rights.write;
        self.walk(address, data.len(), allowed, |memory, part| store(memory, &data[part]))
    }

    /// Hands `copy` each piece of memory in turn, with the part of the buffer that belongs to it.
    #[inline]
    fn walk(
        &mut self,
        address: BusAddr,
        bytes: usize,
        allowed: impl Fn(Rights) -> bool,
        mut copy: impl FnMut(VolatileSlice, Range<usize>),
    ) -> Result<(), Fault> {
        let mut done = 0;
        while done < bytes {
            let first = address.0.checked_add(done as u64).ok_or(Fault::Forbidden)?;
            let found = self.find(first).filter(|(_, target)| allowed(target.rights));
            let (last, target) = found.ok_or(Fault::Forbidden)?;
            let piece = (last - first).min((bytes - done - 1) as u64) as usize + 1;
            let backing = target.file.and_then(|place| self.files[usize::from(place)].as_mut());
            let copy = |memory: VolatileSlice| copy(memory, done..done + piece);
            if !backing.ok_or(Fault::NoFile)?.access(first.wrapping_add(target.shift), piece, copy) {
                return Err(Fault::Shrunk);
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

/// A CPU that sees an aligned word sees all of it, and all that was written before it.
#[inline]
fn store(memory: VolatileSlice, data: &[u8]) {
    let as_word = |word| memory.store(u64::from_ne_bytes(word), 0, Ordering::Release).is_ok();
    if !data.try_into().is_ok_and(as_word) {
        memory.copy_from(data);
    }
}
