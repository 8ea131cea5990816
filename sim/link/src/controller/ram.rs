//! The 8051's memories, and the fields in its data RAM through which it talks with the host.

use hfi1_csr::RegisterFile;
use hfi1_csr::fields::RamStatus;
use hfi1_csr::reg::{
    DC_DC8051_CFG_RAM_ACCESS_CTRL, DC_DC8051_CFG_RAM_ACCESS_RD_DATA, DC_DC8051_CFG_RAM_ACCESS_SETUP,
    DC_DC8051_CFG_RAM_ACCESS_STATUS,
};

/// A general configuration field, by the number that the host uses.
#[derive(Clone, Copy)]
pub(super) enum Field {
    TxSettings = 0x06,
    LocalPhy = 0x07,
    LocalFabric = 0x08,
    LocalLinkMode = 0x09,
    LocalDevice = 0x0a,
    LocalLanes = 0x0c,
    RemoteLanes = 0x0d,
    Version = 0x0e,
    RemotePhy = 0x0f,
    RemoteFabric = 0x10,
    RemoteWidths = 0x11,
    LastLocalState = 0x12,
    LastRemoteState = 0x13,
    LinkQuality = 0x14,
    RemoteDevice = 0x15,
    DownReason = 0x16,
}

const DATA_DWORDS: usize = 1024;
const GENERAL_FIELDS: usize = 0x17;
const LANE_FIELDS: usize = 8;
const LANES: u8 = 4;

/// The data RAM. Code is not kept, for the model does not run it.
pub(super) struct Ram(Box<[u32; DATA_DWORDS]>);

impl Default for Ram {
    fn default() -> Self {
        Self(Box::new([0; _]))
    }
}

impl Ram {
    pub(super) fn get(&self, field: Field) -> u32 {
        self.0[field as usize]
    }

    pub(super) fn set(&mut self, field: Field, value: u32) {
        self.0[field as usize] = value;
    }

    /// A field by its number and lane. Lanes beyond the last stand for the general fields.
    pub(super) fn numbered(&mut self, field: u8, lane: u8) -> &mut u32 {
        let first = if lane < LANES { GENERAL_FIELDS + usize::from(lane) * LANE_FIELDS } else { 0 };
        &mut self.0[first + usize::from(field)]
    }

    /// Carries out the access that the registers describe, with `written` if it is a write.
    pub(super) fn access(&mut self, regs: &mut RegisterFile, written: Option<u64>) {
        let setup = regs.get(DC_DC8051_CFG_RAM_ACCESS_SETUP, ());
        let control = regs.get(DC_DC8051_CFG_RAM_ACCESS_CTRL, ());
        if !setup.code_ram() {
            let pair = &mut self.0.as_chunks_mut::<2>().0[control.address() / 8 % (DATA_DWORDS / 2)];
            match written {
                Some(value) => *pair = [value as u32, (value >> 32) as u32],
                None => regs.set(
                    DC_DC8051_CFG_RAM_ACCESS_RD_DATA,
                    (),
                    u64::from(pair[1]) << 32 | u64::from(pair[0]),
                ),
            }
        }
        if setup.auto_increment() {
            regs.set(
                DC_DC8051_CFG_RAM_ACCESS_CTRL,
                (),
                control.with_address((control.address() + 8) % 0x8000),
            );
        }
        regs.set(DC_DC8051_CFG_RAM_ACCESS_STATUS, (), RamStatus::new().with_done(true));
    }
}
