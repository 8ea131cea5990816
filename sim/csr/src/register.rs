//! What the table says of a register, and how an offset finds its row.

use std::fmt;
use std::marker::PhantomData;
use std::sync::LazyLock;

use crate::table::TABLE;
use crate::{BusAddr, Csr, Instance, PIO_WINDOW, RegisterId};

/// A part of the chip that is reset as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    /// Chip control and interrupts.
    Cce,
    /// Pins and buses outside the PCI function. They survive an FLR.
    Asic,
    /// Firmware authentication.
    Misc,
    /// The link: its controller, its control block and the 8051. Reset by `CCE_DC_CTRL`.
    Dc,
    /// The receive engine.
    Rxe,
    /// The transmit engine.
    Txe,
}

/// What the host's reads and writes do to a register's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Reads back what was written.
    ReadWrite,
    /// Only these bits take a write; the others belong to the chip.
    Writable(u64),
    /// Ignores writes.
    ReadOnly,
    /// Reads 0, and the owning unit decides what a write does.
    WriteOnly,
    /// A written 1 clears that bit.
    WriteOneToClear,
    /// Reads 0. A written 1 clears that bit of another register.
    Clears(RegisterId),
}

/// One row of the register table.
#[derive(Debug)]
pub struct RegisterInfo {
    /// The row's key.
    pub id: RegisterId,
    /// The driver's name for the register.
    pub name: &'static str,
    /// What the register is for.
    pub summary: &'static str,
    /// The part of the chip that the register is reset with.
    pub block: Block,
    /// Offset of the first instance in BAR 0.
    pub offset: u64,
    /// Number of instances.
    pub count: usize,
    /// Distance between instances, or between groups of `adjacent` ones.
    pub stride: u64,
    /// Instances that lie side by side.
    pub adjacent: usize,
    /// Value after a reset.
    pub reset: u64,
    /// Access rule.
    pub access: Access,
    /// Splits a value into its fields, as in `Type { field: 1, .. }`. A register without fields gives its number.
    pub describe: fn(u64) -> String,
}

impl RegisterInfo {
    /// The whole table, block by block.
    pub fn all() -> &'static [Self] {
        TABLE
    }

    /// The register's instance numbered `index`, if it has so many.
    pub fn instance(&self, index: usize) -> Option<Location> {
        (index < self.count).then_some(Location { id: self.id, index: index as u16 })
    }

    /// The row that Linux calls `name`. Case and underscores do not count.
    pub fn named(name: &str) -> Option<&'static Self> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|&byte| byte != b'_').map(|byte| byte.to_ascii_uppercase())
        }
        TABLE.iter().find(|info| letters(info.name).eq(letters(name)))
    }
}

/// Where each row's instances start in a register file, and last, the file's length.
pub(crate) static FIRST_CELL: [usize; TABLE.len() + 1] = {
    let mut first = [0; TABLE.len() + 1];
    let mut row = 0;
    while row < TABLE.len() {
        first[row + 1] = first[row] + TABLE[row].count;
        row += 1;
    }
    first
};

/// A type that gives meaning to a register's 64 bits.
pub trait Value: Copy {
    /// Interprets raw bits.
    fn from_raw(raw: u64) -> Self;
    /// The raw bits.
    fn raw(self) -> u64;
}

impl Value for u64 {
    fn from_raw(raw: u64) -> Self {
        raw
    }

    fn raw(self) -> u64 {
        self
    }
}

impl Value for BusAddr {
    fn from_raw(raw: u64) -> Self {
        Self(raw)
    }

    fn raw(self) -> u64 {
        self.0
    }
}

/// A register that exists once for each `I` and holds a `V`.
#[derive(Clone, Copy, Debug)]
pub struct Register<I, V> {
    pub(crate) id: RegisterId,
    pub(crate) first_cell: usize,
    types: PhantomData<(I, V)>,
}

impl<I: Instance, V: Value> Register<I, V> {
    pub(crate) const fn new(id: RegisterId) -> Self {
        Self { id, first_cell: FIRST_CELL[id as usize], types: PhantomData }
    }

    /// The instance that belongs to `instance`.
    pub fn at(self, instance: I) -> Location {
        Location { id: self.id, index: instance.index() as u16 }
    }
}

/// One instance of one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location {
    id: RegisterId,
    index: u16,
}

const PAGE_BYTES: u64 = 4096;
type Page = [Option<Location>; PAGE_BYTES as usize / 8];

/// The register at each offset, page by page, so that decoding is two lookups.
static PAGES: LazyLock<Vec<Option<Box<Page>>>> = LazyLock::new(|| {
    let mut pages = vec![None; (PIO_WINDOW / PAGE_BYTES) as usize];
    for location in Location::all() {
        let offset = location.offset();
        let page = pages[(offset / PAGE_BYTES) as usize].get_or_insert_with(|| Box::new([None; _]));
        page[(offset % PAGE_BYTES / 8) as usize] = Some(location);
    }
    pages
});

impl Location {
    /// The register that holds the byte at `offset` of BAR 0.
    #[inline]
    pub fn decode(offset: u64) -> Option<Self> {
        PAGES.get((offset / PAGE_BYTES) as usize)?.as_ref()?[(offset % PAGE_BYTES / 8) as usize]
    }

    /// Every instance of every register.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().flat_map(|info| (0..info.count).map(|index| Self { id: info.id, index: index as u16 }))
    }

    /// The register's row of the table.
    pub fn info(self) -> &'static RegisterInfo {
        &TABLE[self.id as usize]
    }

    /// The number of this instance of the register.
    pub fn index(self) -> usize {
        self.index.into()
    }

    /// This instance's offset in BAR 0.
    pub fn offset(self) -> u64 {
        let info = self.info();
        let index = u64::from(self.index);
        let adjacent = info.adjacent as u64;
        info.offset + index / adjacent * info.stride + index % adjacent * 8
    }

    /// The register and its instance, as a value to match on.
    #[inline]
    pub fn csr(self) -> Csr {
        Csr::new(self.id, self.index.into())
    }

    pub(crate) fn sibling(self, id: RegisterId) -> Self {
        Self { id, ..self }
    }

    pub(crate) fn cell(self) -> usize {
        FIRST_CELL[self.id as usize] + usize::from(self.index)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.info() {
            RegisterInfo { name, count: 1, .. } => f.write_str(name),
            RegisterInfo { name, .. } => write!(f, "{name}[{}]", self.index),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Flow, RcvContext, SendContext, reg};

    #[test]
    fn no_two_registers_share_an_offset() {
        for location in Location::all() {
            assert_eq!(Location::decode(location.offset()), Some(location), "{location}");
        }
    }

    #[test]
    fn strides_follow_the_address_map() {
        let flow = (RcvContext::wrapping(3), Flow::wrapping(5));
        assert_eq!(reg::RCV_TID_FLOW_TABLE.at(flow).offset(), 0x130_3828);
        assert_eq!(reg::SEND_CTXT_CREDIT_FORCE.at(SendContext::wrapping(143)).offset(), 0x190_8f28);
        assert_eq!(Location::decode(0x127_fff8).unwrap().to_string(), "RCV_ARRAY[65535]");
        assert_eq!(Location::decode(0x128_0000), None);
        assert_eq!(Location::decode(u64::MAX), None);
    }

    #[test]
    fn a_clear_register_has_as_many_instances_as_its_target() {
        for info in TABLE {
            if let Access::Clears(target) = info.access {
                assert_eq!(info.count, TABLE[target as usize].count, "{}", info.name);
            }
        }
    }
}
