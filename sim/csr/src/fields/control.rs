//! Fields of the chip control, ASIC and firmware registers.

use bitfield_struct::bitfield;

/// What the chip says that it is, in `CCE_REVISION2`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Identity {
    /// A card. The driver runs the code that it runs on real machines, and needs the firmware files.
    #[default]
    Silicon = 0,
    /// Intel's functional simulator, for which the driver loads no firmware and tunes no cable.
    Simulator = 3,
}

impl Identity {
    const fn from_bits(bits: u64) -> Self {
        if bits == Self::Simulator.into_bits() { Self::Simulator } else { Self::Silicon }
    }

    const fn into_bits(self) -> u64 {
        (self as u64) << 8
    }
}

/// `CCE_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CceCtrl {
    #[bits(8)]
    __: u64,
    pub freeze: bool,
    pub unfreeze: bool,
    #[bits(54)]
    __: u64,
}

/// `CCE_STATUS`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CceStatus {
    pub sdma_frozen: bool,
    pub receive_frozen: bool,
    pub transmit_frozen: bool,
    pub pio_frozen: bool,
    #[bits(60)]
    __: u64,
}

impl CceStatus {
    /// The status when a freeze is complete.
    pub const ALL_FROZEN: Self = Self::new()
        .with_sdma_frozen(true)
        .with_receive_frozen(true)
        .with_transmit_frozen(true)
        .with_pio_frozen(true);
}

/// `CCE_DC_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CceDcCtrl {
    pub reset: bool,
    #[bits(63)]
    __: u64,
}

/// `ASIC_CFG_SBUS_REQUEST`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SbusRequest {
    pub receiver: u8,
    pub register: u8,
    pub command: u8,
    #[bits(8)]
    __: u64,
    pub data: u32,
}

/// `ASIC_CFG_SBUS_EXECUTE`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SbusExecute {
    pub go: bool,
    /// Run each request as it is written.
    pub fast_mode: bool,
    #[bits(62)]
    __: u64,
}

/// `ASIC_STS_SBUS_RESULT`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SbusResult {
    pub done: bool,
    pub valid: bool,
    #[bits(3)]
    pub code: u8,
    #[bits(27)]
    __: u64,
    pub data: u32,
}

/// `ASIC_STS_THERM`, in quarter degrees Celsius.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Thermometer {
    #[bits(2)]
    __: u64,
    #[bits(11)]
    pub current: u16,
    pub below_low: bool,
    pub above_high: bool,
    pub above_critical: bool,
    #[bits(2)]
    __: u64,
    #[bits(11)]
    pub critical: u16,
    #[bits(5)]
    __: u64,
    #[bits(11)]
    pub low: u16,
    #[bits(5)]
    __: u64,
    #[bits(11)]
    pub high: u16,
    #[bits(3)]
    __: u64,
}

/// `ASIC_PCIE_SD_HOST_CMD`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct SerdesCommand {
    /// A bit for each HFI of the ASIC.
    #[bits(2)]
    pub hfis: u64,
    pub sbus_receiver: u8,
    pub at_bus_reset: bool,
    #[bits(53)]
    __: u64,
}

/// The pins of a QSFP cage.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct QsfpPins {
    pub scl: bool,
    pub sda: bool,
    pub reset_n: bool,
    pub interrupt_n: bool,
    pub present_n: bool,
    #[bits(59)]
    __: u64,
}

/// `ASIC_EEP_ADDR_CMD`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct EpromCommand {
    #[bits(24)]
    pub address: usize,
    pub opcode: u8,
    #[bits(32)]
    __: u64,
}

/// `MISC_CFG_FW_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct FirmwareCtrl {
    #[bits(1)]
    __: u64,
    pub image_is_8051: bool,
    #[bits(2)]
    pub rsa_status: u8,
    #[bits(60)]
    __: u64,
}

impl FirmwareCtrl {
    /// The `rsa_status` before a signature check.
    pub const RSA_IDLE: u8 = 0;
    /// The `rsa_status` during a signature check.
    pub const RSA_BUSY: u8 = 1;
    /// The `rsa_status` after a signature has passed.
    pub const RSA_DONE: u8 = 2;
    /// The `rsa_status` after a signature has failed.
    pub const RSA_FAILED: u8 = 3;
}

impl Thermometer {
    /// A sensor that has not measured yet. Assumed: its limits are 0, 100 and 105 degrees.
    pub const LIMITS: Self = Self::new().with_high(100 * 4).with_critical(105 * 4);
}

register_values!(
    Identity,
    Thermometer,
    CceCtrl,
    CceDcCtrl,
    SbusRequest,
    SbusExecute,
    SbusResult,
    SerdesCommand,
    QsfpPins,
    EpromCommand,
    FirmwareCtrl
);
