//! The error registers, and the interrupt sources that they feed.

use crate::{Csr, Engine, Instance, Register, RegisterFile, SendContext, Source, Value};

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

    /// The fatal bits of `SEND_PIO_ERR_STATUS`: all but a bad context, a failed initialisation and corrected errors.
    pub const PIO: u64 = bits(&[(1, 12), (15, 16), (18, 19), (21, 29), (32, 35)]);
    /// The fatal bits of `SEND_DMA_ERR_STATUS`: all but the corrected error.
    pub const SDMA: u64 = bits(&[(0, 2)]);
    /// The fatal bits of `SEND_EGRESS_ERR_STATUS`: parity errors on the way to the link.
    pub const EGRESS: u64 = bits(&[(3, 3), (7, 8), (11, 11), (13, 15), (32, 41)]);
    /// The fatal bits of `RCV_ERR_STATUS`: all but errors that were corrected or spoil only one packet or access.
    pub const RECEIVE: u64 =
        !bits(&[(0, 5), (7, 7), (9, 9), (11, 11), (14, 14), (18, 18), (20, 20), (38, 38)])
            & !bits(&[(43, 43), (50, 50), (52, 52), (54, 54), (56, 56), (61, 62)]);
}
