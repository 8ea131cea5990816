//! The serial bus to the SerDes and the temperature sensor. Their firmware and settings are taken and not kept.

use hfi1_csr::fields::{SbusExecute, SbusResult};
use hfi1_csr::reg::{ASIC_CFG_SBUS_EXECUTE, ASIC_CFG_SBUS_REQUEST, ASIC_STS_SBUS_RESULT};
use hfi1_csr::{RegisterFile, Write};

const READ: u8 = 0x22;
const WRITE_COMPLETE: u8 = 1;
const READ_COMPLETE: u8 = 4;

pub(super) fn request_written(regs: &mut RegisterFile) {
    if regs.get(ASIC_CFG_SBUS_EXECUTE, ()).fast_mode() {
        run_request(regs);
    }
}

pub(super) fn execute_written(regs: &mut RegisterFile, write: &Write) {
    if write.rising::<SbusExecute>().go() {
        run_request(regs);
    } else if !write.fields::<SbusExecute>().go() {
        regs.update(ASIC_STS_SBUS_RESULT, (), |result| result.with_done(false));
    }
}

fn run_request(regs: &mut RegisterFile) {
    let request = regs.get(ASIC_CFG_SBUS_REQUEST, ());
    let result = SbusResult::new().with_done(true).with_valid(true);
    let result = match request.command() {
        READ => result.with_code(READ_COMPLETE).with_data(read(request.receiver(), request.register())),
        _ => result.with_code(WRITE_COMPLETE),
    };
    regs.set(ASIC_STS_SBUS_RESULT, (), result);
}

/// Seen on a card: the firmware versions that `dump_fw_version` logs.
fn read(receiver: u8, register: u8) -> u32 {
    match (receiver, register) {
        (0xfd, 8) => 0x1013_0001,
        (1..=4, 4) => 0x1055,
        (0x08..=0x26, 4) if receiver.is_multiple_of(2) => 0x4755,
        _ => 0,
    }
}
