//! Loading the firmware of the link's SerDes and of the 8051, in the steps of Linux's `load_firmware`.

use std::ops::Range;
use std::sync::Arc;

use hfi1_csr::fields::{FirmwareCtrl, RamCtrl, RamSetup, Reset8051, SbusExecute, SbusRequest};
use hfi1_csr::reg::*;
use hfi1_csr::{HfiId, Instance, Register};
use hfi1_time::Span;

use crate::error::require;
use crate::initialise::SBUS_WRITE;
use crate::{Backend, Driver, Error};

// The parts of a firmware file.
const HEADER: Range<usize> = 0..128;
const MODULUS: Range<usize> = 128..384;
const SIGNATURE: Range<usize> = 388..644;
const R2: Range<usize> = 644..900;
const MU: Range<usize> = 900..908;
const CODE: usize = 908;

const RSA_INIT: u64 = 1;
const RSA_START: u64 = 2;
const RSA_DONE: u8 = 2;
const READY: u8 = 0xa0;

const ALL_SERDES: u32 = 0xe1;
/// For each HFI of an ASIC, its first SerDes and the broadcast address that it gives all four.
const SERDES: [(u8, u8); 2] = [(0x01, 0xe4), (0x28, 0xe5)];

/// The two images without which a link does not train.
#[derive(Clone, Debug)]
pub struct Firmware {
    serdes: Arc<[u8]>,
    controller: Arc<[u8]>,
}

impl Firmware {
    /// Takes the contents of `hfi1_fabric.fw` and `hfi1_dc8051.fw`.
    pub fn new(serdes: &[u8], controller: &[u8]) -> Result<Self, Error> {
        let shortest = serdes.len().min(controller.len());
        require(shortest > CODE, "the length of a firmware file", shortest, "the files of linux-firmware")?;
        Ok(Self { serdes: serdes.into(), controller: controller.into() })
    }

    /// Images of zeros. The twin cannot check a signature, so it runs them.
    pub fn blank() -> Self {
        let image: Arc<[u8]> = Arc::new([0; CODE + 8]);
        Self { serdes: image.clone(), controller: image }
    }
}

/// Little-endian words of `width` bytes, the last filled up with zeros.
fn words(bytes: &[u8], width: usize) -> impl Iterator<Item = u64> {
    bytes.chunks(width).map(|chunk| chunk.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)))
}

impl<B: Backend> Driver<B> {
    pub(crate) fn load_firmware(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.write_bits(hfi, CCE_DC_CTRL, (), 1);
        self.write_bits(hfi, CCE_DC_CTRL, (), 0);
        self.load_serdes(hfi)?;

        let image = self.firmware.controller.clone();
        self.write_bits(hfi, DC_DC8051_CFG_RST, (), 0x1f);
        self.write(hfi, DC_DC8051_CFG_RST, (), Reset8051::new().with_processor(true));
        self.load_key(hfi, &image);
        self.write(hfi, MISC_CFG_FW_CTRL, (), FirmwareCtrl::new());
        let setup = RamSetup::new().with_code_ram(true).with_auto_increment(true);
        self.write(hfi, DC_DC8051_CFG_RAM_ACCESS_SETUP, (), setup);
        self.write(hfi, DC_DC8051_CFG_RAM_ACCESS_CTRL, (), RamCtrl::new().with_write(true));
        for word in words(&image[CODE..], 8) {
            self.write(hfi, DC_DC8051_CFG_RAM_ACCESS_WR_DATA, (), word);
            self.await_ram(hfi)?;
        }
        self.write(hfi, DC_DC8051_CFG_RAM_ACCESS_CTRL, (), RamCtrl::new());
        self.write(hfi, DC_DC8051_CFG_RAM_ACCESS_SETUP, (), RamSetup::new());
        self.write(hfi, MISC_CFG_FW_CTRL, (), FirmwareCtrl::new().with_image_is_8051(true));
        self.authenticate(hfi, &image)?;
        self.write(hfi, DC_DC8051_CFG_RST, (), Reset8051::new());
        self.handshake(hfi, "its 8051 to start", |driver| {
            driver.read(hfi, DC_DC8051_STS_CUR_STATE, ()).firmware() == READY
        })
    }

