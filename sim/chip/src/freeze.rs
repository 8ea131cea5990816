//! Freezing, unfreezing and resetting all the units together.

use hfi1_bus::Bus;
use hfi1_csr::fields::{CceCtrl, CceStatus};
use hfi1_csr::reg::{CCE_REVISION2, CCE_STATUS};
use hfi1_csr::{Block, Write};
use hfi1_pio::Pio;
use hfi1_rcvctxt::Receiver;
use hfi1_sdma::Sdma;

use crate::units::Units;
use crate::unwritten::Unwritten;

impl Units {
    /// Acts on a write to `CCE_CTRL`.
    pub(crate) fn control_written(&mut self, bus: &mut Bus, write: &Write) {
        let control: CceCtrl = write.fields();
        if control.freeze() {
            bus.counters.freezes += 1;
            self.freeze(bus);
        } else if control.unfreeze() && bus.regs.frozen() {
            bus.regs.set(CCE_STATUS, (), 0);
            self.sdma.unfreeze(bus);
            self.link.unfreeze(bus);
        }
    }

    pub(crate) fn freeze(&mut self, bus: &mut Bus) {
        bus.regs.set(CCE_STATUS, (), CceStatus::ALL_FROZEN.into_bits());
        self.pio.freeze(bus);
        self.sdma.freeze(bus);
        self.receiver.freeze(bus);
    }

    /// Resets all but the registers of the board. It starts as a freeze, so that every lost packet is counted,
    /// but it writes nothing more to the host.
    pub(crate) fn reset(&mut self, bus: &mut Bus) {
        self.receiver.cancel_deliveries(bus);
        self.freeze(bus);
        self.deliver_mail(bus);
        self.pio = Pio::default();
        self.sdma = Sdma::default();
        self.receiver = Receiver::default();
        self.unwritten = Unwritten::default();
        bus.mirror().reset();
        let identity = bus.regs.get(CCE_REVISION2, ());
        bus.regs.reset(|block| !matches!(block, Block::Asic | Block::Dc));
        bus.regs.set(CCE_REVISION2, (), identity);
        self.link.reset(bus);
    }
}
