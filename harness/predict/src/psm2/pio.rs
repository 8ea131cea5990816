//! A send context that is filled a block at a time, so that the bus carries one while the CPU stores the next.

use hfi1_csr::{PIO_CONTEXT_STRIDE, PIO_SOP_ALIAS, PIO_WINDOW};
use hfi1_model::lab::{Backend, Error, Lab, PioContext, PioOptions};
use hfi1_model::{HfiId, Instance};
use hfi1_wire::BLOCK_BYTES;

/// What the driver gives a user context on a host with 16 cores, and its threshold of 33 %.
const DEPTH: usize = 662;
const THRESHOLD: usize = DEPTH * 33 / 100;
const COUNTER_RANGE: usize = 2048;

pub(super) struct Ring {
    context: PioContext,
    stored: usize,
}

impl Ring {
    pub(super) fn open(lab: &mut Lab, hfi: HfiId) -> Result<Self, Error> {
        let options = PioOptions::default().credits(DEPTH).threshold(THRESHOLD).early_return(true);
        Ok(Self { context: lab.open_pio(hfi, options)?, stored: 0 })
    }

    pub(super) fn has_room(&self, lab: &Lab, blocks: usize) -> bool {
        let in_use = (self.stored - self.context.credit_word(lab).freed() as usize) % COUNTER_RANGE;
        in_use + blocks <= DEPTH
    }

    /// Stores a packet's first block, which its header fills, or else a block of payload.
    pub(super) fn store(&mut self, lab: &mut Lab, header: Option<&[u8]>) {
        let alias = header.map_or(0, |_| PIO_SOP_ALIAS);
        let ring = PIO_WINDOW + alias + self.context.context().index() as u64 * PIO_CONTEXT_STRIDE;
        let offset = ring + (self.stored % DEPTH * BLOCK_BYTES) as u64;
        lab.backend_mut().write_bar(self.context.hfi(), offset, header.unwrap_or(&[0; BLOCK_BYTES]));
        self.stored += 1;
    }
}
