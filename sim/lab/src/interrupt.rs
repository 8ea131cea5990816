//! Interrupts, one source to a vector.

use hfi1_csr::reg::{CCE_INT_CLEAR, CCE_INT_MAP, CCE_INT_MASK};
use hfi1_csr::{HfiId, Instance, Slot, Source, Vector};

use crate::{Backend, Driver, Error, VECTORS};

/// An unmasked interrupt source.
#[derive(Clone, Copy, Debug)]
pub struct Interrupt {
    hfi: HfiId,
    source: Source,
    vector: Vector,
    earlier: u64,
}

impl<B: Backend> Driver<B> {
    /// Clears `source`, gives it a vector of its own and unmasks it.
    pub fn watch(&mut self, hfi: HfiId, source: Source) -> Result<Interrupt, Error> {
        let watched = &mut self.claims[hfi.index()].sources;
        if !watched.contains(&source) && watched.len() < VECTORS {
            watched.push(source);
        }
        let number =
            watched.iter().position(|&other| other == source).ok_or(Error::Exhausted(hfi, "vectors"))?;
        let vector = Vector::wrapping(number);
        let interrupt = Interrupt { hfi, source, vector, earlier: self.backend.messages(hfi, vector) };
        interrupt.clear(self);

        let slot = Slot::at(source.index() / 8);
        let shift = source.index() % 8 * 8;
        let map = self.read(hfi, CCE_INT_MAP, slot);
        self.write(hfi, CCE_INT_MAP, slot, map & !(0xff << shift) | (number as u64) << shift);
        let (word, bit) = source.position();
        let mask = self.read(hfi, CCE_INT_MASK, word);
        self.write(hfi, CCE_INT_MASK, word, mask | bit);
        Ok(interrupt)
    }
}

impl Interrupt {
    /// The messages that have arrived since the source was watched.
    pub fn count(self, driver: &mut Driver<impl Backend>) -> u64 {
        driver.backend.messages(self.hfi, self.vector) - self.earlier
    }

    /// Acknowledges the source. Until then it sends no second message.
    pub fn clear(self, driver: &mut Driver<impl Backend>) {
        let (word, bit) = self.source.position();
        driver.write(self.hfi, CCE_INT_CLEAR, word, bit);
    }
}
