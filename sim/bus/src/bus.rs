//! The backplane of a chip, and the [`Bus`] through which its units reach it.

use hfi1_csr::{HfiId, RegisterFile, RegisterId, Sender};
use hfi1_time::{Clock, Time, Timing};
use hfi1_trace::{DropReason, Event, Fate, Gap, Mistake};
use hfi1_wire::{Fifo, Packet, Pool, Signal};

use crate::pcie::Channel;
use crate::random::Random;
use crate::{Counters, Faults, Host, Tracer, Transfer, World};

/// The part of a chip that belongs to no unit.
pub struct Backplane {
    /// Which chip this is.
    pub hfi: HfiId,
    /// The chip's registers.
    pub regs: RegisterFile,
    /// The twin's counters for this chip.
    pub counters: Counters,
    state: BusState,
}

#[derive(Default)]
pub(crate) struct BusState {
    pub(crate) to_host: Channel,
    pub(crate) to_device: Channel,
    pub(crate) rng: Option<Random>,
    pub(crate) faults: Faults,
    /// The register that the present input has written.
    pub(crate) last_write: Option<RegisterId>,
    pub(crate) bus_master: bool,
    pub(crate) dma_failed: bool,
    mail: Fifo<Transfer>,
    transmitted: Fifo<Signal>,
}

impl Backplane {
    /// A backplane in its power-on state.
    pub fn new(hfi: HfiId) -> Self {
        Self { hfi, regs: RegisterFile::default(), counters: Counters::default(), state: BusState::default() }
    }

    /// Takes the oldest signal that the port has put into the cable.
    #[inline]
    pub fn next_transmitted(&mut self) -> Option<Signal> {
        self.state.transmitted.pop()
    }

    /// Whether the port has put a signal into the cable that has not been taken yet.
    #[inline]
    pub fn has_transmitted(&self) -> bool {
        !self.state.transmitted.is_empty()
    }

    /// The chip's injected faults.
    pub fn faults(&self) -> &Faults {
        &self.state.faults
    }

    /// Follows the bit in the PCI command register without which no DMA is made.
    pub fn set_bus_master(&mut self, enabled: bool) {
        self.state.bus_master = enabled;
    }

    /// Whether a DMA has found no memory since the last call.
    pub fn take_dma_failure(&mut self) -> bool {
        std::mem::take(&mut self.state.dma_failed)
    }

    /// Connects the chip to the outside, for the length of one input or event.
    #[inline]
    pub fn bus<'a>(&'a mut self, world: &'a mut World, host: &'a mut dyn Host) -> Bus<'a> {
        Bus {
            clock: world.scheduler.clock(self.hfi),
            timing: &world.timing,
            pool: &mut world.pool,
            tracer: &mut world.tracer,
            regs: &mut self.regs,
            counters: &mut self.counters,
            hfi: self.hfi,
            state: &mut self.state,
            host,
        }
    }
}

/// A unit's connection to everything outside it.
pub struct Bus<'a> {
    /// The model time, and the handle that sets alarms.
    pub clock: Clock<'a>,
    /// The timing profile.
    pub timing: &'a Timing,
    /// Packet buffers.
    pub pool: &'a mut Pool,
    /// The sinks for events.
    pub tracer: &'a mut Tracer,
    /// The chip's registers.
    pub regs: &'a mut RegisterFile,
    /// The chip's counters.
    pub counters: &'a mut Counters,
    /// Which chip this is.
    pub hfi: HfiId,
    pub(crate) state: &'a mut BusState,
    pub(crate) host: &'a mut dyn Host,
}

impl Bus<'_> {
    /// The current model time.
    #[inline]
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// Queues mail for another unit. The chip delivers it before time moves on.
    #[inline]
    pub fn hand_over(&mut self, transfer: Transfer) {
        self.state.mail.push(transfer);
    }

    /// Puts a signal into the cable. The simulation passes it to the far end before time moves on.
    #[inline]
    pub fn transmit(&mut self, signal: Signal) {
        self.state.transmitted.push(signal);
    }

    /// Whether any unit has queued mail that is not delivered yet.
    #[inline]
    pub fn has_mail(&self) -> bool {
        !self.state.mail.is_empty()
    }

    /// Takes the oldest mail, for the chip to deliver.
    #[inline]
    pub fn next_transfer(&mut self) -> Option<Transfer> {
        self.state.mail.pop()
    }

    /// Counts and reports a wrong use of the chip.
    #[cold]
    pub fn mistake(&mut self, mistake: Mistake) {
        self.counters.driver_mistakes += 1;
        self.trace(Event::DriverMistake(mistake));
    }

    /// Counts and reports a use of something that is not modelled.
    #[cold]
    pub fn not_modelled(&mut self, gap: Gap) {
        self.counters.not_modelled += 1;
        self.trace(Event::NotModelled(gap));
    }

    /// Counts and reports a packet that will not leave, and recycles its buffer.
    pub fn drop_outgoing(&mut self, packet: Packet, reason: DropReason) {
        self.count_drop(&packet, reason, Direction::Out);
        self.pool.recycle(packet);
    }

    /// Drops a packet because its sender was disabled, halted or frozen.
    pub fn abandon(&mut self, sender: Sender, packet: Packet) {
        self.drop_outgoing(packet, DropReason::SenderStopped(sender));
    }

    /// Counts and reports a packet that arrived and will not be delivered.
    pub fn count_incoming_drop(&mut self, packet: &Packet, reason: DropReason) {
        self.count_drop(packet, reason, Direction::In);
        self.trace_received(packet, || Fate::Dropped(reason));
    }

    fn count_drop(&mut self, packet: &Packet, reason: DropReason, direction: Direction) {
        match direction {
            _ if packet.is_management() => self.counters.mad_dropped += 1,
            Direction::Out => self.counters.tx_dropped += 1,
            Direction::In => self.counters.rx_dropped += 1,
        }
        self.trace(Event::Dropped(packet.wire_bytes(), reason));
    }
}

/// Which way a dropped packet was going.
enum Direction {
    Out,
    In,
}
