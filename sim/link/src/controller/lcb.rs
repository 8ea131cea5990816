//! The counters of the link control block that rise with time, whether or not packets flow.

use hfi1_bus::Bus;
use hfi1_csr::reg::{DC_LCB_PRF_ACCEPTED_LTP_CNT, DC_LCB_PRF_CLK_CNTR, DC_LCB_PRF_GOOD_LTP_CNT};
use hfi1_time::Time;
use hfi1_wire::Width;

/// The flits of a link transfer packet, of which a link that is up carries one after another.
pub(super) const LTP_BYTES: usize = 128;

#[derive(Default)]
pub(super) struct Lcb {
    /// The link's width while it is up.
    width: Option<Width>,
    counted_until: Time,
}

impl Lcb {
    pub(super) fn set_width(&mut self, bus: &mut Bus, width: Option<Width>) {
        self.count(bus);
        self.width = width;
    }

    /// Assumed: whichever clock the host selects runs at the core's rate.
    pub(super) fn count(&mut self, bus: &mut Bus) {
        let now = bus.now();
        let since = std::mem::replace(&mut self.counted_until, now);
        bus.regs.count(DC_LCB_PRF_CLK_CNTR, (), bus.timing.core_clock.ticks(since, now));
        if let Some(width) = self.width {
            let packets = bus.timing.link_time(LTP_BYTES, width).ticks(since, now);
            bus.regs.count(DC_LCB_PRF_GOOD_LTP_CNT, (), packets);
            bus.regs.count(DC_LCB_PRF_ACCEPTED_LTP_CNT, (), packets);
        }
    }
}
