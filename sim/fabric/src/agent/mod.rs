//! A switch's agents: for subnet management, with its directed routes and its trap, and for the counters.
//!
//! What they answer is required by opa-fm 10.10 and its tools. A manager's M_Key is kept, but not checked.

mod congestion;
mod counters;
mod directed;
mod port_attributes;
mod subnet;
mod tables;
mod trap;

use hfi1_wire::mad::{Envelope, MadHeader, method};

pub(crate) use self::counters::answer_for_counters;
pub(crate) use self::directed::{DirectedPacket, Hop};
pub(crate) use self::subnet::{Action, Agent, Visit};
pub(crate) use self::trap::{Trap, is_link_change};

/// Why a request is not carried out, with the status that says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The attribute, or this use of it, is unknown here.
    NotModelled = 0x0c,
    /// The modifier or a field has a wrong value.
    BadValue = 0x1c,
}

/// A refusal, and the data of its reply if that is not the request's.
pub(crate) struct Failure {
    pub(crate) refusal: Refusal,
    pub(crate) data: Option<Vec<u8>>,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, data: None }
    }
}

/// The data of a reply.
pub(crate) type Answer = Result<Vec<u8>, Failure>;

/// A Get or a Set of one attribute.
pub(crate) struct Request {
    is_set: bool,
    attribute: u16,
    modifier: u32,
    /// As many bytes as the reply has room for. A Get leaves most of them out, and those are 0.
    data: Vec<u8>,
}

impl Request {
    /// The datagram has `prefix_bytes` between its `header` and its `data`.
    pub(crate) fn new(header: MadHeader, data: &[u8], prefix_bytes: usize) -> Self {
        let mut data = data.to_vec();
        data.resize(Envelope::MAX_MAD_BYTES - MadHeader::BYTES - prefix_bytes, 0);
        Self {
            is_set: header.method == method::SET,
            attribute: header.attribute,
            modifier: header.modifier,
            data,
        }
    }

    /// The `width` bits of the modifier from bit `lowest` up.
    fn bits(&self, lowest: u32, width: u32) -> usize {
        (self.modifier >> lowest & ((1 << width) - 1)) as usize
    }

    /// The number of ports or blocks, if there is any and the data has room for `bytes` of each.
    fn count(&self, bytes: usize) -> Result<usize, Refusal> {
        Some(self.bits(24, 8))
            .filter(|&count| count != 0 && count * bytes <= self.data.len())
            .ok_or(Refusal::BadValue)
    }
}
