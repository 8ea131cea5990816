//! The values of one chip's registers.

use crate::reg::{CCE_STATUS, SEND_DMA_CTRL, SEND_DMA_STATUS};
use crate::register::FIRST_CELL;
use crate::{Access, Block, Csr, Engine, Instance, Location, Register, RegisterInfo, Slot, Value};

/// The number of registers. A constant length lets the compiler drop the bounds check of most accesses.
const CELLS: usize = FIRST_CELL[FIRST_CELL.len() - 1];

/// Storage for every register. Units keep their visible state here, so most reads are plain lookups.
#[derive(Clone)]
pub struct RegisterFile {
    cells: Box<[u64; CELLS]>,
}

/// A write by the host that the access rule has already been applied to.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    /// The register.
    pub csr: Csr,
    /// The register's value before the write.
    pub previous: u64,
    /// The value that the host wrote.
    pub value: u64,
}

impl Write {
    /// The bits that went from 0 to 1.
    pub fn rising<V: Value>(&self) -> V {
        V::from_raw(self.value & !self.previous)
    }

    /// The bits that went from 1 to 0.
    pub fn falling<V: Value>(&self) -> V {
        V::from_raw(self.previous & !self.value)
    }

    /// What the host wrote, split into fields.
    pub fn fields<V: Value>(&self) -> V {
        V::from_raw(self.value)
    }
}

impl Default for RegisterFile {
    fn default() -> Self {
        let mut file = Self { cells: vec![0; CELLS].try_into().expect("it has that length") };
        file.reset(|_| true);
        file
    }
}

impl RegisterFile {
    /// Gives the registers of the chosen blocks their reset values.
    pub fn reset(&mut self, chosen: impl Fn(Block) -> bool) {
        for info in RegisterInfo::all().iter().filter(|info| chosen(info.block)) {
            let cells = &mut self.cells[FIRST_CELL[info.id as usize]..][..info.count];
            // Nearly all reset values are 0, which is one `memset`.
            if info.reset == 0 { cells.fill(0) } else { cells.fill(info.reset) }
        }
    }

    /// A register's value as the chip sees it.
    #[inline]
    pub fn get<I: Instance, V: Value>(&self, register: Register<I, V>, instance: I) -> V {
        V::from_raw(self.cells[register.first_cell + instance.index()])
    }

    /// Sets a register as the chip does, whatever its access rule.
    #[inline]
    pub fn set<I: Instance, V: Value>(&mut self, register: Register<I, V>, instance: I, value: V) {
        self.cells[register.first_cell + instance.index()] = value.raw();
    }

    /// Reads, changes and stores a register as the chip does, whatever its access rule.
    #[inline]
    pub fn update<I: Instance, V: Value>(
        &mut self,
        register: Register<I, V>,
        instance: I,
        change: impl FnOnce(V) -> V,
    ) {
        self.set(register, instance, change(self.get(register, instance)));
    }

    /// Adds to a counter, which wraps at its width.
    #[inline]
    pub fn count<I: Instance>(&mut self, counter: Register<I, u64>, instance: I, amount: usize) {
        let width = match counter.at(instance).info().access {
            Access::Writable(bits) => bits,
            Access::ReadWrite
            | Access::ReadOnly
            | Access::WriteOnly
            | Access::WriteOneToClear
            | Access::Clears(_) => u64::MAX,
        };
        self.update(counter, instance, |count| count.wrapping_add(amount as u64) & width);
    }

    /// Entry `index` of a table that packs eight one-byte entries into each register.
    #[inline]
    pub fn byte<const N: usize>(&self, table: Register<Slot<N>, u64>, index: usize) -> u8 {
        self.get(table, Slot::at(index / 8)).to_le_bytes()[index % 8]
    }

    /// Whether the data path is frozen.
    #[inline]
    pub fn frozen(&self) -> bool {
        self.get(CCE_STATUS, ()) != 0
    }

