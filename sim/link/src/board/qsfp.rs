//! The QSFP cage, and its pins.

use hfi1_bus::Bus;
use hfi1_csr::banks;
use hfi1_csr::fields::QsfpPins;
use hfi1_csr::reg::{ASIC_QSFP1_IN, ASIC_QSFP1_INVERT, ASIC_QSFP1_OE, ASIC_QSFP1_OUT};
use hfi1_fault::{Effect, Kind};

use super::i2c::I2cTarget;
use super::module::Module;

#[derive(Default)]
pub(crate) struct Cage {
    target: I2cTarget,
    module: Module,
}

impl Cage {
    /// Whether the cable's transmitters are off.
    pub(crate) fn is_dark(&self) -> bool {
        self.module.is_dark()
    }

    pub(crate) fn raise_alarm(&mut self, bus: &mut Bus, bit: u8) {
        self.module.raise_alarm(bit);
        self.pins_changed(bus);
    }

    pub(super) fn faults_changed(&mut self, bus: &mut Bus) {
        for (_, fault) in bus.faults().in_force() {
            if let Effect::CablePull { insert } = fault.effect {
                self.module = Module::new(insert);
            }
        }
        self.pins_changed(bus);
    }

    pub(crate) fn pins_changed(&mut self, bus: &mut Bus) {
        let pulled = bus.regs.get(ASIC_QSFP1_OE, ());
        let running = bus.regs.get(ASIC_QSFP1_OUT, ()).reset_n();
        let empty = bus.fault_active(&[Kind::CablePull]);
        if !running || empty {
            *self = Self { target: I2cTarget::default(), module: Module::new(self.module.medium) };
        }
        self.module.unresponsive =
            pulled.scl() && bus.try_fire(Kind::CableMute, |_, _| true, "an I2C transfer").is_some();
        self.target.host_pulls(pulled.scl(), pulled.sda(), &mut self.module);

        let before = bus.regs.get(ASIC_QSFP1_IN, ());
        let pins = QsfpPins::new()
            .with_scl(!pulled.scl())
            .with_sda(self.target.data_high())
            .with_reset_n(running)
            .with_interrupt_n(!running || empty || !self.module.interrupts())
            .with_present_n(empty);
        bus.regs.set(ASIC_QSFP1_IN, (), pins);

        let watched = QsfpPins::new().with_interrupt_n(true).with_present_n(true).into_bits();
        let active = pins.into_bits() ^ bus.regs.get(ASIC_QSFP1_INVERT, ());
        bus.latch_errors(banks::QSFP, (), (pins.into_bits() ^ before.into_bits()) & active & watched);
    }
}
