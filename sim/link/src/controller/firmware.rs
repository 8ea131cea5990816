//! The download, authentication and start of firmware.
//!
//! The key is Intel's and the hash is not published, so every signature passes. The order of the steps is checked.

use hfi1_bus::Bus;
use hfi1_csr::fields::FirmwareCtrl;
use hfi1_csr::reg::{DC_DC8051_STS_CUR_STATE, MISC_CFG_FW_CTRL};
use hfi1_time::{Alarm, ControllerTimer, LinkTimer, Timer};
use hfi1_trace::Mistake;

const RSA_INIT: u64 = 1;
const RSA_START: u64 = 2;
const READY: u8 = 0xa0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Code {
    Missing,
    Loaded,
    Authenticated,
}

pub(super) struct Firmware {
    code: Code,
    signature: Alarm,
    start: Alarm,
}

impl Default for Firmware {
    fn default() -> Self {
        Self {
            code: Code::Missing,
            signature: Alarm::new(Timer::Link(LinkTimer::Controller(ControllerTimer::Signature))),
            start: Alarm::new(Timer::Link(LinkTimer::Controller(ControllerTimer::Start))),
        }
    }
}

impl Firmware {
    pub(super) fn is_running(bus: &Bus) -> bool {
        bus.regs.get(DC_DC8051_STS_CUR_STATE, ()).firmware() == READY
    }

    pub(super) fn erase(&mut self) {
        self.code = Code::Missing;
    }

    pub(super) fn code_written(&mut self) {
        self.code = Code::Loaded;
    }

    pub(super) fn rsa_command(&mut self, bus: &mut Bus, command: u64) {
        match command {
            RSA_INIT => {
                self.signature.cancel();
                set_rsa_status(bus, FirmwareCtrl::RSA_IDLE);
            }
            RSA_START => {
                let done = bus.now() + bus.timing.signature_check;
                self.signature.set(&mut bus.clock, done);
                set_rsa_status(bus, FirmwareCtrl::RSA_BUSY);
            }
            _ => {}
        }
    }

    pub(super) fn finish_signature(&mut self, bus: &mut Bus) {
        if self.signature.expire(&mut bus.clock) {
            set_rsa_status(bus, FirmwareCtrl::RSA_DONE);
            if self.code == Code::Loaded && bus.regs.get(MISC_CFG_FW_CTRL, ()).image_is_8051() {
                self.code = Code::Authenticated;
            }
        }
    }

    pub(super) fn start(&mut self, bus: &mut Bus) {
        if self.code != Code::Authenticated {
            return bus.mistake(Mistake::NoFirmware);
        }
        let ready = bus.now() + bus.timing.firmware_start;
        self.start.set(&mut bus.clock, ready);
    }

    pub(super) fn start_built_in(&mut self, bus: &mut Bus) {
        self.code = Code::Authenticated;
        bus.regs.update(DC_DC8051_STS_CUR_STATE, (), |state| state.with_firmware(READY));
    }

    /// Completes the 8051's start, if that is due. Gives whether it has become ready just now.
    pub(super) fn finish_start(&mut self, bus: &mut Bus) -> bool {
        let ready = self.start.expire(&mut bus.clock);
        if ready {
            bus.regs.update(DC_DC8051_STS_CUR_STATE, (), |state| state.with_firmware(READY));
        }
        ready
    }

    pub(super) fn stop(&mut self, bus: &mut Bus) {
        self.start.cancel();
        bus.regs.update(DC_DC8051_STS_CUR_STATE, (), |state| state.with_firmware(0));
    }
}

fn set_rsa_status(bus: &mut Bus, status: u8) {
    bus.regs.update(MISC_CFG_FW_CTRL, (), |control| control.with_rsa_status(status));
}
