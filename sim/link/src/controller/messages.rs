//! The messages that the 8051 posts to the host.

use std::collections::VecDeque;

use hfi1_bus::Bus;
use hfi1_csr::banks;
use hfi1_csr::fields::Errors8051;
use hfi1_csr::flags::HostMessages;
use hfi1_csr::reg::DC_DC8051_DBG_ERR_INFO_SET_BY_8051 as UNREAD;
use hfi1_wire::IdleMessage;

/// The most idle messages that wait for the host. Beyond that, the oldest is lost.
const MAX_IDLE_MESSAGES: usize = 8;

pub(super) fn post(bus: &mut Bus, message: HostMessages) {
    bus.regs.update(UNREAD, (), |unread| unread | message);
    bus.latch_errors(banks::DC8051, (), Errors8051::new().with_set_by_8051(true).into_bits());
}

/// Raises a bit of `DC_DC8051_ERR_FLG`. The bit of the messages comes with the error `code`.
pub(crate) fn raise_error(bus: &mut Bus, bit: u8, code: u8) {
    match Errors8051::from_bits(1 << bit) {
        errors if errors.set_by_8051() => post(bus, HostMessages::error(code)),
        errors => bus.latch_errors(banks::DC8051, (), errors.into_bits()),
    }
}

/// Assumed: a read takes the messages. `handle_8051_interrupt` would act on stale ones again.
pub(super) fn take(bus: &mut Bus) -> HostMessages {
    let unread = bus.regs.get(UNREAD, ());
    bus.regs.set(UNREAD, (), HostMessages::empty());
    unread
}

/// The neighbour's idle messages, which the host fetches one for each announcement.
#[derive(Default)]
pub(super) struct IdleInbox {
    messages: VecDeque<IdleMessage>,
    announced: bool,
}

impl IdleInbox {
    pub(super) fn add(&mut self, bus: &mut Bus, message: IdleMessage) {
        if self.messages.len() == MAX_IDLE_MESSAGES {
            self.messages.pop_front();
        }
        self.messages.push_back(message);
        self.announce(bus);
    }

    pub(super) fn fetch(&mut self, bus: &mut Bus) -> Option<IdleMessage> {
        let message = self.messages.pop_front();
        self.announced = false;
        self.announce(bus);
        message
    }

    /// Announces the next idle message, but not with the link-up: `handle_8051_interrupt` would discard it then.
    pub(super) fn announce(&mut self, bus: &mut Bus) {
        if !self.announced
            && !self.messages.is_empty()
            && !bus.regs.get(UNREAD, ()).contains(HostMessages::LINK_UP)
        {
            self.announced = true;
            post(bus, HostMessages::IDLE_MESSAGE);
        }
    }
}