    pub(crate) fn await_ram(&mut self, hfi: HfiId) -> Result<(), Error> {
        self.handshake(hfi, "its 8051's memory", |driver| {
            driver.read(hfi, DC_DC8051_CFG_RAM_ACCESS_STATUS, ()).done()
        })
    }

    /// Loads the SerDes firmware. That also resets the SerDes, so Linux repeats it before each training.
    pub(crate) fn load_serdes(&mut self, hfi: HfiId) -> Result<(), Error> {
        let image = self.firmware.serdes.clone();
        let (first, group) = SERDES[self.read(hfi, CCE_REVISION2, ()) as usize & 1];
        self.write(hfi, ASIC_CFG_SBUS_EXECUTE, (), SbusExecute::new().with_fast_mode(true));
        for serdes in first..first + 4 {
            self.sbus_write(hfi, serdes, &[(0xfd, ALL_SERDES << 4 | u32::from(group) << 16)]);
        }
        self.load_key(hfi, &image);
        // Pulse the reset, open the code memory, fill it, close it and turn its ECC on.
        self.sbus_write(hfi, group, &[(0x07, 0x11)]);
        self.wait(Span::micros(1));
        self.sbus_write(hfi, group, &[(0x07, 0x10), (0x00, 0x4000_0000)]);
        words(&image[CODE..], 4).for_each(|word| self.sbus_write(hfi, group, &[(0x0a, word as u32)]));
        self.sbus_write(hfi, group, &[(0x00, 0), (0x0b, 0xc_0000)]);
        self.authenticate(hfi, &image)?;
        // Start the processor and its interrupts.
        self.sbus_write(hfi, group, &[(0x07, 0x02), (0x08, 0)]);
        self.handshake(hfi, "its SBus", |driver| {
            let counters = driver.read(hfi, ASIC_STS_SBUS_COUNTERS, ());
            counters as u16 == (counters >> 16) as u16
        })?;
        self.write(hfi, ASIC_CFG_SBUS_EXECUTE, (), SbusExecute::new());
        Ok(())
    }

    fn sbus_write(&mut self, hfi: HfiId, receiver: u8, writes: &[(u8, u32)]) {
        let request = SbusRequest::new().with_receiver(receiver).with_command(SBUS_WRITE);
        for &(register, data) in writes {
            self.write(hfi, ASIC_CFG_SBUS_REQUEST, (), request.with_register(register).with_data(data));
        }
    }

    fn load_key(&mut self, hfi: HfiId, image: &[u8]) {
        self.write_array(hfi, MISC_CFG_RSA_MODULUS, &image[MODULUS]);
        self.write_array(hfi, MISC_CFG_RSA_R2, &image[R2]);
        self.write_array(hfi, MISC_CFG_RSA_MU, &image[MU]);
        self.write_array(hfi, MISC_CFG_SHA_PRELOAD, &image[HEADER]);
    }

    fn authenticate(&mut self, hfi: HfiId, image: &[u8]) -> Result<(), Error> {
        self.write_array(hfi, MISC_CFG_RSA_SIGNATURE, &image[SIGNATURE]);
        self.write(hfi, MISC_CFG_RSA_CMD, (), RSA_INIT);
        self.write(hfi, MISC_CFG_RSA_CMD, (), RSA_START);
        self.handshake(
            hfi,
            "its firmware's signature to pass; install the files of linux-firmware",
            |driver| driver.read(hfi, MISC_CFG_FW_CTRL, ()).rsa_status() == RSA_DONE,
        )
    }

    /// Spreads `bytes` over an array of registers. A single register takes them as a stream.
    pub(crate) fn write_array<I: Instance>(&mut self, hfi: HfiId, array: Register<I, u64>, bytes: &[u8]) {
        for (index, word) in words(bytes, 8).enumerate() {
            self.write(hfi, array, I::wrapping(index), word);
        }
    }
}
