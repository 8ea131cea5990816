//! The management memory of a cable, laid out by SFF-8636. Its values are assumed.

use std::ops::Range;

use hfi1_fault::Medium;

use super::i2c::Memory;

const ADDRESS: u8 = 0x50;
const STATUS: usize = 2;
/// The flags of the alarms and warnings. A read clears them.
const ALARMS: Range<usize> = 6..15;
const TX_DISABLE: usize = 86;
const PAGE_SELECT: usize = 127;
const PAGE_BYTES: usize = 128;
const UPPER_PAGES: usize = 4;
/// The controls that an active cable lets the host write: those of the lower page, and the equalisers of page 3.
const CONTROLS: [Range<usize>; 2] = [TX_DISABLE..PAGE_BYTES, on_page_3(226)..on_page_3(256)];

/// Where the byte at `offset` of upper page 3 lies, with all pages in a row.
const fn on_page_3(offset: usize) -> usize {
    3 * PAGE_BYTES + offset
}

/// Offsets, and the bytes there.
type Fields = &'static [(usize, &'static [u8])];

const COMMON: Fields = &[
    (0, &[0x0d, 0x05]),      // QSFP+, and the revision of the standard
    (128, &[0x0d, 0, 0x23]), // QSFP+, power class 1, no separable connector
    (140, &[0xff]),          // the rate is in byte 222
    (148, b"hfi1-sim        "),
    (184, b"A1"),
    (196, b"0000000000000001"),
    (212, b"26010100"),
    (222, &[0x67]), // 25.75 Gb/s
];

const COPPER: Fields = &[
    (STATUS, &[4]),    // no pages
    (146, &[1, 0xa0]), // one metre of unequalised copper
    (168, b"MODEL-COPPER-1M "),
    (186, &[4, 6, 7, 10]), // dB lost at 2.5, 5, 7 and 12.9 GHz
];

const OPTICAL: Fields = &[
    (129, &[0xcc]),  // power class 4, with clock recovery both ways
    (146, &[10, 0]), // ten metres, with 850 nm lasers
    (168, b"MODEL-OPTIC-10M "),
    (193, &[0x0f, 0xc0, 0xd0]), // equalisers, clock recovery and lasers can be set; pages 1 and 2 exist
    (on_page_3(224), &[0x77, 0x0f]), // the highest settings of the equalisers, and the amplitudes
];

/// One end of a cable, from its reset on.
pub(super) struct Module {
    pub(super) medium: Medium,
    pub(super) unresponsive: bool,
    status_read: bool,
    /// The lower page, and then the upper ones.
    bytes: Box<[u8; (1 + UPPER_PAGES) * PAGE_BYTES]>,
}

impl Default for Module {
    fn default() -> Self {
        Self::new(Medium::default())
    }
}

impl Module {
    pub(super) fn new(medium: Medium) -> Self {
        let own = match medium {
            Medium::Copper => COPPER,
            Medium::Optical => OPTICAL,
        };
        let mut bytes = Box::new([0_u8; _]);
        for &(offset, field) in COMMON.iter().chain(own) {
            bytes[offset..][..field.len()].copy_from_slice(field);
        }
        for summed in [128..191, 192..223] {
            bytes[summed.end] = bytes[summed.clone()].iter().fold(0, |sum, &byte| byte.wrapping_add(sum));
        }
        Self { medium, unresponsive: false, status_read: false, bytes }
    }

    /// Whether the interrupt pin is low: after a reset until the status is read, and while an alarm is unread.
    pub(super) fn interrupts(&self) -> bool {
        !self.status_read || self.bytes[ALARMS].iter().any(|&flags| flags != 0)
    }

    pub(super) fn is_dark(&self) -> bool {
        self.bytes[TX_DISABLE] & 0xf == 0xf
    }

    pub(super) fn raise_alarm(&mut self, bit: u8) {
        self.bytes[ALARMS][usize::from(bit / 8)] |= 1 << (bit % 8);
    }

    fn place_of(&self, offset: u8) -> usize {
        let page = if offset as usize >= PAGE_BYTES { self.bytes[PAGE_SELECT] } else { 0 };
        usize::from(offset) + usize::from(page) % UPPER_PAGES * PAGE_BYTES
    }
}

impl Memory for Module {
    fn answers_to(&self, address: u8) -> bool {
        address == ADDRESS && !self.unresponsive
    }

    fn read(&mut self, offset: u8) -> u8 {
        let place = self.place_of(offset);
        self.status_read |= place == STATUS;
        if ALARMS.contains(&place) { std::mem::take(&mut self.bytes[place]) } else { self.bytes[place] }
    }

    fn write(&mut self, offset: u8, byte: u8) {
        let place = self.place_of(offset);
        if self.medium == Medium::Optical && CONTROLS.iter().any(|controls| controls.contains(&place)) {
            self.bytes[place] = byte;
        }
    }
}
