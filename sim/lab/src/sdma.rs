//! Sending through an SDMA engine.

use std::collections::VecDeque;

use hfi1_csr::fields::{AhgEdit, Descriptor, LenGen, SdmaCtrl, SdmaMemory};
use hfi1_csr::flags::SdmaErrors;
use hfi1_csr::reg::*;
use hfi1_csr::{Engine, HfiId, Instance, SDMA_MEMORY_BYTES};
use hfi1_wire::BLOCK_BYTES;

use crate::driver::claim;
use crate::error::{invalid, require};
use crate::options::options;
use crate::pio::{CHECKS, NOT_VL15};
use crate::tables::own_lid;
use crate::{Backend, Buffer, Driver, Error, Header, HeaderBytes};

const DESCRIPTOR_BYTES: usize = 16;
const SAVED_HEADERS: usize = 32;
const MAX_EDITS: usize = 9;

options! {
    /// How to open an SDMA engine. It makes the same checks as a send context.
    SdmaOptions {
        /// The engine to open. By default the lowest free one.
        number: Option<usize> = None,
        /// The slots in the descriptor ring, a multiple of 64. One always stays empty.
        descriptors: usize = 256,
        /// Core clocks from running dry to the idle interrupt, or 0 for none.
        idle_clocks: u32 = 201,
        /// Asks for the descriptor interrupt with each packet.
        interrupt: bool = false,
        /// Has the engine write its head to memory after each packet, and looks for it there.
        head_in_memory: bool = false,
    }
}

/// What automatic header generation does for a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ahg {
    /// The packet does not use AHG.
    #[default]
    Off,
    /// Saves the packet's header in one of the engine's 32 AHG entries.
    Save(usize),
    /// Generates the packet's header from a saved one, from which it may differ in nine 16-bit words.
    Reuse(usize),
}

/// An open SDMA engine.
#[derive(Debug)]
pub struct SdmaEngine {
    engine: Engine,
    options: SdmaOptions,
    ring: Buffer,
    /// Room for a header for each slot of the ring.
    headers: Buffer,
    /// The copy of the head, and then zeros to pad payloads with.
    words: Buffer,
    saved: Box<[Option<HeaderBytes>; SAVED_HEADERS]>,
    /// Slots since the start: filled, and seen to be retired.
    filled: usize,
    retired: usize,
    /// The value of `filled` after each packet that has yet to complete.
    packet_ends: VecDeque<usize>,
    completed: u64,
}

impl<B: Backend> Driver<B> {
    /// Opens an SDMA engine.
    pub fn open_sdma(&mut self, hfi: HfiId, options: SdmaOptions) -> Result<SdmaEngine, Error> {
        let slots = options.descriptors;
        let fits = slots.is_multiple_of(64) && (64..=32768).contains(&slots);
        require(fits, "descriptors", slots, "a multiple of 64 up to 32768")?;
        let ring = self.allocate(hfi, slots * DESCRIPTOR_BYTES)?;
        let headers = self.allocate(hfi, slots * BLOCK_BYTES)?;
        let words = self.allocate(hfi, 16)?;
        let engine: Engine = claim(
            &mut self.claims[hfi.index()].engines,
            options.number,
            0,
            Error::Exhausted(hfi, "SDMA engines"),
        )?;

        let share = SDMA_MEMORY_BYTES / BLOCK_BYTES / Engine::COUNT;
        let memory = SdmaMemory::new().with_first(engine.index() * share).with_blocks(share);
        self.write(hfi, SEND_DMA_MEMORY, engine, memory);
        self.write(hfi, SEND_DMA_BASE_ADDR, engine, ring.address);
        self.write(hfi, SEND_DMA_HEAD_ADDR, engine, words.address);
        self.write(hfi, SEND_DMA_RELOAD_CNT, engine, options.idle_clocks.into());
        self.write(hfi, SEND_DMA_ENG_ERR_MASK, engine, !SdmaErrors::HALT.bits());
        self.write(hfi, SEND_DMA_CHECK_ENABLE, engine, CHECKS);
        self.write(hfi, SEND_DMA_CHECK_VL, engine, NOT_VL15);
        self.write(hfi, SEND_DMA_CHECK_SLID, engine, own_lid(hfi));
        let mut sdma = SdmaEngine {
            engine,
            options,
            ring,
            headers,
            words,
            saved: Box::default(),
            filled: 0,
            retired: 0,
            packet_ends: VecDeque::with_capacity(slots),
            completed: 0,
        };
        sdma.restart(self)?;
        Ok(sdma)
    }
}

