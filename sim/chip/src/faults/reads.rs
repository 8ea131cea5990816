//! Faults that falsify what the host reads.

use hfi1_bus::Bus;
use hfi1_csr::fields::{CurrentState, FirmwareCtrl, Mailbox};
use hfi1_csr::{Csr, Location};
use hfi1_fault::{Effect, Fault, Kind, Stage};

const COMMAND_FAILED: u8 = 1;

/// The value that the host reads from `register`: `value`, unless a fault replaces it.
#[inline]
pub(crate) fn as_read(bus: &mut Bus, register: Location, value: u64) -> u64 {
    if bus.fault_active(&[Kind::AllOnes, Kind::Probe]) {
        apply_read_faults(bus, register, value)
    } else {
        value
    }
}

#[cold]
fn apply_read_faults(bus: &mut Bus, register: Location, value: u64) -> u64 {
    let picks = |fault: &Fault, _: &_| fault.picks_register(register.info().id);
    if bus.try_fire(Kind::AllOnes, picks, register).is_some() {
        return u64::MAX;
    }
    probe_failure(register.csr(), value)
        .filter(|&(stage, _)| {
            bus.try_fire(Kind::Probe, |fault, _| fault.effect == Effect::Probe { stage }, register).is_some()
        })
        .map_or(value, |(_, false_value)| false_value)
}

/// The stage of a probe that relies on this read, and the value that makes it give up.
fn probe_failure(csr: Csr, value: u64) -> Option<(Stage, u64)> {
    Some(match csr {
        Csr::CCE_REVISION(()) => (Stage::Revision, u64::MAX),
        // Only `check_int_registers` forces a whole word.
        Csr::CCE_INT_STATUS(_) if value == u64::MAX => (Stage::Interrupts, 0),
        // The driver keeps one block back.
        Csr::SEND_PIO_MEM_SIZE(()) => (Stage::SendMemory, hfi1_wire::BLOCK_BYTES as u64),
        Csr::MISC_CFG_FW_CTRL(()) => {
            let check = Some(FirmwareCtrl::from_bits(value))
                .filter(|check| check.rsa_status() == FirmwareCtrl::RSA_DONE)?;
            let stage = if check.image_is_8051() { Stage::ControllerFirmware } else { Stage::SerdesFirmware };
            (stage, check.with_rsa_status(FirmwareCtrl::RSA_FAILED).into_bits())
        }
        Csr::DC_DC8051_CFG_RAM_ACCESS_STATUS(()) => (Stage::ControllerMemory, 0),
        Csr::DC_DC8051_STS_CUR_STATE(()) => {
            let state = Some(CurrentState::from_bits(value)).filter(|state| state.firmware() != 0)?;
            (Stage::ControllerStart, state.with_firmware(0).into_bits())
        }
        Csr::DC_DC8051_CFG_HOST_CMD_1(()) => {
            let reply = Some(Mailbox::from_bits(value)).filter(|reply| reply.flag())?;
            (Stage::ControllerCommand, reply.with_code(COMMAND_FAILED).into_bits())
        }
        _ => return None,
    })
}
