//! Counting the time that packets wait at the port, from which the driver makes PortXmitWait.

use hfi1_bus::Bus;
use hfi1_csr::flags::send_counter;
use hfi1_csr::reg::{SEND_COUNTER_ARRAY32, SEND_COUNTER_ARRAY64};
use hfi1_time::Time;
use hfi1_wire::{LaneSet, Vl};

/// A wait that the counters do not hold yet. Required by `convert_xmit_counter`: they count core clocks.
#[derive(Default)]
pub(super) struct Waits {
    /// The VLs that had a packet at the last arbitration, and did not win it.
    lanes: LaneSet,
    /// Whether no VL won.
    is_port_idle: bool,
    since: Time,
}

impl Waits {
    /// Notes that `lanes` wait from now on.
    #[inline]
    pub(super) fn begin(&mut self, bus: &mut Bus, lanes: LaneSet, is_sending: bool) {
        if self.lanes.is_empty() && lanes.is_empty() {
            return;
        }
        self.count(bus);
        let is_port_idle = !is_sending && !lanes.is_empty();
        let has_stalled = is_port_idle && !self.is_port_idle;
        bus.regs.count(SEND_COUNTER_ARRAY32, send_counter::FLOW_STALL, has_stalled.into());
        (self.lanes, self.is_port_idle) = (lanes, is_port_idle);
    }

    /// Ends the wait of the VLs that are not `occupied` any more.
    pub(super) fn keep_only(&mut self, bus: &mut Bus, occupied: LaneSet) {
        self.begin(bus, self.lanes.filter(|vl| occupied.contains(vl)), !self.is_port_idle);
    }

    /// Brings the counters up to date.
    pub(super) fn count(&mut self, bus: &mut Bus) {
        let clocks = bus.timing.core_clock.ticks(std::mem::replace(&mut self.since, bus.now()), bus.now());
        if self.is_port_idle {
            bus.regs.count(SEND_COUNTER_ARRAY64, send_counter::WAIT, clocks);
        }
        for vl in Vl::all().filter(|&vl| self.lanes.contains(vl)) {
            bus.regs.count(SEND_COUNTER_ARRAY64, send_counter::vl_wait(vl.slot()), clocks);
        }
    }
}
