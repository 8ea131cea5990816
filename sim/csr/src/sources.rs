//! The 768 interrupt sources, and the error registers that feed some of them.

use derive_more::Display;

use crate::{Csr, Engine, Instance, RcvContext, Register, RegisterFile, SendContext, Slot, Value};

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
    fn among(first: usize, instance: impl Instance) -> Self {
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

    /// If this is one of an engine's three sources, all three.
    pub fn sdma_kin(self) -> Option<[Self; 3]> {
        let engine = (192..240).contains(&self.0).then(|| Engine::wrapping(self.index()))?;
        Some([Self::sdma_descriptor(engine), Self::sdma_progress(engine), Self::sdma_idle(engine)])
    }

    /// A packet whose PBC asked for an interrupt has left.
    pub const PBC: Self = Self(240);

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

    /// Its register in the interrupt arrays, and its bit there.
    pub fn position(self) -> (Slot<12>, u64) {
        (Slot::at(self.index() / 64), 1 << (self.0 % 64))
    }

    /// Its slot in `CCE_INT_COUNTER_ARRAY32`.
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

/// An error status register with its mask, and the source that it raises.
#[derive(Clone, Copy, Debug)]
pub struct ErrorBank<I, V> {
    /// The latched errors.
    pub status: Register<I, V>,
    mask: Register<I, u64>,
    first_source: usize,
}

impl<I: Instance, V: Value> ErrorBank<I, V> {
    /// The source to raise, if any of `errors` is both latched and unmasked.
    pub fn source_for(self, regs: &RegisterFile, instance: I, errors: u64) -> Option<Source> {
        let live = errors & regs.get(self.status, instance).raw() & regs.get(self.mask, instance);
        (live != 0).then(|| Source::among(self.first_source, instance))
    }
}

/// The error banks.
pub mod banks {
    use super::*;
    use crate::flags::{SdmaErrors, SendCtxtErrors};
    use crate::{Write, reg};

    macro_rules! banks {
        ($($name:ident: $instance:ty, $value:ty = $status:ident, $mask:ident, $source:literal;)*) => {
            $(
                #[doc = concat!("`", stringify!($status), "`.")]
                pub const $name: ErrorBank<$instance, $value> =
                    ErrorBank { status: reg::$status, mask: reg::$mask, first_source: $source };
            )*

            /// The source to raise, if `write` unmasked an error that was already latched.
            pub fn unmasked_by(regs: &RegisterFile, write: &Write) -> Option<Source> {
                match write.csr {
                    $(Csr::$mask(instance) => $name.source_for(regs, instance, write.rising()),)*
                    _ => None,
                }
            }
        };
    }

    banks! {
        CCE: (), u64 = CCE_ERR_STATUS, CCE_ERR_MASK, 0;
        RECEIVE: (), u64 = RCV_ERR_STATUS, RCV_ERR_MASK, 1;
        MISC: (), u64 = MISC_ERR_STATUS, MISC_ERR_MASK, 2;
        PIO: (), u64 = SEND_PIO_ERR_STATUS, SEND_PIO_ERR_MASK, 4;
        SDMA: (), u64 = SEND_DMA_ERR_STATUS, SEND_DMA_ERR_MASK, 5;
        EGRESS: (), u64 = SEND_EGRESS_ERR_STATUS, SEND_EGRESS_ERR_MASK, 6;
        SEND: (), u64 = SEND_ERR_STATUS, SEND_ERR_MASK, 7;
        ENGINE: Engine, SdmaErrors = SEND_DMA_ENG_ERR_STATUS, SEND_DMA_ENG_ERR_MASK, 16;
        SEND_CONTEXT: SendContext, SendCtxtErrors = SEND_CTXT_ERR_STATUS, SEND_CTXT_ERR_MASK, 32;
        QSFP: (), u64 = ASIC_QSFP1_STATUS, ASIC_QSFP1_MASK, 242;
        DCC: (), u64 = DCC_ERR_FLG, DCC_ERR_FLG_EN, 248;
        LCB: (), u64 = DC_LCB_ERR_FLG, DC_LCB_ERR_EN, 249;
        DC8051: (), u64 = DC_DC8051_ERR_FLG, DC_DC8051_ERR_EN, 250;
    }
}

/// The bits of error registers over which the chip freezes itself. Required by the driver's `ALL_*_FREEZE_ERR`:
/// for these it waits for a freeze that it has not asked for.
pub mod fatal {
    const fn bits(mut runs: &[(u32, u32)]) -> u64 {
        let mut bits = 0;
        while let [(first, last), rest @ ..] = runs {
            bits |= (u64::MAX >> (63 - *last)) & (u64::MAX << *first);
            runs = rest;
        }
        bits
    }

    /// Of `SEND_PIO_ERR_STATUS`: all but a bad context, a failed initialisation and the corrected ones.
    pub const PIO: u64 = bits(&[(1, 12), (15, 16), (18, 19), (21, 29), (32, 35)]);
    /// Of `SEND_DMA_ERR_STATUS`: all but the corrected one.
    pub const SDMA: u64 = bits(&[(0, 2)]);
    /// Of `SEND_EGRESS_ERR_STATUS`: parity errors on the way to the link.
    pub const EGRESS: u64 = bits(&[(3, 3), (7, 8), (11, 11), (13, 15), (32, 41)]);
    /// Of `RCV_ERR_STATUS`: all but those that were corrected or spoil only one packet or access.
    pub const RECEIVE: u64 =
        !bits(&[(0, 5), (7, 7), (9, 9), (11, 11), (14, 14), (18, 18), (20, 20), (38, 38)])
            & !bits(&[(43, 43), (50, 50), (52, 52), (54, 54), (56, 56), (61, 62)]);
}
