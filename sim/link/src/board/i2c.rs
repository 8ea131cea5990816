//! The target's side of an I2C bus whose two lines the host toggles by hand.

/// A memory with a one-byte address.
pub(super) trait Memory {
    /// Whether the memory acknowledges this address on the bus.
    fn answers_to(&self, address: u8) -> bool;

    fn read(&mut self, offset: u8) -> u8;

    fn write(&mut self, offset: u8, byte: u8);
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Unaddressed,
    Address,
    Offset,
    Write,
    Read,
}

#[derive(Default)]
pub(super) struct I2cTarget {
    clock_low: bool,
    host_pulls_data: bool,
    pulls_data: bool,
    phase: Phase,
    /// The phase that follows the acknowledgement.
    next_phase: Phase,
    /// Clock pulses begun in this byte. The ninth carries the acknowledgement.
    pulses: u8,
    byte: u8,
    offset: u8,
}

impl I2cTarget {
    /// The level of the data line, which either side can pull low.
    pub(super) fn data_high(&self) -> bool {
        !self.host_pulls_data && !self.pulls_data
    }

    pub(super) fn host_pulls(&mut self, clock: bool, data: bool, memory: &mut impl Memory) {
        let data_changed = std::mem::replace(&mut self.host_pulls_data, data) != data;
        match (std::mem::replace(&mut self.clock_low, clock), clock) {
            (false, false) if data_changed && !self.pulls_data => {
                self.phase = if data { Phase::Address } else { Phase::Unaddressed };
                self.pulses = 0;
            }
            _ if self.phase == Phase::Unaddressed => {}
            (true, false) => self.clock_rose(),
            (false, true) => self.clock_fell(memory),
            _ => {}
        }
    }

    fn clock_rose(&mut self) {
        self.pulses += 1;
        match (self.pulses, self.phase) {
            (..=8, _) => self.byte = self.byte << 1 | u8::from(self.data_high()),
            (_, Phase::Read) if self.data_high() => self.next_phase = Phase::Unaddressed,
            _ => {}
        }
    }

    fn clock_fell(&mut self, memory: &mut impl Memory) {
        if self.pulses == 8 {
            self.next_phase = match self.phase {
                Phase::Address if !memory.answers_to(self.byte >> 1) => Phase::Unaddressed,
                Phase::Address if self.byte & 1 == 0 => Phase::Offset,
                Phase::Address | Phase::Read => Phase::Read,
                Phase::Offset => {
                    self.offset = self.byte;
                    Phase::Write
                }
                Phase::Write | Phase::Unaddressed => {
                    memory.write(self.offset, self.byte);
                    self.offset = self.offset.wrapping_add(1);
                    Phase::Write
                }
            };
            self.pulls_data = self.phase != Phase::Read && self.next_phase != Phase::Unaddressed;
            return;
        }
        if self.pulses == 9 {
            self.pulses = 0;
            self.phase = self.next_phase;
            if self.phase == Phase::Read {
                self.byte = memory.read(self.offset);
                self.offset = self.offset.wrapping_add(1);
            }
        }
        self.pulls_data = self.phase == Phase::Read && self.byte & 0x80 == 0;
    }
}
