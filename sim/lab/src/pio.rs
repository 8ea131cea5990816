//! Sending by programmed I/O.

use hfi1_csr::fields::{CheckJobKey, CreditCtrl, CreditWord, PioInit, SendCtxtCtrl};
use hfi1_csr::flags::{SendChecks, SendCtxtErrors};
use hfi1_csr::reg::*;
use hfi1_csr::{
    HfiId, Instance, PIO_CONTEXT_STRIDE, PIO_MEMORY_BYTES, PIO_SOP_ALIAS, PIO_WINDOW, SendContext,
};
use hfi1_wire::BLOCK_BYTES;

use crate::driver::claim;
use crate::error::require;
use crate::options::options;
use crate::tables::own_lid;
use crate::{Backend, Buffer, Driver, Error, Header, HeaderBytes};

/// The modulus of the credit word's counter.
const COUNTER_RANGE: usize = 2048;

/// The checks that every context and engine makes.
pub(crate) const CHECKS: SendChecks = SendChecks::ENABLE
    .union(SendChecks::VL)
    .union(SendChecks::VL_MAPPING)
    .union(SendChecks::SLID)
    .union(SendChecks::TOO_SMALL)
    .union(SendChecks::TOO_LONG)
    .union(SendChecks::BAD_LENGTH);
pub(crate) const NOT_VL15: u64 = 1 << 15;

options! {
    /// How to open a send context. It always checks the source LID and the length, and refuses VL15.
    PioOptions {
        /// The context to open. By default the lowest free one.
        number: Option<usize> = None,
        /// The blocks in the context's ring, 1 to 1024.
        credits: usize = 256,
        /// The freed blocks that cause a credit return, or 0 for none.
        threshold: usize = 1,
        /// Frees a packet's blocks as it starts to leave.
        early_return: bool = false,
        /// Raises the credit interrupt with each return.
        interrupt: bool = false,
        /// The only job key that the context's KDETH packets may carry.
        job_key: Option<u16> = None,
    }
}

/// An open send context.
#[derive(Debug)]
pub struct PioContext {
    context: SendContext,
    control: SendCtxtCtrl,
    credit_word: Buffer,
    /// The block of the ring that the next packet starts in.
    position: usize,
    /// Blocks stored, counted as the credit word does.
    filled: usize,
    /// The free credits as of the last read of the credit word.
    known_free: usize,
}

impl<B: Backend> Driver<B> {
    /// Opens a send context.
    pub fn open_pio(&mut self, hfi: HfiId, options: PioOptions) -> Result<PioContext, Error> {
        let PioOptions { credits, threshold, .. } = options;
        require((1..=1024).contains(&credits), "credits", credits, "1 to 1024")?;
        require(threshold < COUNTER_RANGE, "threshold", threshold, "0 to 2047")?;
        let line = self.allocate(hfi, BLOCK_BYTES)?;
        let claims = &mut self.claims[hfi.index()];
        let base = claims.send_blocks;
        if base + credits > PIO_MEMORY_BYTES / BLOCK_BYTES {
            return Err(Error::Exhausted(hfi, "memory for send contexts"));
        }
        let context: SendContext =
            claim(&mut claims.send_contexts, options.number, 0, Error::Exhausted(hfi, "send contexts"))?;
        claims.send_blocks += credits;

        let returns = CreditCtrl::new()
            .with_threshold(threshold as u64)
            .with_early_return(options.early_return)
            .with_interrupt(options.interrupt);
        self.write(hfi, SEND_CTXT_CREDIT_CTRL, context, returns);
        self.write(hfi, SEND_CTXT_CREDIT_RETURN_ADDR, context, line.address);
        self.write(hfi, SEND_CTXT_ERR_MASK, context, u64::MAX);
        self.write(hfi, SEND_CTXT_CHECK_ENABLE, context, CHECKS | SendChecks::JOB_KEY);
        self.write(hfi, SEND_CTXT_CHECK_VL, context, NOT_VL15);
        self.write(hfi, SEND_CTXT_CHECK_SLID, context, own_lid(hfi));
        let key = options.job_key.map(|key| CheckJobKey::new().with_key(key).with_mask(u16::MAX));
        self.write(hfi, SEND_CTXT_CHECK_JOB_KEY, context, key.unwrap_or_default());

        let control = SendCtxtCtrl::new().with_base(base).with_depth(credits);
        let credit_word = line.slice(8 * (context.index() % 8), 8);
        let mut pio = PioContext { context, control, credit_word, position: 0, filled: 0, known_free: 0 };
        pio.restart(self)?;
        Ok(pio)
    }
}

impl PioContext {
    /// The HFI that the context belongs to.
    pub fn hfi(&self) -> HfiId {
        self.credit_word.hfi
    }

    /// The hardware context's number.
    pub fn context(&self) -> SendContext {
        self.context
    }

