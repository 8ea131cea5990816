//! Interrupt sources, as the driver's `is_table` divides and names them.

use std::fmt::{self, Display};

use hfi1_csr::{Engine, Instance, RcvContext, SendContext, Sender, Source};

use crate::Place;

/// The driver's name for an interrupt source.
pub(crate) fn name(source: Source) -> impl Display {
    const ERRORS: [&str; 8] = ["CceErr", "RxeErr", "MiscErr", "", "PioErr", "SDmaErr", "EgressErr", "TxeErr"];
    const VARIOUS: [&str; 5] = ["Pbc", "GpioAssert", "Qsfp1", "Qsfp2", "TCrit"];
    const LINK: [&str; 4] = ["common", "lcb", "8051", "lbm"];
    fmt::from_fn(move |f| match source.index() {
        number @ (0..=2 | 4..=7) => write!(f, "{}Int", ERRORS[number]),
        number @ 16..32 => write!(f, "SDmaEngErrInt{}", number - 16),
        number @ 32..192 => write!(f, "SendCtxtErrInt{}", number - 32),
        number @ 192..208 => write!(f, "SDmaInt{}", number - 192),
        // `sdma_int_names` has these two the wrong way round.
        number @ 208..224 => write!(f, "SdmaIdleInt{}", number - 208),
        number @ 224..240 => write!(f, "SdmaProgressInt{}", number - 224),
        number @ 240..245 => write!(f, "{}Int", VARIOUS[number - 240]),
        number @ 248..252 => write!(f, "dc_{}_int", LINK[number - 248]),
        number @ 252..256 => write!(f, "DCInt{}", number - 248),
        number @ 256..416 => write!(f, "RcvAvailInt{}", number - 256),
        number @ 416..576 => write!(f, "RcvUrgentInt{}", number - 416),
        number @ 576..736 => write!(f, "SendCreditInt{}", number - 576),
        number => write!(f, "Reserved{number}"),
    })
}

/// The context or engine that an interrupt source belongs to.
pub(crate) fn place(source: Source) -> Option<Place> {
    match source.index() {
        number @ (16..32 | 192..240) => Some(Place::Engine(Engine::wrapping(number))),
        number @ 32..192 => Some(Sender::Pio(SendContext::wrapping(number - 32)).into()),
        number @ 256..576 => Some(RcvContext::wrapping(number - 256).into()),
        number @ 576..736 => Some(Sender::Pio(SendContext::wrapping(number - 576)).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_has_the_name_and_place_of_what_raises_it() {
        let engine = Engine::wrapping(3);
        let receiver = RcvContext::wrapping(9);
        let sender = SendContext::wrapping(158);
        for (source, expected_name, expected_place) in [
            (Source::sdma_descriptor(engine), "SDmaInt3", Some(Place::Engine(engine))),
            (Source::receive_available(receiver), "RcvAvailInt9", Some(Place::Context(9))),
            (Source::receive_urgent(receiver), "RcvUrgentInt9", Some(Place::Context(9))),
            (Source::send_credit(sender), "SendCreditInt158", Some(Place::Context(1))),
            (Source::PBC, "PbcInt", None),
            (Source::wrapping(250), "dc_8051_int", None),
        ] {
            assert_eq!((name(source).to_string().as_str(), place(source)), (expected_name, expected_place));
        }
    }
}
