//! Accesses to BAR 0: splitting them into registers, and offering each write to the units.

use hfi1_bus::Bus;
use hfi1_csr::{Access, Csr, Location, PIO_WINDOW};
use hfi1_trace::{Event, Gap, Mistake};

use crate::checker;
use crate::faults::reads;
use crate::units::Units;

/// Splits an access into pieces of one quadword at most: their offsets, and their ranges in the data.
fn quadwords(offset: u64, bytes: usize) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let start = done;
        let at = offset + done as u64;
        done = bytes.min(done + 8 - (at % 8) as usize);
        (start < done).then_some((at, start..done))
    })
}

impl Units {
    #[inline]
    pub(crate) fn read(&mut self, bus: &mut Bus, offset: u64, into: &mut [u8]) {
        for (at, range) in quadwords(offset, into.len()) {
            let value = self.read_register(bus, at & !7).to_le_bytes();
            into[range.clone()].copy_from_slice(&value[(at % 8) as usize..][..range.len()]);
        }
    }

    #[inline]
    fn read_register(&mut self, bus: &mut Bus, offset: u64) -> u64 {
        let Some(location) = Location::decode(offset) else {
            if offset >= PIO_WINDOW {
                bus.mistake(Mistake::PioWindowRead(offset));
            } else {
                bus.not_modelled(Gap::Register(offset));
            }
            return 0;
        };
        self.link.before_access(bus, location.csr());
        let value = self.link.read(bus, location.csr()).unwrap_or_else(|| bus.regs.host_read(location));
        let value = reads::as_read(bus, location, value);
        self.pio.read(location.csr());
        bus.trace(Event::RegisterRead(location, value));
        value
    }

    #[inline]
    pub(crate) fn write(&mut self, bus: &mut Bus, offset: u64, data: &[u8]) {
        if let Some(in_window) = offset.checked_sub(PIO_WINDOW) {
            return self.pio.store(bus, in_window, data);
        }
        for (at, range) in quadwords(offset, data.len()) {
            let mut value = [0; 8];
            let mut lanes = [0; 8];
            value[(at % 8) as usize..][..range.len()].copy_from_slice(&data[range.clone()]);
            lanes[(at % 8) as usize..][..range.len()].fill(0xff);
            self.write_register(bus, at & !7, u64::from_le_bytes(value), u64::from_le_bytes(lanes));
            self.deliver_mail(bus);
        }
    }

    #[inline]
    fn write_register(&mut self, bus: &mut Bus, offset: u64, value: u64, lanes: u64) {
        let Some(location) = Location::decode(offset) else { return bus.not_modelled(Gap::Register(offset)) };
        bus.trace(Event::RegisterWrite(location, value));
        bus.mirror().before_write(location, value);
        bus.record_write(location.info().id);
        if location.info().access == Access::ReadOnly {
            return bus.mistake(Mistake::ReadOnly(location));
        }
        self.link.before_access(bus, location.csr());
        let write = bus.regs.host_write(location, value, lanes);
        if write.csr == Csr::CCE_CTRL(()) {
            return self.control_written(bus, &write);
        }
        checker::written(bus, location, &write);
        self.unwritten.written(bus, location, &write);
        bus.interrupt_register_written(&write);
        self.pio.written(bus, &write);
        self.sdma.written(bus, &write);
        self.receiver.written(bus, &write);
        self.link.written(bus, &write);
        if let Csr::RCV_HDR_HEAD(context) = write.csr {
            bus.trace_header_queue(context);
        }
        bus.mirror().after_write(&write);
    }
}