    /// The word that the chip last wrote to return credits: Linux's `hw_free`.
    #[inline]
    pub fn credit_word(&self, driver: &Driver<impl Backend>) -> CreditWord {
        CreditWord::from_bits(self.credit_word.word(driver, 0))
    }

    /// The free credits, according to the credit word.
    #[inline]
    pub fn credits(&self, driver: &Driver<impl Backend>) -> usize {
        let in_use = self.filled.wrapping_sub(self.credit_word(driver).freed() as usize) % COUNTER_RANGE;
        self.control.depth().saturating_sub(in_use)
    }

    /// Stores a packet, or fails with [`Error::Full`]. Returns the credits that it took.
    #[inline]
    pub fn send(
        &mut self,
        driver: &mut Driver<impl Backend>,
        header: &Header,
        payload: &[u8],
    ) -> Result<usize, Error> {
        self.send_encoded(driver, &header.encode(payload.len())?, payload)
    }

    /// Like [`Self::send`], for a header that is already encoded.
    #[inline]
    pub fn send_encoded(
        &mut self,
        driver: &mut Driver<impl Backend>,
        header: &HeaderBytes,
        payload: &[u8],
    ) -> Result<usize, Error> {
        let needed = (header.len() + payload.len()).div_ceil(BLOCK_BYTES);
        if self.known_free < needed {
            self.known_free = self.credits(driver);
            if self.known_free < needed {
                return Err(Error::Full { unit: "credits", needed, free: self.known_free });
            }
        }
        self.send_unchecked(driver, header, payload);
        Ok(needed)
    }

    /// Stores any bytes as a packet, with or without the credits. `header` is cut to one block.
    #[inline]
    pub fn send_unchecked(&mut self, driver: &mut Driver<impl Backend>, header: &[u8], payload: &[u8]) {
        let header = &header[..header.len().min(BLOCK_BYTES)];
        let (beside_header, rest) = payload.split_at(payload.len().min(BLOCK_BYTES - header.len()));
        let mut block = [0; BLOCK_BYTES];
        block[..header.len()].copy_from_slice(header);
        if !beside_header.is_empty() {
            block[header.len()..][..beside_header.len()].copy_from_slice(beside_header);
        }
        self.store_block(driver, PIO_SOP_ALIAS, &block);

        let (whole, last) = rest.as_chunks();
        whole.iter().for_each(|block| self.store_block(driver, 0, block));
        if !last.is_empty() {
            block = [0; BLOCK_BYTES];
            block[..last.len()].copy_from_slice(last);
            self.store_block(driver, 0, &block);
        }
    }

    #[inline]
    fn store_block(&mut self, driver: &mut Driver<impl Backend>, alias: u64, block: &[u8; BLOCK_BYTES]) {
        let ring = PIO_WINDOW + alias + self.context.index() as u64 * PIO_CONTEXT_STRIDE;
        driver.backend.write_bar(self.hfi(), ring + (self.position * BLOCK_BYTES) as u64, block);
        self.position = if self.position + 1 == self.control.depth() { 0 } else { self.position + 1 };
        self.filled = (self.filled + 1) % COUNTER_RANGE;
        self.known_free = self.known_free.saturating_sub(1);
    }

    /// Asks for a credit return now.
    pub fn force_return(&self, driver: &mut Driver<impl Backend>) {
        driver.write(self.hfi(), SEND_CTXT_CREDIT_FORCE, self.context, 1);
        driver.write(self.hfi(), SEND_CTXT_CREDIT_FORCE, self.context, 0);
    }

    /// Whether an error or a freeze has halted the context.
    pub fn is_halted(&self, driver: &mut Driver<impl Backend>) -> bool {
        driver.read(self.hfi(), SEND_CTXT_STATUS, self.context) & 1 != 0
    }

    /// The errors that halted the context.
    pub fn errors(&self, driver: &mut Driver<impl Backend>) -> SendCtxtErrors {
        driver.read(self.hfi(), SEND_CTXT_ERR_STATUS, self.context)
    }

    /// Empties the context and clears its halt, as `sc_restart` does. Packets that had not left are lost.
    pub fn restart(&mut self, driver: &mut Driver<impl Backend>) -> Result<(), Error> {
        const BUSY: u64 = 1 << 2;
        let hfi = self.hfi();
        let context = self.context;
        driver.write(hfi, SEND_CTXT_CTRL, context, self.control);
        driver.write(hfi, SEND_CTXT_ERR_CLEAR, context, u64::MAX);
        driver.write(
            hfi,
            SEND_PIO_INIT_CTXT,
            (),
            PioInit::new().with_single(true).with_context(context.index()),
        );
        driver.handshake(hfi, "a send context to initialise", |driver| {
            driver.read(hfi, SEND_PIO_INIT_CTXT, ()).into_bits() & BUSY == 0
        })?;
        self.credit_word.zero(driver);
        self.position = 0;
        self.filled = 0;
        self.known_free = self.control.depth();
        driver.write(hfi, SEND_CTXT_CTRL, context, self.control.with_enable(true));
        Ok(())
    }
}
