//! PSM2's choices and its packets, after `ips_proto_mq.c` and `psm_config.h` of libpsm2 11.2.185.

use derive_more::Display;

/// The payload of a full packet. Assumed: the fabric manager decides it, and the tables do not say.
pub(super) const MTU: usize = 8192;
/// The most bytes that one grant covers.
pub(super) const WINDOW_BYTES: usize = 128 << 10;

const MAX_TINY_BYTES: usize = 8;
const MAX_PIO_BYTES_BLOCKING: usize = 34000;
const MAX_PIO_BYTES_NON_BLOCKING: usize = 16384;
const MAX_EAGER_BYTES: usize = 64000;

/// The kind of MPI send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    Blocking,
    NonBlocking,
}

/// How a message travels.
#[derive(Clone, Copy, Debug, Display, PartialEq, Eq)]
pub enum Protocol {
    /// Inside the header of one PIO packet, which is not acknowledged.
    #[display("tiny")]
    Tiny,
    /// By PIO into eager buffers.
    #[display("PIO")]
    Pio,
    /// By SDMA into eager buffers.
    #[display("eager SDMA")]
    EagerSdma,
    /// By SDMA into the TID buffers that the receiver grants.
    #[display("rendezvous")]
    Rendezvous,
}

impl Protocol {
    pub(crate) fn of(bytes: usize, call: Call) -> Self {
        let max_pio_bytes =
            if call == Call::Blocking { MAX_PIO_BYTES_BLOCKING } else { MAX_PIO_BYTES_NON_BLOCKING };
        match bytes {
            ..=MAX_TINY_BYTES => Self::Tiny,
            _ if bytes <= max_pio_bytes => Self::Pio,
            _ if bytes <= MAX_EAGER_BYTES => Self::EagerSdma,
            _ => Self::Rendezvous,
        }
    }
}

/// The offset and length of each packet of `bytes`.
pub(super) fn packets(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..bytes).step_by(MTU).map(move |offset| (offset, MTU.min(bytes - offset)))
}

/// The next window of a rendezvous. The last two share what is left, so that neither is small.
pub(super) fn next_window(left: usize) -> usize {
    if left <= WINDOW_BYTES { left } else { WINDOW_BYTES.min(left / 2) & !0xfff }
}

/// The PSM2 message in a packet's KDETH header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Psm2Message {
    /// A whole message.
    Tiny,
    /// A part of a message, whose payload is in an eager buffer.
    Eager { last: bool },
    /// The start of a rendezvous for a message of `bytes`.
    RequestToSend { bytes: usize },
    /// The receiver is ready for a window on one of its flows.
    Grant { flow: usize, psn: u32, bytes: usize },
    /// The last packet of a window.
    WindowEnd { flow: usize },
    /// Acknowledges a total of `messages` messages.
    Ack { messages: usize },
}

impl Psm2Message {
    pub(super) fn to_words(self) -> [u32; 7] {
        let [kind, a, b, c] = match self {
            Self::Tiny => [1, 0, 0, 0],
            Self::Eager { last } => [2, last.into(), 0, 0],
            Self::RequestToSend { bytes } => [3, bytes as u32, 0, 0],
            Self::Grant { flow, psn, bytes } => [4, flow as u32, psn, bytes as u32],
            Self::WindowEnd { flow } => [5, flow as u32, 0, 0],
            Self::Ack { messages } => [6, messages as u32, 0, 0],
        };
        [kind, a, b, c, 0, 0, 0]
    }

    pub(super) fn from_words([kind, a, b, c, ..]: [u32; 7]) -> Option<Self> {
        Some(match kind {
            1 => Self::Tiny,
            2 => Self::Eager { last: a != 0 },
            3 => Self::RequestToSend { bytes: a as usize },
            4 => Self::Grant { flow: a as usize, psn: b, bytes: c as usize },
            5 => Self::WindowEnd { flow: a as usize },
            6 => Self::Ack { messages: a as usize },
            _ => return None,
        })
    }
}
