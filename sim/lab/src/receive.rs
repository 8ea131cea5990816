//! A receive context: its header queue and its eager buffers.

use hfi1_csr::fields::{RcvArrayEntry, RcvArraySpan, RcvCtxtCtrl, RcvHdrHead, RcvKeyCtrl, buffer_bytes};
use hfi1_csr::reg::*;
use hfi1_csr::{HfiId, Instance, RcvContext, Slot};
use hfi1_wire::{BLOCK_BYTES, Headers, ICRC_BYTES, Rhf, array_at};

use crate::driver::claim;
use crate::error::{invalid, require};
use crate::header::KDETH_DWORDS;
use crate::memory::PAGE_BYTES;
use crate::options::options;
use crate::{Backend, Buffer, Driver, Error};

const ENTRY_BYTES: usize = 128;
const HEADER_ROOM: usize = ENTRY_BYTES - 8;
const LAST_SEQUENCE: u8 = 13;
const ARRAY_ENTRIES: usize = 65536;

options! {
    /// How to open a receive context.
    ReceiveOptions {
        /// The context to open. By default the lowest free one from 1 on: 0 gets malformed and management packets.
        number: Option<usize> = None,
        /// The entries in the header queue, a multiple of 32. One always stays empty.
        headers: usize = 256,
        /// The buffers in the eager ring, a multiple of 8.
        eager_buffers: usize = 8,
        /// The size of an eager buffer, a power of two from 4 to 256 KiB.
        eager_bytes: usize = 64 << 10,
        /// Starts a new eager buffer for each packet.
        one_packet_per_buffer: bool = false,
        /// Holds up the port when the header queue is full, instead of dropping.
        hold_headers: bool = false,
        /// Holds up the port when the eager ring is full, instead of losing the payload.
        hold_eager: bool = false,
        /// The number of expected buffers, a multiple of 8.
        tids: usize = 64,
        /// Raises the receive interrupt.
        interrupt: bool = false,
        /// The number of headers that raises the interrupt at once, or 0 to leave it to the timeout.
        interrupt_count: u8 = 1,
        /// The time from a first header to the interrupt, in units of 64 core clocks.
        interrupt_timeout: u8 = 10,
        /// The only job key that the context accepts in KDETH packets.
        job_key: Option<u16> = None,
    }
}

/// An open receive context.
#[derive(Debug)]
pub struct Receiver {
    context: RcvContext,
    pub(crate) options: ReceiveOptions,
    control: RcvCtxtCtrl,
    queue: Buffer,
    eager: Buffer,
    /// The RcvArray index of its first expected buffer.
    pub(crate) first_tid: usize,
    /// The bytes into the queue of the next entry, and the sequence number that it will have.
    head: usize,
    sequence: u8,
    /// The last eager buffer that a payload was seen in.
    eager_head: usize,
}

/// An entry of a header queue.
#[derive(Clone, Copy, Debug)]
pub struct Received {
    entry: [u8; HEADER_ROOM],
    rhf: Rhf,
    eager: Buffer,
}

/// The RcvArray entry that gives `buffer` to the chip.
pub(crate) fn array_entry(buffer: Buffer) -> Result<RcvArrayEntry, Error> {
    let code = (1..=10)
        .find(|&code| {
            buffer_bytes(code) == Some(buffer.bytes) && buffer.address.0.is_multiple_of(PAGE_BYTES as u64)
        })
        .ok_or_else(|| {
            invalid("a buffer's size", buffer.bytes, "a power of two from 4 KiB to 2 MiB, on a page")
        })?;
    Ok(RcvArrayEntry::new().with_write_enable(true).with_page(buffer.address.0 >> 12).with_size_code(code))
}

