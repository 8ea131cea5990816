//! The memory that a comparison may take. It is counted beforehand, since a failed allocation aborts.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::{Resource, getrlimit};

use crate::Error;

/// The memory that is left to the program, its threads and the allocator's arenas.
const RESERVED_BYTES: usize = 512 << 20;

#[derive(Debug)]
pub(crate) struct Budget {
    /// The process's limit.
    limit: usize,
    taken: AtomicUsize,
}

impl Budget {
    pub(crate) fn of_process() -> Self {
        let limits = [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current);
        let limit = limits.into_iter().flatten().min().and_then(|bytes| bytes.try_into().ok());
        Self { limit: limit.unwrap_or(usize::MAX), taken: AtomicUsize::new(0) }
    }

    /// Counts `bytes` more. After one refusal it refuses everything.
    pub(crate) fn take(&self, bytes: usize) -> Result<(), Error> {
        if self.taken.fetch_add(bytes, Relaxed) + bytes > self.limit - RESERVED_BYTES.min(self.limit / 2) {
            return Err(Error::OutOfMemory { limit_mib: self.limit >> 20 });
        }
        Ok(())
    }
}