    /// Whether an SDMA engine is enabled, and neither halted nor frozen.
    #[inline]
    pub fn engine_runs(&self, engine: Engine) -> bool {
        self.get(SEND_DMA_CTRL, engine).enable()
            && !self.get(SEND_DMA_STATUS, engine).halted()
            && !self.frozen()
    }

    /// A register's stored value, even where the host cannot read it.
    pub fn stored(&self, location: Location) -> u64 {
        self.cells[location.cell()]
    }

    /// A register's value as the host reads it.
    #[inline]
    pub fn host_read(&self, location: Location) -> u64 {
        match location.info().access {
            Access::WriteOnly => 0,
            Access::ReadWrite
            | Access::Writable(_)
            | Access::ReadOnly
            | Access::WriteOneToClear
            | Access::Clears(_) => self.cells[location.cell()],
        }
    }

    /// Applies the host's write of the bits of `value` that `lanes` selects.
    #[inline]
    pub fn host_write(&mut self, location: Location, value: u64, lanes: u64) -> Write {
        let previous = self.cells[location.cell()];
        let ones = value & lanes;
        let merged = previous & !lanes | ones;
        let (cell, stored, value) = match location.info().access {
            Access::ReadWrite => (location.cell(), merged, merged),
            // The chip's own bits count as written only where they were, for a 1 there may be a command.
            Access::Writable(bits) => {
                (location.cell(), previous & !bits | merged & bits, merged & bits | ones)
            }
            Access::ReadOnly | Access::WriteOnly => (location.cell(), previous, ones),
            Access::WriteOneToClear => (location.cell(), previous & !ones, ones),
            Access::Clears(target) => {
                let cell = location.sibling(target).cell();
                (cell, self.cells[cell] & !ones, ones)
            }
        };
        self.cells[cell] = stored;
        Write { csr: location.csr(), previous, value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reg::*;

    #[test]
    fn each_access_rule_holds() {
        let mut file = RegisterFile::default();
        let write_then_read = |file: &mut RegisterFile, location, value| {
            file.host_write(location, value, u64::MAX);
            file.host_read(location)
        };
        assert_eq!(write_then_read(&mut file, CCE_REVISION.at(()), 0), 0x0302_0711);
        assert_eq!(write_then_read(&mut file, CCE_CTRL.at(()), 0x100), 0);
        assert_eq!(write_then_read(&mut file, MISC_CFG_FW_CTRL.at(()), 0xf), 0x3);

        file.set(RCV_ERR_INFO, (), 0x23);
        assert_eq!(write_then_read(&mut file, RCV_ERR_INFO.at(()), 0x20), 0x3);

        file.set(CCE_INT_STATUS, Slot::at(4), 0b111);
        assert_eq!(write_then_read(&mut file, CCE_INT_CLEAR.at(Slot::at(4)), 0b010), 0);
        assert_eq!(file.get(CCE_INT_STATUS, Slot::at(4)), 0b101);
    }

    #[test]
    fn a_narrow_write_keeps_the_other_bytes() {
        let mut file = RegisterFile::default();
        let scratch = CCE_SCRATCH.at(Slot::at(1));
        file.host_write(scratch, 0x1111_1111_2222_2222, u64::MAX);
        file.host_write(scratch, 0x3333_3333 << 32, 0xffff_ffff << 32);
        assert_eq!(file.host_read(scratch), 0x3333_3333_2222_2222);

        let flow = Instance::wrapping(0);
        file.set(RCV_TID_FLOW_TABLE, flow, crate::fields::TidFlow::new().with_sequence_error_seen(true));
        assert_eq!(file.host_write(RCV_TID_FLOW_TABLE.at(flow), 7, 0xffff_ffff).value, 7);
    }

    #[test]
    fn a_narrow_counter_wraps_at_32_bits() {
        let mut file = RegisterFile::default();
        file.set(RCV_COUNTER_ARRAY32, Slot::at(0), 0xffff_ffff);
        file.count(RCV_COUNTER_ARRAY32, Slot::at(0), 3);
        assert_eq!(file.get(RCV_COUNTER_ARRAY32, Slot::at(0)), 2);
    }
}
