//! Threads that carry the job's streams.
//!
//! They hold one buffer each, so a slow reader slows the job down. They are never joined, because a write to
//! a stalled reader cannot be cancelled.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};

use hfi1_ring::{Attendant, Pacing};

/// Sends `source` to the job, and then the end of input. The `pacing` lasts until then.
pub(crate) fn feed(mut source: impl Read + Send + 'static, mut port: UnixStream, pacing: Pacing) {
    thread::spawn(move || {
        // Whichever side fails, the job's input has ended.
        let _ = io::copy(&mut source, &mut port);
        let _ = port.shutdown(Shutdown::Write);
        drop(pacing);
    });
}

/// A writer of the caller's that several boots can write to in turn.
#[derive(Clone)]
pub(crate) struct SharedWriter(Arc<Mutex<dyn Write + Send>>);

impl SharedWriter {
    pub(crate) fn new(writer: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(writer)))
    }
}

impl Write for SharedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).flush()
    }
}

/// One of the job's output streams, on its way to the caller's writer.
pub(crate) struct Output {
    progress: Arc<Progress>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
struct Progress {
    received: AtomicU64,
    delivered: AtomicU64,
    /// Why the writer takes no more.
    failure: OnceLock<io::Error>,
}

impl Output {
    pub(crate) fn start(
        port: impl Read + Send + 'static,
        writer: impl Write + Send + 'static,
        attendant: Attendant,
    ) -> Self {
        let progress = Arc::new(Progress::default());
        let shared = Arc::clone(&progress);
        Self { progress, thread: thread::spawn(move || forward(port, writer, &shared, &attendant)) }
    }

    /// The bytes written so far, or dropped since the writer failed.
    pub(crate) fn delivered(&self) -> u64 {
        self.progress.delivered.load(SeqCst)
    }

    pub(crate) fn is_waiting_for_writer(&self) -> bool {
        self.delivered() < self.progress.received.load(SeqCst)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.progress.failure.get().is_some()
    }

    /// Why output was lost. A reader that closed its pipe did not want any more.
    pub(crate) fn loss(&self) -> Option<&io::Error> {
        self.progress.failure.get().filter(|failure| failure.kind() != ErrorKind::BrokenPipe)
    }

    /// Whether QEMU has gone, and all that it sent has been dealt with.
    pub(crate) fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }
}

fn forward(mut port: impl Read, mut writer: impl Write, progress: &Progress, attendant: &Attendant) {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let bytes = match port.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(length) => &buffer[..length],
        };
        progress.received.fetch_add(bytes.len() as u64, SeqCst);
        // A job that waits for a pager must not find its timers racing.
        let _pacing = attendant.pace();
        if progress.failure.get().is_none()
            && let Err(failure) = writer.write_all(bytes).and_then(|()| writer.flush())
        {
            progress.failure.get_or_init(|| failure);
        }
        progress.delivered.fetch_add(bytes.len() as u64, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_value_passes_unchanged() {
        let sent: Vec<u8> = (0..=255).cycle().take(200_000).collect();
        let mut written = Vec::new();
        let progress = Progress::default();
        forward(&sent[..], &mut written, &progress, &Attendant::default());
        assert_eq!(written, sent);
        assert_eq!(progress.delivered.into_inner(), 200_000);
    }

    #[test]
    fn the_clock_keeps_the_walls_pace_while_the_reader_stalls() {
        let (reader, writer) = io::pipe().unwrap();
        let attendant = Attendant::default();
        let output = Output::start(io::repeat(b'y').take(10_000_000), writer, attendant.clone());
        while !attendant.is_paced() {
            thread::yield_now();
        }
        drop(reader);
        output.thread.join().unwrap();
        assert!(!attendant.is_paced());
    }

    #[test]
    fn the_guest_is_still_drained_after_the_reader_has_gone() {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let progress = Progress::default();
        forward(io::repeat(b'y').take(1_000_000), writer, &progress, &Attendant::default());
        assert_eq!(progress.failure.get().unwrap().kind(), ErrorKind::BrokenPipe);
        assert_eq!(progress.delivered.into_inner(), 1_000_000);
    }
}
