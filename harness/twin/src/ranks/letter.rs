//! What the transport between ranks carries.

/// Bytes for or from another rank. The letters from one rank to another must arrive in order.
#[derive(Debug)]
pub struct Letter {
    /// The rank that it goes to, or has come from.
    pub rank: usize,
    /// What the bytes are.
    pub tag: Tag,
    /// The contents.
    pub bytes: Vec<u8>,
}

/// The kind of a [`Letter`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub i32);

impl Tag {
    /// The sender's release as text, in its first letter. Every release must keep this.
    pub(super) const RELEASE: Self = Self(0);
    /// A batch of signals on the fabric's cables.
    pub(super) const SIGNALS: Self = Self(1);
    /// A message, and after it any data of a stream.
    pub(super) const MESSAGE: Self = Self(2);
}
