//! Replies that wait to be sent.

use zerocopy::{Immutable, IntoBytes};

use super::wire::{Header, flag};
use crate::refusal::Refusal;

/// Linux delivers a send of up to 32 KiB in one piece, and QEMU cannot take half a header.
const FULL_BYTES: usize = 16 << 10;

/// Whole replies, back to back.
#[derive(Default)]
pub(crate) struct Outbox(Vec<u8>);

/// The body of the reply that is being written.
pub(crate) struct Body<'a>(&'a mut Vec<u8>);

impl Body<'_> {
    pub(crate) fn put(&mut self, value: &(impl IntoBytes + Immutable + ?Sized)) {
        self.0.extend_from_slice(value.as_bytes());
    }

    /// Appends so many bytes, for the caller to fill.
    pub(crate) fn reserve(&mut self, bytes: usize) -> &mut [u8] {
        let start = self.0.len();
        self.0.resize(start + bytes, 0);
        &mut self.0[start..]
    }
}

impl Outbox {
    /// Lets `answer` write the reply to `request`, and keeps it if one is wanted.
    #[inline]
    pub(crate) fn reply(
        &mut self,
        request: Header,
        answer: impl FnOnce(&mut Body) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let start = self.0.len();
        let body = start + size_of::<Header>();
        self.0.extend_from_slice(request.as_bytes());
        let outcome = answer(&mut Body(&mut self.0));
        if !request.wants_reply() {
            self.0.truncate(start);
            return outcome;
        }
        let mut header = Header { flags: flag::REPLY, errno: 0, ..request };
        if let Err(refusal) = outcome {
            self.0.truncate(body);
            header.flags |= flag::ERROR;
            header.errno = refusal.errno().raw_os_error().unsigned_abs();
        }
        header.size = (self.0.len() - start) as u32;
        self.0[start..body].copy_from_slice(header.as_bytes());
        outcome
    }

    /// Whether the replies should be sent before another request is answered.
    pub(crate) fn is_full(&self) -> bool {
        self.0.len() >= FULL_BYTES
    }

    pub(crate) fn unsent(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn sent(&mut self, bytes: usize) {
        self.0.drain(..bytes);
    }
}