impl ReceiveOptions {
    fn check(self) -> Result<(), Error> {
        let Self { headers, eager_buffers, eager_bytes, tids, .. } = self;
        let fits = |count: usize, step, most| count.is_multiple_of(step) && (step..=most).contains(&count);
        require(fits(headers, 32, 16352), "headers", headers, "a multiple of 32 up to 16352")?;
        require(fits(eager_buffers, 8, 2048), "eager_buffers", eager_buffers, "a multiple of 8 up to 2048")?;
        require(tids == 0 || fits(tids, 8, 2048), "tids", tids, "a multiple of 8 up to 2048")?;
        let sized = eager_bytes.is_power_of_two() && fits(eager_bytes, PAGE_BYTES, 256 << 10);
        require(sized, "eager_bytes", eager_bytes, "a power of two from 4096 to 262144")
    }
}

impl<B: Backend> Driver<B> {
    /// Opens a receive context. Verbs packets reach context n through QPs 2n and 2n + 1.
    pub fn open_receiver(&mut self, hfi: HfiId, options: ReceiveOptions) -> Result<Receiver, Error> {
        options.check()?;
        let ReceiveOptions { headers, eager_buffers, eager_bytes, tids, .. } = options;
        let queue = self.allocate(hfi, headers * ENTRY_BYTES)?;
        let eager = self.allocate(hfi, eager_buffers * eager_bytes)?;
        let claims = &mut self.claims[hfi.index()];
        let first = claims.array_entries;
        let first_tid = claims.array_entries + eager_buffers;
        if first_tid + tids >= ARRAY_ENTRIES {
            return Err(Error::Exhausted(hfi, "RcvArray entries for receive contexts"));
        }
        let context = claim(
            &mut claims.receive_contexts,
            options.number,
            1,
            Error::Exhausted(hfi, "receive contexts"),
        )?;
        claims.array_entries = first_tid + tids;

        for index in 0..eager_buffers {
            let entry = array_entry(eager.slice(index * eager_bytes, eager_bytes))?;
            self.write(hfi, RCV_ARRAY, Slot::at(first + index), entry);
        }
        let span = |first: usize, count: usize| {
            RcvArraySpan::new().with_first_group(first / 8).with_groups(count / 8)
        };
        self.write(hfi, RCV_EGR_CTRL, context, span(first, eager_buffers));
        self.write(hfi, RCV_TID_CTRL, context, span(first_tid, tids));
        let key = options.job_key.map(|key| RcvKeyCtrl::new().with_job_key(key).with_enable(true));
        self.write(hfi, RCV_KEY_CTRL, context, key.unwrap_or_default());
        self.write(hfi, RCV_HDR_ADDR, context, queue.address);
        self.write(hfi, RCV_HDR_CNT, context, headers as u64 / 32);
        self.write(hfi, RCV_HDR_ENT_SIZE, context, ENTRY_BYTES as u64 / 32);
        self.write(hfi, RCV_HDR_SIZE, context, KDETH_DWORDS as u64);
        self.write(hfi, RCV_AVAIL_TIME_OUT, context, options.interrupt_timeout.into());

        let size_code = array_entry(eager.slice(0, eager_bytes))?.size_code();
        let control = RcvCtxtCtrl::new()
            .with_enable(true)
            .with_tid_flows(true)
            .with_one_packet_per_buffer(options.one_packet_per_buffer)
            .with_eager_size_code(if options.one_packet_per_buffer { 0 } else { size_code })
            .with_hold_on_queue_full(options.hold_headers)
            .with_hold_on_eager_full(options.hold_eager)
            .with_interrupt(options.interrupt);
        let receiver = Receiver {
            context,
            options,
            control,
            queue,
            eager,
            first_tid,
            head: 0,
            sequence: 1,
            eager_head: 0,
        };
        receiver.enable(self);
        Ok(receiver)
    }
}

impl Receiver {
    /// The HFI that the context belongs to.
    pub fn hfi(&self) -> HfiId {
        self.queue.hfi
    }

    /// The context's number.
    pub fn context(&self) -> RcvContext {
        self.context
    }

