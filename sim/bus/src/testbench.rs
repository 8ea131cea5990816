//! A stand-in for the rest of the chip and its host, for the tests of one unit.

use std::sync::{Arc, Mutex};

use hfi1_csr::reg::{CCE_INT_CLEAR, CCE_INT_MAP, CCE_INT_MASK, CCE_INT_STATUS};
use hfi1_csr::{BusAddr, HfiId, Instance, Register, Slot, Source, Value, Vector, Write};
use hfi1_time::{Span, Time, Timer, Wakeup};
use hfi1_trace::{Event, EventKind, Node};
use proptest::test_runner::{Config, RngSeed};

use crate::{Backplane, Bus, Host, Tracer, Transfer, Unreachable, World};

/// Settings that make a property test quick and repeatable. `PROPTEST_CASES` asks for a longer run.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(0x4846_4931), failure_persistence: None, ..Config::default() }
}

/// A DMA write or an interrupt, as the host sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostAccess {
    /// A DMA write of so many bytes.
    Write(BusAddr, usize),
    /// An MSI-X message.
    Interrupt(Vector),
}

/// Plain memory from address 0, with a log of what the device did to it.
pub struct LoggingHost {
    /// The host's memory.
    pub memory: Vec<u8>,
    /// Writes and interrupts, oldest first.
    pub log: Vec<HostAccess>,
}

impl LoggingHost {
    /// A host with `bytes` of zeroed memory.
    pub fn new(bytes: usize) -> Self {
        Self { memory: vec![0; bytes], log: Vec::new() }
    }

    /// The quadword at `address`.
    pub fn word(&self, address: usize) -> u64 {
        u64::from_le_bytes(hfi1_wire::array_at(&self.memory, address).expect("an address inside the memory"))
    }

    fn range(&mut self, address: BusAddr, bytes: usize) -> Result<&mut [u8], Unreachable> {
        self.memory.get_mut(address.0 as usize..).and_then(|rest| rest.get_mut(..bytes)).ok_or(Unreachable)
    }
}

impl Host for LoggingHost {
    fn read(&mut self, _: HfiId, address: BusAddr, into: &mut [u8]) -> Result<(), Unreachable> {
        into.copy_from_slice(self.range(address, into.len())?);
        Ok(())
    }

    fn write(&mut self, _: HfiId, address: BusAddr, data: &[u8]) -> Result<(), Unreachable> {
        self.range(address, data.len())?.copy_from_slice(data);
        self.log.push(HostAccess::Write(address, data.len()));
        Ok(())
    }

    fn interrupt(&mut self, _: HfiId, vector: Vector) {
        self.log.push(HostAccess::Interrupt(vector));
    }
}

/// The two entry points that every unit has.
pub trait Unit {
    /// Acts on the host's write to a register.
    fn written(&mut self, bus: &mut Bus, write: &Write);
    /// Handles a wakeup of one of the unit's timers.
    fn wake(&mut self, bus: &mut Bus, timer: Timer);
}

/// One unit on a backplane of its own. Every source is unmasked and mapped to its own number modulo 256.
pub struct Testbench<U> {
    /// The unit under test.
    pub unit: U,
    /// The unit's registers and counters.
    pub backplane: Backplane,
    /// The unit's host.
    pub host: LoggingHost,
    /// The clock and the buffers.
    pub world: World,
    /// The mail that the unit has queued for other units, oldest first.
    pub mail: Vec<Transfer>,
    events: Arc<Mutex<Vec<String>>>,
}

impl<U: Unit> Testbench<U> {
    /// Gives `unit` a host with `memory_bytes` of memory.
    pub fn new(unit: U, memory_bytes: usize) -> Self {
        let events = Arc::<Mutex<Vec<String>>>::default();
        let lines = Arc::clone(&events);
        let sink = move |_: Time, node: Node, event: &Event| {
            lines.lock().expect("no panic while locked").push(event.text(node).to_string());
        };
        let kinds =
            [EventKind::PacketDropped, EventKind::DriverMistake, EventKind::DmaFault, EventKind::NotModelled];
        let world = World { tracer: Tracer::new(kinds.into_iter().collect(), sink), ..World::default() };

        let mut backplane = Backplane::new(HfiId::default());
        backplane.set_bus_master(true);
        Slot::all().for_each(|word| backplane.regs.set(CCE_INT_MASK, word, u64::MAX));
        for word in Slot::all() {
            let vectors = std::array::from_fn(|byte| (word.index() * 8 + byte) as u8);
            backplane.regs.set(CCE_INT_MAP, word, u64::from_le_bytes(vectors));
        }
        Self { unit, backplane, host: LoggingHost::new(memory_bytes), world, mail: Vec::new(), events }
    }

    /// Calls the unit and collects its mail.
    pub fn call<R>(&mut self, entry: impl FnOnce(&mut U, &mut Bus) -> R) -> R {
        let mut bus = self.backplane.bus(&mut self.world, &mut self.host);
        let result = entry(&mut self.unit, &mut bus);
        self.mail.extend(std::iter::from_fn(|| bus.next_transfer()));
        result
    }

    /// Writes a register as the host would.
    pub fn write<I: Instance, V: Value>(&mut self, register: Register<I, V>, instance: I, value: V) {
        self.call(|unit, bus| {
            let write = bus.regs.host_write(register.at(instance), value.raw(), u64::MAX);
            bus.interrupt_register_written(&write);
            unit.written(bus, &write);
        });
    }

    /// A register's value.
    pub fn read<I: Instance, V: Value>(&self, register: Register<I, V>, instance: I) -> V {
        self.backplane.regs.get(register, instance)
    }

    /// Lets time pass.
    pub fn wait(&mut self, span: Span) {
        let until = self.world.scheduler.now() + span;
        while let Some(Wakeup::Hfi(_, timer)) = self.world.scheduler.pop(until) {
            self.call(|unit, bus| unit.wake(bus, timer));
        }
        self.world.scheduler.idle_until(until);
    }

    /// Waits until all that is in flight in the data path has arrived.
    pub fn settle(&mut self) {
        self.wait(Span::millis(1));
    }

    /// Whether `source` is pending. Clears it, as a handler would.
    pub fn take_interrupt(&mut self, source: Source) -> bool {
        let (word, bit) = source.position();
        let pending = self.read(CCE_INT_STATUS, word) & bit != 0;
        self.write(CCE_INT_CLEAR, word, bit);
        pending
    }

    /// The text of the drops, mistakes, faults and gaps since the last call.
    pub fn take_reports(&mut self) -> Vec<String> {
        std::mem::take(&mut self.events.lock().expect("no panic while locked"))
    }
}
