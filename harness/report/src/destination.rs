//! A stream of lines that outlasts a failure, and counts the lines that it loses.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const BUFFER_BYTES: usize = 64 << 10;

/// Lines that were not written.
#[derive(Debug)]
pub(crate) struct Loss {
    pub(crate) lines: u64,
    pub(crate) cause: io::Error,
}

/// Where the lines go. Writing to it never fails, for a sink could not pass that on.
pub(crate) struct Destination(Mutex<Stream>);

struct Stream {
    writer: Box<dyn Write + Send>,
    buffer: Vec<u8>,
    /// The writer has the start of the buffer's first line. The rest is kept, lest the next line be joined to it.
    cut: bool,
    dropped: u64,
    first_failure: Option<io::Error>,
}

impl Destination {
    pub(crate) fn new(writer: impl Write + Send + 'static) -> Arc<Self> {
        let writer = Box::new(writer);
        let buffer = Vec::with_capacity(BUFFER_BYTES);
        Arc::new(Self(Mutex::new(Stream { writer, buffer, cut: false, dropped: 0, first_failure: None })))
    }

    /// Adds the one line that `fill` makes, with its end.
    pub(crate) fn add(&self, fill: impl FnOnce(&mut Vec<u8>)) {
        let mut stream = self.stream();
        fill(&mut stream.buffer);
        if stream.buffer.len() >= BUFFER_BYTES {
            stream.drain();
        }
    }

    /// Writes out what is buffered, and tells what has been lost so far.
    pub(crate) fn settle(&self) -> Option<Loss> {
        let mut stream = self.stream();
        stream.drain();
        let lines = stream.dropped + u64::from(stream.cut);
        let cause = stream.first_failure.as_ref().filter(|_| lines != 0)?;
        Some(Loss { lines, cause: io::Error::new(cause.kind(), cause.to_string()) })
    }

    fn stream(&self) -> MutexGuard<'_, Stream> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Stream {
    /// Writes the buffer out. Each call tries anew, since a disk may have room again.
    fn drain(&mut self) {
        while !self.buffer.is_empty() {
            match self.writer.write(&self.buffer) {
                Ok(0) => return self.give_up(ErrorKind::WriteZero.into()),
                Ok(written) => self.cut = self.buffer.drain(..written).next_back() != Some(b'\n'),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return self.give_up(error),
            }
        }
    }

    fn give_up(&mut self, cause: io::Error) {
        let mut lines = self.buffer.split_inclusive(|&byte| byte == b'\n');
        let kept = if self.cut { lines.next().map_or(0, <[u8]>::len) } else { 0 };
        self.dropped += lines.count() as u64;
        self.buffer.truncate(kept);
        self.first_failure.get_or_insert(cause);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.drain();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A disk's contents and its size.
    #[derive(Clone, Default)]
    struct Disk(Arc<Mutex<(Vec<u8>, usize)>>);

    impl Write for Disk {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let (contents, size) = &mut *self.0.lock().unwrap();
            let taken = bytes.len().min(*size - contents.len());
            contents.extend(&bytes[..taken]);
            if taken == 0 { Err(ErrorKind::StorageFull.into()) } else { Ok(taken) }
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn every_line_is_written_whole_or_counted() {
        let disk = Disk::default();
        let destination = Destination::new(disk.clone());
        let lost_after = |size, lines: &[&str]| {
            disk.0.lock().unwrap().1 = size;
            lines.iter().for_each(|line| destination.add(|buffer| writeln!(buffer, "{line}").unwrap()));
            destination.settle().map(|loss| (loss.lines, loss.cause.kind()))
        };
        assert_eq!(lost_after(6, &["one"]), None);
        assert_eq!(lost_after(6, &["two", "three"]), Some((2, ErrorKind::StorageFull)));
        assert_eq!(lost_after(6, &["four"]), Some((3, ErrorKind::StorageFull)));
        assert_eq!(lost_after(99, &["five"]), Some((2, ErrorKind::StorageFull)));
        assert_eq!(disk.0.lock().unwrap().0, b"one\ntwo\nfive\n");
    }
}
