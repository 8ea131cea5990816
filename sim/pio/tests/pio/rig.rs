//! One send context with its writer and its port.
//!
//! Bit positions are spelled out as the driver's headers have them, so that they check the field types too.

use std::collections::VecDeque;

use hfi1_bus::testbench::{Testbench, Unit};
use hfi1_bus::{Bus, Departure, Release, Transfer};
use hfi1_csr::reg::*;
use hfi1_csr::{Each, Instance, Register, SendContext, Sender, Value, Write};
use hfi1_pio::Pio;
use hfi1_time::{Span, Timer};
use hfi1_wire::Packet;

pub(crate) const CREDIT_LINE: usize = 0x40;

// Bits of a credit word.
pub(crate) const COUNTER: u64 = 0x7ff;
pub(crate) const HALTED: u64 = 1 << 11;
pub(crate) const BY_PBC: u64 = 1 << 12;
pub(crate) const BY_THRESHOLD: u64 = 1 << 13;
pub(crate) const BY_ERROR: u64 = 1 << 14;
pub(crate) const BY_FORCE: u64 = 1 << 15;

// Bits of `SEND_CTXT_CREDIT_CTRL`.
pub(crate) const EARLY_RETURN: u64 = 1 << 16;
pub(crate) const CREDIT_INTERRUPT: u64 = 1 << 17;

// Bits of a PBC.
pub(crate) const RETURN_CREDITS: u64 = 1 << 25;
pub(crate) const BYPASS: u64 = 1 << 28;

#[derive(Default)]
pub(crate) struct UnitUnderTest {
    pub(crate) pio: Pio,
    pub(crate) wakes: usize,
}

impl Unit for UnitUnderTest {
    fn written(&mut self, bus: &mut Bus, write: &Write) {
        self.pio.written(bus, write);
    }

    fn wake(&mut self, bus: &mut Bus, timer: Timer) {
        self.wakes += 1;
        assert!(self.wakes < 100_000, "the unit never comes to rest");
        let Timer::Pio(timer) = timer else { panic!("{timer:?} belongs to another unit") };
        self.pio.wake(bus, timer);
    }
}

/// A PBC with `flags` and a pattern after it, `dwords` long in all.
pub(crate) fn image(dwords: usize, flags: u64, tag: usize) -> Vec<u8> {
    let pattern = (8..dwords * 4).map(|at| (at + at / 251 + tag * 37) as u8);
    (dwords as u64 | flags).to_le_bytes().into_iter().chain(pattern).collect()
}

/// One store by a CPU.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub(crate) offset: usize,
    pub(crate) sop: bool,
    pub(crate) data: Vec<u8>,
}

/// What software knows of a ring.
#[derive(Default)]
struct Writer {
    depth: usize,
    filled: usize,
}

pub(crate) struct Rig {
    pub(crate) bench: Testbench<UnitUnderTest>,
    /// The context that the methods address.
    pub(crate) context: SendContext,
    writers: Each<SendContext, Writer>,
    port: Each<SendContext, VecDeque<(Packet, Release)>>,
}

impl Rig {
    /// A rig with context 157 open.
    pub(crate) fn new(depth: usize, credit_control: u64) -> Self {
        let bench = Testbench::new(UnitUnderTest::default(), 4096);
        let mut rig =
            Self { bench, context: SendContext::default(), writers: Each::default(), port: Each::default() };
        rig.open(157, 3000, depth);
        rig.set(SEND_CTXT_CREDIT_CTRL, credit_control);
        rig
    }

    /// Sets up another context and turns to it.
    pub(crate) fn open(&mut self, number: usize, base: usize, depth: usize) {
        self.context = SendContext::wrapping(number);
        self.writers[self.context].depth = depth;
        self.set(SEND_CTXT_CTRL, (depth << 48 | base << 32) as u64);
        self.set(SEND_CTXT_CREDIT_RETURN_ADDR, CREDIT_LINE as u64);
        self.set(SEND_CTXT_ERR_MASK, u64::MAX);
        self.restart();
    }

    /// Restarts the context as `sc_restart` does.
    pub(crate) fn restart(&mut self) {
        self.enable(false);
        let word = self.word_address();
        self.bench.host.memory[word..][..8].fill(0);
        self.set(SEND_CTXT_ERR_CLEAR, u64::MAX);
        self.bench.write(SEND_PIO_INIT_CTXT, (), ((self.context.index() as u64) << 8 | 2).into());
        self.writers[self.context].filled = 0;
        self.enable(true);
    }

