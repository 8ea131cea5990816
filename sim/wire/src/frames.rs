//! The frames that two ports exchange in link training, with the fields of the driver's `VERIFY_CAP_*` words.

use bitfield_struct::bitfield;

/// A port's physical-layer capabilities.
#[bitfield(u32)]
pub struct PhyFrame {
    #[bits(4)]
    pub power_management: u8,
    /// The port supports continuous remote updates of its equalisation.
    pub continuous_updates: bool,
    #[bits(27)]
    __: u32,
}

/// A port's credit units and CRC modes.
#[bitfield(u32)]
pub struct FabricFrame {
    /// The allocation unit of the receive buffer is 8 bytes times two to this power.
    #[bits(3)]
    pub vau: u8,
    pub z: bool,
    /// The credit-return unit is two to this power, in allocation units.
    #[bits(3)]
    pub vcu: u8,
    __: bool,
    /// The allocation units that VL15 starts with.
    #[bits(12)]
    pub vl15_credits: u32,
    pub crc_14b: bool,
    pub crc_48b: bool,
    pub crc_per_lane: bool,
    #[bits(9)]
    __: u16,
}

impl FabricFrame {
    /// What an HFI and a switch both offer: units of 64 bytes, and the 14-bit and 48-bit CRCs.
    pub const fn offering(vl15_credits: u32) -> Self {
        Self::new()
            .with_vau(3)
            .with_z(true)
            .with_vl15_credits(vl15_credits)
            .with_crc_14b(true)
            .with_crc_48b(true)
    }
}

/// A port's link widths and lane rate.
#[bitfield(u32)]
pub struct WidthFrame {
    /// Bit n is set if n + 1 lanes are supported.
    pub widths: u16,
    /// A bit for each supported rate. Only a remote port's frame has it.
    pub tx_rate: u8,
    __: u8,
}

impl WidthFrame {
    /// The bit of `tx_rate` for 25 Gb/s on each lane.
    pub const RATE_25G: u8 = 1 << 1;
}

/// The kind of chip that a port belongs to.
#[bitfield(u32)]
pub struct DeviceFrame {
    pub revision: u8,
    pub id: u16,
    __: u8,
}
