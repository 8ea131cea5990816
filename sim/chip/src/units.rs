//! The units behind BAR 0, and the wiring between them.

use hfi1_bus::{Bus, Posted, Transfer};
use hfi1_csr::fields::CceCtrl;
use hfi1_csr::reg::{CCE_REVISION2, CCE_STATUS};
use hfi1_csr::{Access, Block, Csr, Location, PIO_WINDOW, Sender, Write};
use hfi1_link::Link;
use hfi1_pio::Pio;
use hfi1_rcvctxt::Receiver;
use hfi1_sdma::Sdma;
use hfi1_time::Timer;
use hfi1_trace::{Event, Gap, Mistake};
use hfi1_wire::Guid;
use hfi1_wire::LogicalState;

use crate::checker;
use crate::faults::reads;

/// In `CCE_STATUS`: SDMA, receive, transmit and PIO.
const ALL_FROZEN: u64 = 0xf;

pub(crate) struct Units {
    pub(crate) pio: Pio,
    pub(crate) sdma: Sdma,
    receiver: Receiver,
    pub(crate) link: Link,
    /// How far the port can come by itself.
    pub(crate) port_goal: LogicalState,
}

/// The pieces of an access that lie in one quadword each: their offsets and their ranges in the data.
fn quadwords(offset: u64, bytes: usize) -> impl Iterator<Item = (u64, std::ops::Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (start, at) = (done, offset + done as u64);
        done = bytes.min(done + 8 - (at % 8) as usize);
        (start < done).then_some((at, start..done))
    })
}

impl Units {
    pub(crate) fn new(guid: Guid, port_goal: LogicalState) -> Self {
        Self {
            pio: Pio::default(),
            sdma: Sdma::default(),
            receiver: Receiver::default(),
            link: Link::new(guid),
            port_goal,
        }
    }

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
            let (mut value, mut lanes) = ([0; 8], [0; 8]);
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
        bus.note_write(location.info().id);
        if location.info().access == Access::ReadOnly {
            return bus.mistake(Mistake::ReadOnly(location));
        }
        let write = bus.regs.host_write(location, value, lanes);
        if write.csr == Csr::CCE_CTRL(()) {
            return self.control_written(bus, &write);
        }
        checker::written(bus, location, &write);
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

    fn control_written(&mut self, bus: &mut Bus, write: &Write) {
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
        bus.regs.set(CCE_STATUS, (), ALL_FROZEN);
        self.pio.freeze(bus);
        self.sdma.freeze(bus);
        self.receiver.freeze(bus);
    }

    /// Resets all but the registers of the board. It starts as a freeze, so that every lost packet is counted,
    /// but it writes nothing more to the host.
    pub(crate) fn reset(&mut self, bus: &mut Bus) {
        self.receiver.cancel_landings(bus);
        self.freeze(bus);
        self.deliver_mail(bus);
        self.pio = Pio::default();
        self.sdma = Sdma::default();
        self.receiver = Receiver::default();
        bus.mirror().reset();
        let identity = bus.regs.get(CCE_REVISION2, ());
        bus.regs.reset(|block| !matches!(block, Block::Asic | Block::Dc));
        bus.regs.set(CCE_REVISION2, (), identity);
        self.link.reset(bus);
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

    /// Most accesses and timers leave none.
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
