//! The units of a chip, and the routing of timers and mail to them.

use hfi1_bus::{Bus, Posted, Transfer};
use hfi1_csr::Sender;
use hfi1_link::Link;
use hfi1_pio::Pio;
use hfi1_rcvctxt::Receiver;
use hfi1_sdma::Sdma;
use hfi1_time::Timer;
use hfi1_wire::{Guid, LogicalState};

use crate::unwritten::Unwritten;

pub(crate) struct Units {
    pub(crate) pio: Pio,
    pub(crate) sdma: Sdma,
    pub(crate) receiver: Receiver,
    pub(crate) link: Link,
    pub(crate) unwritten: Unwritten,
    /// The highest state that the port reaches without a manager in a guest.
    pub(crate) port_goal: LogicalState,
}

impl Units {
    pub(crate) fn new(guid: Guid, port_goal: LogicalState) -> Self {
        Self {
            pio: Pio::default(),
            sdma: Sdma::default(),
            receiver: Receiver::default(),
            link: Link::new(guid),
            unwritten: Unwritten::default(),
            port_goal,
        }
    }

    #[inline]
    pub(crate) fn wake(&mut self, bus: &mut Bus, timer: Timer) {
        match timer {
            Timer::Pio(timer) => self.pio.wake(bus, timer),
            Timer::Sdma(engine, timer) => self.sdma.wake(bus, engine, timer),
            Timer::Receive(timer) => self.receiver.wake(bus, timer),
            Timer::Link(timer) => self.link.wake(bus, timer),
            Timer::Fault => bus.fault_timer(),
        }
    }

    /// Delivers the mail that units have queued for each other. Usually there is none.
    #[inline]
    pub(crate) fn deliver_mail(&mut self, bus: &mut Bus) {
        if bus.has_mail() {
            self.deliver_all(bus);
        }
    }

    #[inline(never)]
    fn deliver_all(&mut self, bus: &mut Bus) {
        while let Some(transfer) = bus.next_transfer() {
            match transfer {
                Transfer::Launch(sender, packet, release) => {
                    bus.mirror().packet_launched(sender, &packet);
                    self.link.launch(bus, sender, packet, release);
                }
                Transfer::Withdraw(sender) => self.link.withdraw(bus, sender),
                Transfer::Departed(Sender::Pio(context), pbc, departure) => {
                    self.pio.departed(bus, context, pbc, departure)
                }
                Transfer::Departed(Sender::Sdma(engine), pbc, _) => self.sdma.departed(bus, engine, pbc),
                Transfer::Arrived(packet) => self.receiver.arrive(bus, packet),
                Transfer::Consumed(packet, posted) => {
                    if let Some(Posted { context, rhf, steered }) = posted {
                        bus.trace_header_queue(context);
                        bus.mirror().header_posted(&packet, context, rhf, steered);
                    }
                    self.link.consumed(bus, packet);
                }
            }
        }
    }
}
