//! The 768 interrupt sources.

use derive_more::Display;

use crate::{Engine, Instance, RcvContext, SendContext, Slot};

/// An interrupt source, by its bit in `CCE_INT_STATUS`.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub struct Source(u16);

impl Instance for Source {
    const COUNT: usize = 768;

    fn wrapping(index: usize) -> Self {
        Self((index % Self::COUNT) as u16)
    }

    fn index(self) -> usize {
        self.0.into()
    }
}

impl Source {
    pub(crate) fn among(first: usize, instance: impl Instance) -> Self {
        Self::wrapping(first + instance.index())
    }

    /// A descriptor that asked for an interrupt has retired.
    pub fn sdma_descriptor(engine: Engine) -> Self {
        Self::among(192, engine)
    }

    /// `SEND_DMA_DESC_CNT` has run down.
    pub fn sdma_progress(engine: Engine) -> Self {
        Self::among(208, engine)
    }

    /// The engine has run out of work.
    pub fn sdma_idle(engine: Engine) -> Self {
        Self::among(224, engine)
    }

    /// All three sources of an SDMA engine, if this is one of them.
    ///
    /// For the model's own crates. Not part of the stable interface.
    #[doc(hidden)]
    pub fn engine_sources(self) -> Option<[Self; 3]> {
        let engine = (192..240).contains(&self.0).then(|| Engine::wrapping(self.index()))?;
        Some([Self::sdma_descriptor(engine), Self::sdma_progress(engine), Self::sdma_idle(engine)])
    }

    /// A packet whose PBC asked for an interrupt has left.
    pub const PBC: Self = Self(240);

    /// The chip has reached its critical temperature.
    pub const CRITICAL_TEMPERATURE: Self = Self(244);

    /// Headers wait in the context's queue.
    pub fn receive_available(context: RcvContext) -> Self {
        Self::among(256, context)
    }

    /// A KDETH packet asked for an interrupt.
    pub fn receive_urgent(context: RcvContext) -> Self {
        Self::among(416, context)
    }

    /// Credits were returned.
    pub fn send_credit(context: SendContext) -> Self {
        Self::among(576, context)
    }

    /// The source's register in the interrupt arrays, and its bit there.
    ///
    /// For the model's own crates. Not part of the stable interface.
    #[doc(hidden)]
    pub fn position(self) -> (Slot<12>, u64) {
        (Slot::at(self.index() / 64), 1 << (self.0 % 64))
    }

    /// The source's slot in `CCE_INT_COUNTER_ARRAY32`.
    ///
    /// For the model's own crates. Not part of the stable interface.
    #[doc(hidden)]
    pub fn counter(self) -> Slot<6> {
        Slot::at(match self.0 {
            0..192 => 0,
            192..240 => 1,
            240..256 => 2,
            256..416 => 3,
            416..576 => 4,
            _ => 5,
        })
    }
}
