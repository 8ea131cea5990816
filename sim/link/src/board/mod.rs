//! What the card has around the chip. None of it is reset with the PCI function.

mod eprom;
mod i2c;
mod module;
mod qsfp;
mod sbus;
mod thermal;

use hfi1_bus::Bus;
use hfi1_csr::fields::QsfpPins;
use hfi1_csr::reg::ASIC_QSFP1_OUT;
use hfi1_csr::{Csr, Write};

use self::eprom::Eprom;
use self::qsfp::Cage;

#[derive(Default)]
pub(crate) struct Board {
    pub(crate) eprom: Eprom,
    pub(crate) cage: Cage,
}

impl Board {
    /// Required by `init_chip`, which raises the outputs again because an FLR has lowered them.
    pub(crate) fn reset(&mut self, bus: &mut Bus) {
        bus.regs.set(ASIC_QSFP1_OUT, (), QsfpPins::new());
        self.cage.pins_changed(bus);
    }

    pub(crate) fn faults_changed(&mut self, bus: &mut Bus) {
        self.cage.faults_changed(bus);
        thermal::measure(bus);
    }

    #[inline]
    pub(crate) fn written(&mut self, bus: &mut Bus, write: &Write) {
        match write.csr {
            Csr::ASIC_CFG_SBUS_REQUEST(()) => sbus::request_written(bus.regs),
            Csr::ASIC_CFG_SBUS_EXECUTE(()) => sbus::execute_written(bus.regs, write),
            Csr::ASIC_EEP_ADDR_CMD(()) => self.eprom.command(bus, write.fields()),
            Csr::ASIC_CFG_THERM_POLL_EN(()) => thermal::measure(bus),
            _ => {}
        }
    }
}