    pub(crate) fn enable(&mut self, on: bool) {
        self.set(SEND_CTXT_CTRL, self.get(SEND_CTXT_CTRL) & !1 | u64::from(on));
    }

    pub(crate) fn force(&mut self) {
        self.set(SEND_CTXT_CREDIT_FORCE, 1);
        self.set(SEND_CTXT_CREDIT_FORCE, 0);
    }

    pub(crate) fn set<V: Value>(&mut self, register: Register<SendContext, V>, raw: u64) {
        self.bench.write(register, self.context, V::from_raw(raw));
    }

    pub(crate) fn get<V: Value>(&self, register: Register<SendContext, V>) -> u64 {
        self.bench.read(register, self.context).raw()
    }

    fn word_address(&self) -> usize {
        CREDIT_LINE + 8 * (self.context.index() % 8)
    }

    /// The credit word as it is now.
    pub(crate) fn word(&self) -> u64 {
        self.bench.host.word(self.word_address())
    }

    /// The credit word once all is quiet.
    pub(crate) fn settled_word(&mut self) -> u64 {
        self.bench.settle();
        self.word()
    }

    /// The blocks that the credit word lets software fill.
    pub(crate) fn credits(&self) -> usize {
        let Writer { depth, filled } = self.writers[self.context];
        depth - (filled + 2048 - (self.word() & COUNTER) as usize) % 2048
    }

    pub(crate) fn store(&mut self, store: &Store) {
        let offset = (usize::from(store.sop) << 24 | self.context.index() << 16 | store.offset) as u64;
        self.bench.call(|unit, bus| unit.pio.store(bus, offset, &store.data));
    }

    /// Takes the next blocks of the ring. Gives the stores, of `width` bytes each, that put `image` there.
    pub(crate) fn reserve(&mut self, image: &[u8], width: usize, padding: u8) -> Vec<Store> {
        let mut padded = image.to_vec();
        padded.resize(image.len().next_multiple_of(64), padding);
        let Writer { depth, filled } = &mut self.writers[self.context];
        let start = *filled * 64;
        *filled += padded.len() / 64;
        let store = |(data, at): (&[u8], usize)| Store {
            offset: (start + at) % (*depth * 64),
            sop: at < 64,
            data: data.to_vec(),
        };
        padded.chunks(width).zip((0..).step_by(width)).map(store).collect()
    }

    pub(crate) fn write(&mut self, image: &[u8]) {
        self.reserve(image, 64, 0).iter().for_each(|store| self.store(store));
    }

    /// The context's packets in the port after `span` more.
    pub(crate) fn queued_after(&mut self, span: Span) -> &mut VecDeque<(Packet, Release)> {
        self.bench.wait(span);
        for transfer in self.bench.mail.drain(..) {
            match transfer {
                Transfer::Launch(Sender::Pio(from), packet, release) => {
                    self.port[from].push_back((packet, release))
                }
                Transfer::Withdraw(Sender::Pio(from)) => self.port[from].clear(),
                other => panic!("PIO sent {other:?}"),
            }
        }
        &mut self.port[self.context]
    }

    /// The context's packets in the port once all is quiet.
    pub(crate) fn queued(&mut self) -> &mut VecDeque<(Packet, Release)> {
        self.queued_after(Span::millis(1))
    }

    /// Reports the departure of the oldest packet in the port, and gives it with its PBC.
    pub(crate) fn depart(&mut self, departure: Departure) -> Option<Vec<u8>> {
        let (packet, _) = self.queued_after(Span::ZERO).pop_front()?;
        let context = self.context;
        self.bench.call(|unit, bus| unit.pio.departed(bus, context, packet.pbc(), departure));
        Some([&packet.pbc().into_bits().to_le_bytes(), packet.contents()].concat())
    }

    /// Lets every packet in the port depart.
    pub(crate) fn drain(&mut self) -> Vec<Vec<u8>> {
        self.bench.settle();
        std::iter::from_fn(|| self.depart(Departure::Gone)).collect()
    }

    /// Sends a packet of so many blocks, which must come out as it went in.
    #[track_caller]
    pub(crate) fn send(&mut self, blocks: usize, flags: u64) {
        let image = image(blocks * 16, flags, blocks);
        self.write(&image);
        assert_eq!(self.drain(), [image]);
    }
}
