//! The QSFP cage, with a passive copper cable in it.

use hfi1_bus::Bus;
use hfi1_csr::banks;
use hfi1_csr::fields::QsfpPins;
use hfi1_csr::reg::{ASIC_QSFP1_IN, ASIC_QSFP1_INVERT, ASIC_QSFP1_OE, ASIC_QSFP1_OUT};
use hfi1_fault::Kind;

use super::i2c::{I2cTarget, Memory};

#[derive(Default)]
pub(super) struct Cage {
    target: I2cTarget,
    cable: Cable,
}

impl Cage {
    pub(super) fn pins_written(&mut self, bus: &mut Bus) {
        let pulled = bus.regs.get(ASIC_QSFP1_OE, ());
        let running = bus.regs.get(ASIC_QSFP1_OUT, ()).reset_n();
        let empty = bus.fault_active(&[Kind::CablePull]);
        if !running || empty {
            *self = Self::default();
        }
        self.cable.unresponsive =
            pulled.scl() && bus.try_fire(Kind::CableMute, |_, _| true, "an I2C transfer").is_some();
        self.target.host_pulls(pulled.scl(), pulled.sda(), &mut self.cable);

        let before = bus.regs.get(ASIC_QSFP1_IN, ());
        let pins = QsfpPins::new()
            .with_scl(!pulled.scl())
            .with_sda(self.target.data_high())
            .with_reset_n(running)
            .with_interrupt_n(!running || empty || self.cable.status_read)
            .with_present_n(empty);
        bus.regs.set(ASIC_QSFP1_IN, (), pins);

        let watched = QsfpPins::new().with_interrupt_n(true).with_present_n(true).into_bits();
        let active = pins.into_bits() ^ bus.regs.get(ASIC_QSFP1_INVERT, ());
        bus.latch_errors(banks::QSFP, (), (pins.into_bits() ^ before.into_bits()) & active & watched);
    }
}

/// The cable's management memory. After a reset it holds the interrupt pin low until its status is read (SFF-8636).
#[derive(Default)]
struct Cable {
    status_read: bool,
    unresponsive: bool,
}

const STATUS: u8 = 2;

impl Memory for Cable {
    fn answers_to(&self, address: u8) -> bool {
        address == 0x50 && !self.unresponsive
    }

    fn read(&mut self, offset: u8) -> u8 {
        self.status_read |= offset == STATUS;
        CONTENTS[usize::from(offset)]
    }
}

/// The cable's memory, as offsets and bytes, laid out by SFF-8636. The values are assumed.
const FIELDS: &[(usize, &[u8])] = &[
    (0, &[0x0d, 0x05]),      // QSFP+, and the revision of the standard
    (STATUS as usize, &[4]), // no pages
    (128, &[0x0d, 0, 0x23]), // QSFP+, power class 1, no separable connector
    (140, &[0xff]),          // the rate is in byte 222
    (146, &[1, 0xa0]),       // one metre of unequalised copper
    (148, b"hfi1-sim        "),
    (168, b"MODEL-COPPER-1M "),
    (184, b"A1"),
    (186, &[4, 6, 7, 10]), // dB lost at 2.5, 5, 7 and 12.9 GHz
    (196, b"0000000000000001"),
    (212, b"26010100"),
    (222, &[0x67]), // 25.75 Gb/s
];

static CONTENTS: [u8; 256] = {
    let mut contents = [0; 256];
    let mut field = 0;
    while field < FIELDS.len() {
        let (offset, bytes) = FIELDS[field];
        contents.split_at_mut(offset).1.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
        field += 1;
    }
    contents[191] = checksum(&contents, 128, 191);
    contents[223] = checksum(&contents, 192, 223);
    contents
};

const fn checksum(contents: &[u8; 256], from: usize, to: usize) -> u8 {
    if from == to { 0 } else { contents[from].wrapping_add(checksum(contents, from + 1, to)) }
}
