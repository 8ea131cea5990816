//! The EPROM, the cable's I2C memory and the SBus.

use hfi1_bus::testbench::seeded;
use hfi1_csr::reg::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::rig::*;

const SCL: u64 = 1;
const SDA: u64 = 2;
const INTERRUPT_N: u64 = 8;
const CABLE: u8 = 0x50;

/// The host's side of the I2C bus. A bit in `ASIC_QSFP1_OE` pulls its line low.
struct I2c(Rig);

impl I2c {
    fn new() -> Self {
        let mut rig = Rig::powered_on();
        rig.set(ASIC_QSFP1_OUT, 0x1f);
        Self(rig)
    }

    fn pull(&mut self, steps: &[u64]) {
        steps.iter().for_each(|&lines| self.0.set(ASIC_QSFP1_OE, lines));
    }

    fn bit(&mut self, high: bool) -> bool {
        let data = if high { 0 } else { SDA };
        self.pull(&[SCL | data, data]);
        let level = self.0.get(ASIC_QSFP1_IN) & SDA != 0;
        self.pull(&[SCL | data]);
        level
    }

    /// Gives the byte that was on the line, and whether it was acknowledged.
    fn byte(&mut self, byte: u8, acknowledge: bool) -> (u8, bool) {
        let seen = (0..8).rev().fold(0, |seen, bit| seen << 1 | u8::from(self.bit(byte >> bit & 1 != 0)));
        (seen, !self.bit(!acknowledge))
    }

    fn start(&mut self, bytes: &[u8]) -> bool {
        self.pull(&[SCL, 0, SDA, SCL | SDA]);
        bytes.iter().all(|&byte| self.byte(byte, false).1)
    }

    fn read(&mut self, target: u8, offset: u8, count: usize) -> Option<Vec<u8>> {
        let found = self.start(&[target << 1, offset]) && self.start(&[target << 1 | 1]);
        let bytes = found.then(|| (1..=count).map(|nth| self.byte(0xff, nth < count).0).collect());
        self.pull(&[SCL | SDA, SDA, 0]);
        bytes
    }
}

#[test]
fn the_cable_answers_at_its_own_address_with_valid_checksums() {
    let mut i2c = I2c::new();
    assert_eq!(i2c.read(CABLE + 1, 128, 1), None);
    let page = i2c.read(CABLE, 128, 96).unwrap();
    let sum = |bytes: &[u8]| bytes.iter().fold(0_u8, |sum, &byte| sum.wrapping_add(byte));
    assert_eq!((page[0], page[63], page[95]), (0x0d, sum(&page[..63]), sum(&page[64..95])));
}

#[test]
fn after_each_reset_the_cable_interrupts_until_its_status_is_read() {
    let mut i2c = I2c::new();
    for _ in 0..2 {
        for (offset, level) in [(0, 0), (2, INTERRUPT_N)] {
            i2c.read(CABLE, offset, 1);
            assert_eq!(i2c.0.get(ASIC_QSFP1_IN) & INTERRUPT_N, level);
        }
        [0x1b, 0x1f].into_iter().for_each(|pins| i2c.0.set(ASIC_QSFP1_OUT, pins));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn clocking_frees_the_bus_from_any_noise(noise in vec(0..4_u64, 0..300)) {
        let mut i2c = I2c::new();
        i2c.pull(&noise);
        let mut released = || {
            i2c.pull(&[SCL, 0]);
            i2c.0.get(ASIC_QSFP1_IN) & SDA != 0
        };
        prop_assert!((0..10).any(|_| released()), "a byte and its acknowledgement are the longest hold");
        i2c.pull(&[SDA, 0]);
        prop_assert_eq!(i2c.read(CABLE, 148, 8), Some(b"hfi1-sim".to_vec()));
    }
}

fn eprom(rig: &mut Rig, address: u64, dwords: usize) -> Vec<u32> {
    rig.set(ASIC_EEP_ADDR_CMD, 3 << 24 | address);
    (0..dwords).map(|_| rig.get(ASIC_EEP_DATA) as u32).collect()
}

#[test]
fn the_eprom_holds_a_platform_configuration_whose_records_are_intact() {
    let mut rig = Rig::powered_on();
    let [magic, length] = eprom(&mut rig, 0x2_0000, 2)[..] else { unreachable!() };
    assert_eq!(magic, 0x3d4f_5041);
    let image = eprom(&mut rig, 0x2_0008, length as usize - 2);
    let mut tables = Vec::new();
    let mut rest = &image[..];
    while let [header, complement, after @ ..] = rest {
        let (payload, after) = after.split_at((header >> 16 & 0xfff) as usize);
        let bytes: Vec<u8> = payload.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        assert_eq!((*complement, after[0]), (!header, crc32fast::hash(&bytes)));
        tables.push((header >> 28, header & 0x3f));
        rest = &after[1..];
    }
    let expected: Vec<_> = (1..=4).flat_map(|kind| [(kind, 0), (kind, 1)]).collect();
    assert_eq!(tables, expected, "a layout and data for the system, the port and both kinds of preset");
}

#[test]
fn the_rest_of_the_eprom_is_erased_and_writing_it_is_not_modelled() {
    let mut rig = Rig::powered_on();
    assert_eq!([0, 0xff_fffc].map(|address| eprom(&mut rig, address, 2)), [[u32::MAX; 2]; 2]);
    assert_eq!(rig.bench.take_reports(), QUIET);
    rig.set(ASIC_EEP_ADDR_CMD, 2 << 24 | 0x2_0000);
    assert_eq!((rig.get(ASIC_EEP_DATA), rig.bench.backplane.counters.not_modelled), (0xffff_ffff, 1));
}

#[test]
fn an_sbus_read_is_done_from_the_go_bit_until_that_is_lowered() {
    let mut rig = Rig::powered_on();
    rig.set(ASIC_CFG_SBUS_REQUEST, 0x22_08fd);
    let results = [0, 1, 0].map(|execute| {
        rig.set(ASIC_CFG_SBUS_EXECUTE, execute);
        rig.bench.read(ASIC_STS_SBUS_RESULT, ())
    });
    assert_eq!((results.map(|result| result.done()), results[1].data()), ([false, true, false], 0x1013_0001));
}
