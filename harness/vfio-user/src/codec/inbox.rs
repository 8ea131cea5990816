//! Cuts a stream of bytes and descriptors into messages.

use std::vec::Drain;

use zerocopy::FromBytes;

use super::wire::{Header, flag};
use super::{MAX_FDS, MAX_MESSAGE_BYTES};

/// Leaves room for a long read behind the longest unfinished message.
const BUFFER_BYTES: usize = 2 * MAX_MESSAGE_BYTES;

/// Why the rest of a stream cannot be understood.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum BadFraming {
    #[error("a message claims to have {0} bytes, where 16 to {MAX_MESSAGE_BYTES} are possible")]
    Size(u32),
    #[error("a message is not a command")]
    NotACommand,
    #[error("a message has more than {MAX_FDS} descriptors")]
    TooManyFds,
}

/// A whole message. Descriptors that nobody takes are closed with it.
pub(crate) struct Message<'a, Fd> {
    pub(crate) header: Header,
    pub(crate) body: &'a [u8],
    pub(crate) fds: Drain<'a, Fd>,
}

/// What has been received and not yet handled.
pub(crate) struct Inbox<Fd> {
    buffer: Box<[u8]>,
    start: usize,
    end: usize,
    fds: Vec<Fd>,
    /// How many of `fds` came before the last read, and so belong to the first message.
    earlier_fds: usize,
}

impl<Fd> Inbox<Fd> {
    pub(crate) fn new() -> Self {
        let buffer = vec![0; BUFFER_BYTES].into();
        Self { buffer, start: 0, end: 0, fds: Vec::with_capacity(2 * MAX_FDS), earlier_fds: 0 }
    }

    /// Whether [`Self::take`] has nothing to say until more is read.
    pub(crate) fn needs_bytes(&self) -> bool {
        self.whole_message() == Ok(None)
    }

    /// Where to read to. Only a hungry inbox may be fed.
    pub(crate) fn space(&mut self) -> &mut [u8] {
        debug_assert!(self.needs_bytes());
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        &mut self.buffer[self.end..]
    }

    /// Records one read into [`Self::space`].
    ///
    /// Linux joins many sends into one read, but stops after one that carries descriptors. These
    /// therefore belong to the message that holds the last byte.
    pub(crate) fn filled(&mut self, bytes: usize, fds: impl IntoIterator<Item = Fd>) {
        self.end += bytes;
        self.earlier_fds = self.fds.len();
        self.fds.extend(fds);
    }

    /// The next message, once all of it is here.
    #[inline]
    pub(crate) fn take(&mut self) -> Result<Option<Message<'_, Fd>>, BadFraming> {
        let Some(header) = self.whole_message()? else { return Ok(None) };
        let body = self.start + size_of::<Header>()..self.start + header.size as usize;
        let fds = if body.end == self.end { self.fds.len() } else { self.earlier_fds };
        if fds > MAX_FDS {
            return Err(BadFraming::TooManyFds);
        }
        self.start = body.end;
        self.earlier_fds = 0;
        Ok(Some(Message { header, body: &self.buffer[body], fds: self.fds.drain(..fds) }))
    }

    #[inline]
    fn whole_message(&self) -> Result<Option<Header>, BadFraming> {
        let waiting = &self.buffer[self.start..self.end];
        if let Ok((header, _)) = Header::read_from_prefix(waiting) {
            if !(size_of::<Header>()..=MAX_MESSAGE_BYTES).contains(&(header.size as usize)) {
                return Err(BadFraming::Size(header.size));
            }
            if header.flags & flag::TYPE != 0 {
                return Err(BadFraming::NotACommand);
            }
            if header.size as usize <= waiting.len() {
                return Ok(Some(header));
            }
        }
        // A message that never ends must not collect descriptors for ever.
        if self.fds.len() > MAX_FDS { Err(BadFraming::TooManyFds) } else { Ok(None) }
    }
}
