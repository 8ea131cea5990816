//! One engine with its driver and its port.
//!
//! Bit positions are spelled out as the driver's headers have them, so that they check the field types too.

use std::collections::VecDeque;

use hfi1_bus::testbench::{Testbench, Unit};
use hfi1_bus::{Bus, Transfer};
use hfi1_csr::reg::*;
use hfi1_csr::{Engine, Instance, Register, Sender, Source, Value, Write};
use hfi1_sdma::Sdma;
use hfi1_time::{Span, Timer};
use hfi1_wire::Packet;

pub(crate) const ENGINE: usize = 5;
pub(crate) const HEAD_WORD: usize = 0x40;
pub(crate) const RING: usize = 0x1000;
pub(crate) const HEAP: usize = 0x4000;
pub(crate) const MEMORY: usize = 0x4_0000;

// Bits of `SEND_DMA_CTRL`.
pub(crate) const ENABLE: u64 = 1;
pub(crate) const HALT: u64 = 1 << 1;
pub(crate) const CLEAN_UP: u64 = 1 << 2;
pub(crate) const INTERRUPTS: u64 = 1 << 3;

// Bits of `SEND_DMA_STATUS`.
pub(crate) const HALTED: u64 = 1 << 56;
pub(crate) const CLEANED_UP: u64 = 1 << 57;

// Bits of a descriptor.
pub(crate) const LAST: u128 = 1 << 62;
pub(crate) const FIRST: u128 = 1 << 63;
pub(crate) const HEAD_TO_HOST: u128 = 1 << 64;
pub(crate) const INTERRUPT: u128 = 1 << 65;
pub(crate) const GENERATION_SHIFT: u32 = 66;

// The sources of engine 0.
pub(crate) const ERROR_SOURCE: usize = 16;
pub(crate) const DESCRIPTOR_SOURCE: usize = 192;
pub(crate) const PROGRESS_SOURCE: usize = 208;
pub(crate) const IDLE_SOURCE: usize = 224;

#[derive(Default)]
pub(crate) struct UnitUnderTest(pub(crate) Sdma, usize);

impl Unit for UnitUnderTest {
    fn written(&mut self, bus: &mut Bus, write: &Write) {
        self.0.written(bus, write);
    }

    fn wake(&mut self, bus: &mut Bus, timer: Timer) {
        self.1 += 1;
        assert!(self.1 < 100_000, "the engines never come to rest");
        let Timer::Sdma(engine, timer) = timer else { panic!("{timer:?} belongs to another unit") };
        self.0.wake(bus, engine, timer);
    }
}

/// A packet of so many dwords, starting with its PBC.
pub(crate) fn image(dwords: usize, tag: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..dwords * 4).map(|at| (at + at / 251 + tag * 37) as u8).collect();
    bytes[..2].copy_from_slice(&(dwords as u16).to_le_bytes());
    bytes
}

pub(crate) fn descriptor(address: usize, bytes: usize) -> u128 {
    (bytes << 48 | address) as u128
}

pub(crate) fn ahg(mode: usize, index: usize, header_dwords: usize) -> u128 {
    ((mode << 13 | index << 8 | (header_dwords % 16) << 4) as u128) << 64
}

/// Marks the first and last of a packet's descriptors.
pub(crate) fn framed(mut descriptors: Vec<u128>) -> Vec<u128> {
    descriptors[0] |= FIRST;
    *descriptors.last_mut().unwrap() |= LAST;
    descriptors
}

pub(crate) struct Rig {
    pub(crate) bench: Testbench<UnitUnderTest>,
    pub(crate) engine: Engine,
    pub(crate) slots: usize,
    /// Slots filled since the engine was started.
    pub(crate) filled: usize,
    heap: usize,
    port: VecDeque<Packet>,
}

impl Rig {
    /// An engine as `init_sdma_regs` leaves it.
    pub(crate) fn configured(slots: usize) -> Self {
        let bench = Testbench::new(UnitUnderTest::default(), MEMORY);
        let engine = Engine::wrapping(ENGINE);
        let mut rig = Self { bench, engine, slots, filled: 0, heap: HEAP, port: VecDeque::new() };
        rig.configure();
        rig
    }

    pub(crate) fn running(slots: usize) -> Self {
        let mut rig = Self::configured(slots);
        rig.start();
        rig
    }

    pub(crate) fn configure(&mut self) {
        self.set(SEND_DMA_BASE_ADDR, RING as u64);
        self.set(SEND_DMA_HEAD_ADDR, HEAD_WORD as u64);
        self.set(SEND_DMA_RELOAD_CNT, 201);
        self.set(SEND_DMA_MEMORY, 392 << 16);
        self.set(SEND_DMA_ENG_ERR_MASK, u64::MAX);
    }

    /// Takes the engine from any state to running, by way of a clean-up.
    pub(crate) fn start(&mut self) {
        self.set(SEND_DMA_CTRL, CLEAN_UP | INTERRUPTS);
        self.resume();
    }

