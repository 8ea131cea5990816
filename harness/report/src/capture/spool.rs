//! Output that only ever ends between two records.

use std::fs::File;
use std::io::{self, Write};

/// Records gather until there are so many bytes.
const BATCH_BYTES: usize = 1 << 16;

pub(crate) enum Output {
    /// Can be cut back after a write that got halfway.
    File(File),
    Stream(Box<dyn Write + Send>),
}

impl Output {
    fn append(&mut self, bytes: &[u8], length_before: u64) -> io::Result<()> {
        match self {
            Self::File(file) => file.write_all(bytes).inspect_err(|_| drop(file.set_len(length_before))),
            Self::Stream(stream) => stream.write_all(bytes).and_then(|()| stream.flush()),
        }
    }
}

/// Gathers whole records and writes them in batches. The first failure ends it, since later records may refer to
/// lost ones.
pub(crate) struct Spool {
    output: Output,
    batch: Vec<u8>,
    events_in_batch: u64,
    written: u64,
    lost: u64,
    failure: Option<io::Error>,
}

impl Spool {
    pub(crate) fn new(output: Output) -> Self {
        let batch = Vec::with_capacity(2 * BATCH_BYTES);
        Self { output, batch, events_in_batch: 0, written: 0, lost: 0, failure: None }
    }

    /// Adds what `encode` appends, unless the file would then be longer than `limit`. Tells whether it fitted.
    #[inline]
    pub(crate) fn add_event(&mut self, limit: u64, encode: impl FnOnce(&mut Vec<u8>)) -> bool {
        if self.failure.is_some() {
            self.lost += 1;
            return true;
        }
        let before = self.batch.len();
        encode(&mut self.batch);
        if self.written + self.batch.len() as u64 > limit {
            self.batch.truncate(before);
            return false;
        }
        self.events_in_batch += 1;
        if self.batch.len() >= BATCH_BYTES {
            self.write_batch();
        }
        true
    }

    /// Adds records that belong to the file, not to an event.
    pub(crate) fn add_framing(&mut self, encode: impl FnOnce(&mut Vec<u8>)) {
        if self.failure.is_none() {
            encode(&mut self.batch);
        }
    }

    /// Writes what has gathered, and reports any failure so far.
    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.write_batch();
        self.failure.as_ref().map_or(Ok(()), |error| Err(io::Error::new(error.kind(), error.to_string())))
    }

    pub(crate) fn lost(&self) -> u64 {
        self.lost
    }

    fn write_batch(&mut self) {
        if self.batch.is_empty() {
            return;
        }
        match self.output.append(&self.batch, self.written) {
            Ok(()) => self.written += self.batch.len() as u64,
            Err(error) => {
                self.lost += self.events_in_batch;
                self.failure = Some(error);
            }
        }
        self.batch.clear();
        self.events_in_batch = 0;
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.write_batch();
    }
}
