//! The temperature sensor, which measures only once the host has started it.

use hfi1_bus::Bus;
use hfi1_csr::Source;
use hfi1_csr::fields::Thermometer;
use hfi1_csr::reg::{ASIC_CFG_THERM_POLL_EN, ASIC_STS_THERM};
use hfi1_fault::Kind;

// Assumed, in quarter degrees.
const USUAL: u16 = 45 * 4;
const OVERHEATED: u16 = 110 * 4;

pub(super) fn measure(bus: &mut Bus) {
    if bus.regs.get(ASIC_CFG_THERM_POLL_EN, ()) == 0 {
        return;
    }
    let is_hot = bus.try_fire(Kind::Overheat, |_, _| true, "the chip").is_some();
    let was_hot = bus.regs.get(ASIC_STS_THERM, ()).above_critical();
    let reading = Thermometer::LIMITS.with_current(if is_hot { OVERHEATED } else { USUAL });
    bus.regs.set(ASIC_STS_THERM, (), reading.with_above_high(is_hot).with_above_critical(is_hot));
    if is_hot && !was_hot {
        bus.raise(Source::CRITICAL_TEMPERATURE);
    }
}