    /// Starts the engine as `sdma_hw_start_up` does, and then enables it.
    pub(crate) fn resume(&mut self) {
        self.set(SEND_DMA_LEN_GEN, self.slots as u64);
        self.set(SEND_DMA_LEN_GEN, self.slots as u64 | 4 << 16);
        self.filled = 0;
        self.ring_doorbell();
        self.set(SEND_DMA_ENG_ERR_CLEAR, u64::MAX);
        self.set(SEND_DMA_CTRL, ENABLE | INTERRUPTS);
    }

    pub(crate) fn set<V: Value>(&mut self, register: Register<Engine, V>, raw: u64) {
        self.bench.write(register, self.engine, V::from_raw(raw));
    }

    pub(crate) fn get<V: Value>(&self, register: Register<Engine, V>) -> u64 {
        self.bench.read(register, self.engine).raw()
    }

    pub(crate) fn head(&self) -> usize {
        self.get(SEND_DMA_HEAD) as usize
    }

    /// Whether the engine's source of this kind is pending. Clears it.
    pub(crate) fn raised(&mut self, first_source: usize) -> bool {
        self.bench.take_interrupt(Source::wrapping(first_source + ENGINE))
    }

    /// Puts `bytes` into memory, `skew` bytes past a dword boundary, and gives their descriptor.
    pub(crate) fn map(&mut self, bytes: &[u8], skew: usize) -> u128 {
        let address = self.heap.next_multiple_of(4) + 4 + skew;
        self.bench.host.memory[address..][..bytes.len()].copy_from_slice(bytes);
        self.heap = address + bytes.len();
        descriptor(address, bytes.len())
    }

    /// The descriptors of a packet that is cut at each of `cuts`, modulo its length.
    pub(crate) fn scatter(&mut self, image: &[u8], cuts: &[usize]) -> Vec<u128> {
        let mut edges: Vec<_> = cuts.iter().map(|cut| cut % image.len()).chain([0, image.len()]).collect();
        edges.sort_unstable();
        framed(edges.windows(2).map(|edge| self.map(&image[edge[0]..edge[1]], edge[1] % 7)).collect())
    }

    /// Fills the next slot with exactly these bits.
    pub(crate) fn put_raw(&mut self, slot: u128) {
        self.bench.host.memory[RING + self.filled % self.slots * 16..][..16]
            .copy_from_slice(&slot.to_le_bytes());
        self.filled += 1;
    }

    /// Fills the next slot, with its lap's generation flipped into the descriptor.
    pub(crate) fn put(&mut self, descriptor: u128) {
        self.put_raw(descriptor ^ ((self.filled / self.slots % 4) as u128) << GENERATION_SHIFT);
    }

    pub(crate) fn ring_doorbell(&mut self) {
        self.set(SEND_DMA_TAIL, (self.filled % self.slots) as u64);
    }

    pub(crate) fn submit(&mut self, descriptors: &[u128]) {
        descriptors.iter().for_each(|&descriptor| self.put(descriptor));
        self.ring_doorbell();
    }

    /// Submits a small packet in one descriptor with `flags`, and gives it.
    pub(crate) fn post(&mut self, flags: u128) -> Vec<u8> {
        let image = image(16, self.filled);
        let descriptor = self.map(&image, 0);
        self.submit(&[descriptor | FIRST | LAST | flags]);
        image
    }

    /// Sends so many small packets, each of which must come out as it went in.
    #[track_caller]
    pub(crate) fn send(&mut self, packets: usize) {
        for _ in 0..packets {
            let image = self.post(0);
            assert_eq!(self.drain(), [image]);
        }
    }

    /// The number of packets in the port after `span` more.
    pub(crate) fn queued_after(&mut self, span: Span) -> usize {
        self.bench.wait(span);
        for transfer in self.bench.mail.drain(..) {
            match transfer {
                Transfer::Launch(from, packet, _) if from == Sender::Sdma(self.engine) => {
                    self.port.push_back(packet)
                }
                Transfer::Withdraw(from) => self.port.retain(|_| from != Sender::Sdma(self.engine)),
                other => panic!("SDMA sent {other:?}"),
            }
        }
        self.port.len()
    }

    /// Sends off the oldest packet in the port after `span` more, and gives it with its PBC.
    pub(crate) fn depart_after(&mut self, span: Span) -> Option<Vec<u8>> {
        self.queued_after(span);
        let packet = self.port.pop_front()?;
        let engine = self.engine;
        self.bench.call(|unit, bus| unit.0.departed(bus, engine, packet.pbc()));
        let mut bytes = packet.pbc().into_bits().to_le_bytes().to_vec();
        bytes.extend(packet.contents());
        Some(bytes)
    }

    /// Lets every packet in the port depart.
    pub(crate) fn drain(&mut self) -> Vec<Vec<u8>> {
        std::iter::from_fn(|| self.depart_after(Span::millis(1))).collect()
    }
}
