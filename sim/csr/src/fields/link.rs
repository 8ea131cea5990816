//! Fields of the link and 8051 registers.

use bitfield_struct::bitfield;

/// `DCC_CFG_PORT_CONFIG`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct PortConfig {
    #[bits(32)]
    __: u64,
    #[bits(3)]
    pub mtu_cap: u8,
    #[bits(13)]
    __: u64,
    #[bits(3)]
    pub link_state: u8,
    #[bits(13)]
    __: u64,
}

/// The bits of `DCC_ERR_FLG` that the model sets.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct DccErrors {
    #[bits(13)]
    __: u64,
    pub uncorrectable: bool,
    #[bits(5)]
    __: u64,
    /// The driver counts this error as a link-down.
    pub link_error: bool,
    #[bits(34)]
    __: u64,
    pub fm_config: bool,
    pub port_receive: bool,
    __: u8,
}

/// The bits of `DC_DC8051_ERR_FLG` that the model sets.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Errors8051 {
    /// The 8051 has a message for the host.
    pub set_by_8051: bool,
    #[bits(63)]
    __: u64,
}

/// A LID and the bits of it that count.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct MaskedLid {
    pub lid: u16,
    pub mask: u16,
    #[bits(32)]
    __: u64,
}

/// `DC_DC8051_CFG_RAM_ACCESS_SETUP`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RamSetup {
    pub code_ram: bool,
    #[bits(7)]
    __: u64,
    pub auto_increment: bool,
    #[bits(55)]
    __: u64,
}

/// `DC_DC8051_CFG_RAM_ACCESS_CTRL`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RamCtrl {
    #[bits(15)]
    pub address: usize,
    #[bits(1)]
    __: u64,
    pub read: bool,
    #[bits(7)]
    __: u64,
    pub write: bool,
    #[bits(39)]
    __: u64,
}

/// `DC_DC8051_CFG_RAM_ACCESS_STATUS`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct RamStatus {
    #[bits(16)]
    __: u64,
    pub done: bool,
    #[bits(47)]
    __: u64,
}

/// A command to the 8051 or a reply from it.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Mailbox {
    /// Marks a command as new, or a reply as complete.
    pub flag: bool,
    #[bits(7)]
    __: u64,
    pub code: u8,
    #[bits(48)]
    pub data: u64,
}

/// `DC_DC8051_STS_CUR_STATE`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct CurrentState {
    pub physical: u8,
    #[bits(8)]
    __: u64,
    pub firmware: u8,
    #[bits(40)]
    __: u64,
}

/// `DC_DC8051_CFG_RST`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct Reset8051 {
    pub processor: bool,
    pub code_ram: bool,
    pub data_ram: bool,
    #[bits(61)]
    __: u64,
}

/// `SEND_CM_GLOBAL_CREDIT`, in allocation units.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct GlobalCredit {
    #[bits(16)]
    pub shared_limit: u32,
    /// An allocation unit is `8 << unit` bytes.
    #[bits(3)]
    pub unit: u8,
    #[bits(13)]
    __: u64,
    #[bits(16)]
    pub total_limit: u32,
    #[bits(16)]
    __: u64,
}

/// `SEND_CM_CREDIT_VL`, in allocation units.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct VlCredit {
    #[bits(16)]
    pub dedicated: u32,
    #[bits(16)]
    pub shared: u32,
    #[bits(32)]
    __: u64,
}

/// An entry of a VL arbitration list.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct VlWeight {
    pub blocks: u8,
    #[bits(8)]
    __: u64,
    #[bits(3)]
    pub vl: u8,
    #[bits(45)]
    __: u64,
}

impl PortConfig {
    /// The longest payload that the port takes. Assumed: before the host has set one, there is no limit.
    #[inline]
    pub fn mtu_cap_bytes(self) -> usize {
        [usize::MAX, 256, 512, 1024, 2048, 4096, 8192, 10240][usize::from(self.mtu_cap())]
    }
}

impl MaskedLid {
    /// Whether `lid` matches under the mask.
    pub fn covers(self, lid: u16) -> bool {
        (lid ^ self.lid()) & self.mask() == 0
    }
}

register_values!(
    PortConfig,
    MaskedLid,
    RamSetup,
    RamCtrl,
    RamStatus,
    Mailbox,
    CurrentState,
    Reset8051,
    GlobalCredit,
    VlCredit,
    VlWeight
);