#[inline]
fn total_bytes(pieces: &[Buffer]) -> usize {
    pieces.iter().map(|piece| piece.bytes).sum()
}

fn describe(buffer: Buffer) -> Descriptor {
    Descriptor::new().with_address(buffer.address.0).with_bytes(buffer.bytes)
}

impl SdmaEngine {
    /// The HFI that the engine belongs to.
    pub fn hfi(&self) -> HfiId {
        self.ring.hfi
    }

    /// The engine's number.
    pub fn engine(&self) -> Engine {
        self.engine
    }

    /// The ring of descriptors, 16 bytes each.
    pub fn ring(&self) -> Buffer {
        self.ring
    }

    /// The slot that the next packet starts in.
    pub fn tail(&self) -> usize {
        self.filled % self.options.descriptors
    }

    /// Queues a packet and submits it.
    #[inline]
    pub fn send(
        &mut self,
        driver: &mut Driver<impl Backend>,
        header: &Header,
        payload: Buffer,
    ) -> Result<usize, Error> {
        let slots = self.queue(driver, header, &[payload], Ahg::Off)?;
        self.submit(driver);
        Ok(slots)
    }

    /// Writes a packet's descriptors, or fails with [`Error::Full`]. Returns the slots that they took.
    ///
    /// The pieces of the payload must lie in this HFI's memory, and stay unchanged until the packet completes.
    pub fn queue(
        &mut self,
        driver: &mut Driver<impl Backend>,
        header: &Header,
        payload: &[Buffer],
        ahg: Ahg,
    ) -> Result<usize, Error> {
        self.queue_encoded(driver, &header.encode(total_bytes(payload))?, payload, ahg)
    }

    /// Like [`Self::queue`], for a header that is already encoded.
    #[inline]
    pub fn queue_encoded(
        &mut self,
        driver: &mut Driver<impl Backend>,
        header: &HeaderBytes,
        payload: &[Buffer],
        ahg: Ahg,
    ) -> Result<usize, Error> {
        let pad = self.words.slice(8, (header.len() + total_bytes(payload)).wrapping_neg() % 4);
        let pieces = payload.iter().copied().chain([pad]).filter(|piece| piece.bytes != 0);
        let header_buffer = self.headers.slice(self.tail() * BLOCK_BYTES, header.len());
        let (first, edit_slots) = self.first_descriptor(header, header_buffer, ahg)?;

        let mut left = pieces.clone().count();
        let needed = 1 + edit_slots.iter().flatten().count() + left;
        if self.known_free() < needed && self.free_slots(driver) < needed {
            return Err(Error::Full { unit: "descriptors", needed, free: self.known_free() });
        }
        header_buffer.store(driver, header);
        if let Ahg::Save(index) = ahg {
            self.saved[index] = Some(*header);
        }
        self.put(driver, first.with_first(true), left == 0);
        edit_slots.into_iter().flatten().for_each(|edits| self.put_bits(driver, edits));
        for piece in pieces {
            left -= 1;
            self.put(driver, describe(piece), left == 0);
        }
        self.packet_ends.push_back(self.filled);
        Ok(needed)
    }

    /// A packet's first descriptor, and the slots of AHG edits that follow it.
    fn first_descriptor(
        &self,
        header: &HeaderBytes,
        header_buffer: Buffer,
        ahg: Ahg,
    ) -> Result<(Descriptor, [Option<u128>; 2]), Error> {
        let (Ahg::Save(index) | Ahg::Reuse(index)) = ahg else {
            return Ok((describe(header_buffer), [None; 2]));
        };
        require(index < SAVED_HEADERS, "the AHG index", index, "0 to 31")?;
        if ahg == Ahg::Save(index) {
            return Ok((describe(header_buffer).with_ahg_mode(1).with_ahg_index(index), [None; 2]));
        }
        let saved = self.saved[index].filter(|saved| saved.len() == header.len()).ok_or_else(|| {
            invalid("the AHG index", index, "one that holds a saved header of the same kind")
        })?;

        let mut edits = [AhgEdit::new(); MAX_EDITS];
        let pairs = header.as_chunks::<2>().0.iter().zip(saved.as_chunks::<2>().0).enumerate();
        let mut changes = pairs.filter(|(_, (new, old))| new != old);
        for (edit, (half, (&new, _))) in edits.iter_mut().zip(&mut changes) {
            let place = AhgEdit::new().with_dword(half / 2).with_first_bit(half as u32 % 2 * 16);
            *edit = place.with_value(u16::from_le_bytes(new)).with_valid(true);
        }
        let excess = changes.count();
        require(
            excess == 0,
            "the number of AHG edits",
            MAX_EDITS + excess,
            "a header nearer to the saved one",
        )?;

        let slots = [&edits[1..5], &edits[5..]].map(|four| {
            four[0]
                .valid()
                .then(|| four.iter().rev().fold(0, |slot, edit| slot << 32 | u128::from(edit.into_bits())))
        });
        let first = Descriptor::new()
            .with_ahg_mode(2 + slots.iter().flatten().count() as u8)
            .with_ahg_index(index)
            .with_ahg_dwords(header.len() / 4 % 16)
            .with_ahg_edit(edits[0]);
        Ok((first, slots))
    }