    /// The next entry, if it has arrived. The chip learns of that only through [`Self::release`].
    #[inline]
    pub fn poll(&mut self, driver: &Driver<impl Backend>) -> Option<Received> {
        let rhf = Rhf::from_bits(self.queue.word(driver, self.head + HEADER_ROOM));
        if rhf.sequence() != self.sequence {
            return None;
        }
        let mut received = Received { entry: [0; _], rhf, eager: self.eager.slice(0, 0) };
        driver.backend.load(self.hfi(), self.queue.address + self.head, &mut received.entry);
        if rhf.eager_used() {
            self.eager_head = rhf.eager_index();
            let offset = rhf.eager_index() * self.options.eager_bytes + rhf.eager_offset() * BLOCK_BYTES;
            received.eager = self.eager.slice(offset, received.payload_bytes());
        }
        self.head = if self.head + ENTRY_BYTES == self.queue.bytes { 0 } else { self.head + ENTRY_BYTES };
        self.sequence = if self.sequence == LAST_SEQUENCE { 1 } else { self.sequence + 1 };
        Some(received)
    }

    /// Gives back the entries that have been polled, and the eager buffers before the last one's.
    #[inline]
    pub fn release(&self, driver: &mut Driver<impl Backend>) {
        driver.write(self.hfi(), RCV_EGR_INDEX_HEAD, self.context, self.eager_head as u64);
        let head =
            RcvHdrHead::new().with_dwords(self.head / 4).with_interrupt_count(self.options.interrupt_count);
        driver.write(self.hfi(), RCV_HDR_HEAD, self.context, head);
    }

    /// The entries that have arrived and have not been polled.
    pub fn waiting(&self, driver: &mut Driver<impl Backend>) -> usize {
        let tail = driver.read(self.hfi(), RCV_HDR_TAIL, self.context) as u32 as usize * 4;
        (tail + self.queue.bytes - self.head) % self.queue.bytes / ENTRY_BYTES
    }

    /// Disables the context, empties its queues and enables it, as is needed after a freeze.
    pub fn restart(&mut self, driver: &mut Driver<impl Backend>) {
        driver.write(self.hfi(), RCV_CTXT_CTRL, self.context, RcvCtxtCtrl::new());
        // The read makes sure that the write has arrived.
        driver.read(self.hfi(), RCV_CTXT_CTRL, self.context);
        self.queue.zero(driver);
        self.head = 0;
        self.sequence = 1;
        self.eager_head = 0;
        self.enable(driver);
    }

    fn enable(&self, driver: &mut Driver<impl Backend>) {
        self.release(driver);
        driver.write(self.hfi(), RCV_CTXT_CTRL, self.context, self.control);
        driver.read(self.hfi(), RCV_CTXT_CTRL, self.context);
    }
}

impl Received {
    /// The packet's receive header flags.
    pub fn rhf(&self) -> Rhf {
        self.rhf
    }

    /// The packet's headers, from the link header on.
    #[inline]
    pub fn header(&self) -> &[u8] {
        self.entry.get(self.rhf.header_offset() * 4..).unwrap_or_default()
    }

    /// The packet's headers, parsed.
    ///
    /// For the harness. Not part of the stable interface.
    #[doc(hidden)]
    #[inline]
    pub fn headers(&self) -> Option<Headers<'_>> {
        Headers::parse(self.header(), false, self.rhf.sc4())
    }

    /// The packet's PSN, or 0 if it has no BTH.
    #[inline]
    pub fn psn(&self) -> u32 {
        self.headers().and_then(|headers| headers.bth).map_or(0, |bth| bth.psn())
    }

    /// The dwords of a KDETH header that are left to software.
    pub fn words(&self) -> [u32; KDETH_DWORDS - 2] {
        let rest = self.headers().map_or(&[][..], |headers| headers.rest);
        std::array::from_fn(|index| array_at(rest, 8 + 4 * index).map_or(0, u32::from_le_bytes))
    }

    /// The length of the payload that was sent, without its padding.
    #[inline]
    pub fn payload_bytes(&self) -> usize {
        let pad = self.headers().and_then(|headers| headers.bth).map_or(0, |bth| bth.pad());
        (self.rhf.dwords() * 4).saturating_sub(ICRC_BYTES + self.header().len() + usize::from(pad))
    }

    /// The payload in the eager ring, which is empty if none went there. It lasts until the next release.
    pub fn payload(&self) -> Buffer {
        self.eager
    }
}
