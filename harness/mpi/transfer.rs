//! A send or a receive that owns its buffer, and so can outlast the call that starts it.
#![expect(unsafe_code, reason = "the mpi crate's requests only borrow their buffers")]

use std::ptr::NonNull;

use mpi::point_to_point::{Destination, Message};
use mpi::request::{Request, StaticScope};

/// One that is dropped before it is complete panics, and leaks its buffer.
pub(crate) struct Transfer {
    request: Request<'static, Vec<u8>>,
    buffer: NonNull<Vec<u8>>,
}

impl Transfer {
    /// `start` must use the buffer only for the request that it returns.
    fn new(buffer: Vec<u8>, start: impl FnOnce(&'static mut Vec<u8>) -> Request<'static, Vec<u8>>) -> Self {
        let mut buffer = NonNull::from(Box::leak(Box::new(buffer)));
        // SAFETY: the buffer is leaked, and nothing else refers to it until `test` has consumed the request.
        Self { request: start(unsafe { buffer.as_mut() }), buffer }
    }

    pub(crate) fn send(to: &impl Destination, tag: mpi::Tag, bytes: Vec<u8>) -> Self {
        Self::new(bytes, |bytes| to.immediate_send_with_tag(StaticScope, &*bytes, tag))
    }

    pub(crate) fn receive(message: Message, bytes: usize) -> Self {
        Self::new(vec![0; bytes], |buffer| message.immediate_matched_receive_into(StaticScope, buffer))
    }

    /// The buffer if the transfer is complete, or else the transfer.
    pub(crate) fn test(self) -> Result<Vec<u8>, Self> {
        let Self { request, buffer } = self;
        match request.test() {
            // SAFETY: the buffer comes from a box, and the request that borrowed it is complete and gone.
            Ok(_) => Ok(*unsafe { Box::from_raw(buffer.as_ptr()) }),
            Err(request) => Err(Self { request, buffer }),
        }
    }
}