    #[inline]
    fn put(&mut self, driver: &mut Driver<impl Backend>, descriptor: Descriptor, last: bool) {
        let descriptor = descriptor
            .with_generation((self.filled / self.options.descriptors % 4) as u8)
            .with_last(last)
            .with_interrupt(last && self.options.interrupt)
            .with_head_to_host(last && self.options.head_in_memory);
        self.put_bits(driver, descriptor.into_bits());
    }

    #[inline]
    fn put_bits(&mut self, driver: &mut Driver<impl Backend>, bits: u128) {
        self.ring.slice(self.tail() * DESCRIPTOR_BYTES, DESCRIPTOR_BYTES).store(driver, &bits.to_le_bytes());
        self.filled += 1;
    }

    /// Moves the tail register past all that has been queued.
    #[inline]
    pub fn submit(&self, driver: &mut Driver<impl Backend>) {
        driver.write(self.hfi(), SEND_DMA_TAIL, self.engine, self.tail() as u64);
    }

    /// The number of packets that the engine has completed since it was opened. Their memory may be reused.
    pub fn completed(&mut self, driver: &mut Driver<impl Backend>) -> u64 {
        let slots = self.options.descriptors;
        let head = match self.options.head_in_memory {
            true => self.words.word(driver, 0),
            false => driver.read(self.hfi(), SEND_DMA_HEAD, self.engine),
        };
        let advance = (head as usize % slots + slots - self.retired % slots) % slots;
        // A freeze takes the head back to 0, which completes nothing.
        if self.retired + advance <= self.filled {
            self.retired += advance;
        }
        while self.packet_ends.pop_front_if(|end| *end <= self.retired).is_some() {
            self.completed += 1;
        }
        self.completed
    }

    /// The slots that can be filled.
    pub fn free_slots(&mut self, driver: &mut Driver<impl Backend>) -> usize {
        self.completed(driver);
        self.known_free()
    }

    fn known_free(&self) -> usize {
        self.options.descriptors - 1 - (self.filled - self.retired)
    }

    /// Whether an error has halted the engine.
    pub fn is_halted(&self, driver: &mut Driver<impl Backend>) -> bool {
        driver.read(self.hfi(), SEND_DMA_STATUS, self.engine).halted()
    }

    /// The errors that halted the engine.
    pub fn errors(&self, driver: &mut Driver<impl Backend>) -> SdmaErrors {
        driver.read(self.hfi(), SEND_DMA_ENG_ERR_STATUS, self.engine)
    }

    /// Halts the engine, cleans it up and starts it with an empty ring. Packets that had not left are lost.
    pub fn restart(&mut self, driver: &mut Driver<impl Backend>) -> Result<(), Error> {
        let hfi = self.hfi();
        let engine = self.engine;
        driver.write(hfi, SEND_DMA_CTRL, engine, SdmaCtrl::new().with_halt(true));
        driver.handshake(hfi, "an SDMA engine to halt", |driver| self.is_halted(driver))?;
        driver.write(hfi, SEND_DMA_CTRL, engine, SdmaCtrl::new().with_clean_up(true));
        driver.handshake(hfi, "an SDMA engine to clean up", |driver| {
            driver.read(hfi, SEND_DMA_STATUS, engine).cleaned_up()
        })?;
        self.filled = 0;
        self.retired = 0;
        self.saved.fill(None);
        self.packet_ends.clear();
        self.words.zero(driver);

        let length = LenGen::new().with_length(self.options.descriptors / 64);
        driver.write(hfi, SEND_DMA_LEN_GEN, engine, length);
        driver.write(hfi, SEND_DMA_LEN_GEN, engine, length.with_check_generation(true));
        self.submit(driver);
        driver.write(hfi, SEND_DMA_ENG_ERR_CLEAR, engine, u64::MAX);
        driver.write(hfi, SEND_DMA_CTRL, engine, SdmaCtrl::new().with_enable(true).with_interrupts(true));
        Ok(())
    }
}
