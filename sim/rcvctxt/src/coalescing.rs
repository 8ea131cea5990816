//! The receive interrupt, which waits for a number of headers or for a timeout after the first.

use hfi1_bus::Bus;
use hfi1_csr::reg::{RCV_AVAIL_TIME_OUT, RCV_CTXT_CTRL, RCV_HDR_HEAD, RCV_HDR_TAIL};
use hfi1_csr::{RcvContext, Source};
use hfi1_time::{Alarm, ReceiveTimer, Timer};

const CLOCKS_PER_TIMEOUT_UNIT: u64 = 64;

pub(crate) struct Coalescer {
    context: RcvContext,
    /// Headers since the last interrupt or head write.
    posted: u32,
    timeout: Alarm,
}

impl Coalescer {
    pub(crate) fn new(context: RcvContext) -> Self {
        Self {
            context,
            posted: 0,
            timeout: Alarm::new(Timer::Receive(ReceiveTimer::InterruptTimeout(context))),
        }
    }

    #[inline]
    pub(crate) fn header_posted(&mut self, bus: &mut Bus) {
        if !self.enabled(bus) {
            return;
        }
        self.posted += 1;
        // User libraries write a count of 0, which leaves it to the timeout.
        let count = bus.regs.get(RCV_HDR_HEAD, self.context).interrupt_count();
        if count != 0 && self.posted >= count.into() {
            self.fire(bus);
        } else if !self.timeout.is_set() {
            self.start_timeout(bus);
        }
    }

    /// Assumed: a head write starts both the count and the timeout again, for the headers that it leaves.
    #[inline]
    pub(crate) fn restart(&mut self, bus: &mut Bus) {
        self.stop();
        let head = bus.regs.get(RCV_HDR_HEAD, self.context).dwords() as u64;
        if self.enabled(bus) && head != bus.regs.get(RCV_HDR_TAIL, self.context) {
            self.start_timeout(bus);
        }
    }

    pub(crate) fn stop(&mut self) {
        self.posted = 0;
        self.timeout.cancel();
    }

    pub(crate) fn wake(&mut self, bus: &mut Bus) {
        if self.timeout.expire(&mut bus.clock) && self.enabled(bus) {
            self.fire(bus);
        }
    }

    fn enabled(&self, bus: &Bus) -> bool {
        bus.regs.get(RCV_CTXT_CTRL, self.context).interrupt()
    }

    fn start_timeout(&mut self, bus: &mut Bus) {
        let clocks = bus.regs.get(RCV_AVAIL_TIME_OUT, self.context) * CLOCKS_PER_TIMEOUT_UNIT;
        let due = bus.now() + bus.timing.core_clock * clocks;
        self.timeout.set(&mut bus.clock, due);
    }

    fn fire(&mut self, bus: &mut Bus) {
        self.stop();
        bus.raise(Source::receive_available(self.context));
    }
}
