//! Reading descriptors ahead, from the ring in host memory into the engine.

use std::collections::VecDeque;

use hfi1_bus::Bus;
use hfi1_csr::fields::Descriptor;
use hfi1_csr::flags::SdmaErrors;
use hfi1_csr::reg::{SEND_DMA_BASE_ADDR, SEND_DMA_DESC_FETCHED_CNT, SEND_DMA_LEN_GEN, SEND_DMA_TAIL};
use hfi1_csr::{BusAddr, Engine};
use hfi1_time::{Alarm, SdmaTimer, Timer};
use hfi1_trace::Event;

pub(crate) const DESCRIPTOR_BYTES: usize = 16;
/// Assumed: the descriptors in one read, and in the engine at once. The latter must exceed a packet's 64.
const BURST: usize = 64;
const CAPACITY: usize = 128;

/// A place in the ring, with the generation that a descriptor there must have.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Position {
    pub(crate) slot: usize,
    pub(crate) generation: u8,
}

/// A ring slot that has been read.
#[derive(Clone, Copy)]
pub(crate) struct Fetched {
    pub(crate) descriptor: Descriptor,
    pub(crate) at: Position,
    pub(crate) next_slot: usize,
}

struct PendingRead {
    address: BusAddr,
    count: usize,
    ring_size: usize,
}

pub(crate) struct Prefetcher {
    engine: Engine,
    /// The descriptors that have been read and not yet retired, oldest first.
    pub(crate) fetched: VecDeque<Fetched>,
    next: Position,
    request: Option<PendingRead>,
    arrival: Alarm,
}

impl Prefetcher {
    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            engine,
            fetched: VecDeque::new(),
            next: Position::default(),
            request: None,
            arrival: Alarm::new(Timer::Sdma(engine, SdmaTimer::Fetch)),
        }
    }

    /// Starts a read, if there is anything to read and room for it.
    #[inline]
    pub(crate) fn request_more(&mut self, bus: &mut Bus) -> Result<(), SdmaErrors> {
        let tail = bus.regs.get(SEND_DMA_TAIL, self.engine) as usize;
        if self.request.is_some() || tail == self.next.slot {
            return Ok(());
        }
        let ring_size = bus.regs.get(SEND_DMA_LEN_GEN, self.engine).slots();
        if tail.max(self.next.slot) >= ring_size {
            return Err(SdmaErrors::TAIL_OUT_OF_BOUNDS);
        }
        let end = if tail > self.next.slot { tail } else { ring_size };
        let count = (end - self.next.slot).min(BURST).min(CAPACITY - self.fetched.len());
        if count != 0 {
            let address = bus.regs.get(SEND_DMA_BASE_ADDR, self.engine) + self.next.slot * DESCRIPTOR_BYTES;
            self.request = Some(PendingRead { address, count, ring_size });
            let due = bus.start_read(count * DESCRIPTOR_BYTES);
            self.arrival.set(&mut bus.clock, due);
        }
        Ok(())
    }

    /// Completes the read, if it is due.
    pub(crate) fn complete(&mut self, bus: &mut Bus) -> Result<(), SdmaErrors> {
        let due = self.arrival.expire(&mut bus.clock);
        let Some(PendingRead { address, count, ring_size }) = self.request.take_if(|_| due) else {
            return Ok(());
        };
        let raw = &mut [[0; DESCRIPTOR_BYTES]; BURST][..count];
        bus.dma_read(SEND_DMA_BASE_ADDR.at(self.engine), address, raw.as_flattened_mut())
            .map_err(|_| SdmaErrors::FAILED_DMA)?;
        bus.regs.count(SEND_DMA_DESC_FETCHED_CNT, self.engine, count);
        for &mut bytes in raw {
            let descriptor = Descriptor::from_bits(u128::from_le_bytes(bytes));
            let at = self.next;
            self.next = match at.slot + 1 {
                slot if slot < ring_size => Position { slot, ..at },
                _ => Position { slot: 0, generation: (at.generation + 1) % 4 },
            };
            self.fetched.push_back(Fetched { descriptor, at, next_slot: self.next.slot });
            bus.trace(Event::SdmaDescriptor(self.engine, at.slot, descriptor));
        }
        Ok(())
    }

    /// Forgets what was read ahead, so that reading starts again at the head.
    pub(crate) fn rewind(&mut self) {
        self.next = self.fetched.front().map_or(self.next, |oldest| oldest.at);
        self.fetched.clear();
        self.request = None;
    }

    /// Rewinds to the start of the ring.
    pub(crate) fn restart(&mut self) {
        self.rewind();
        self.next.slot = 0;
    }

    pub(crate) fn load_generation(&mut self, generation: u8) {
        self.next.generation = generation;
    }
}
