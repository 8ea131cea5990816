//! What the virtual clock must know of the host's threads that answer a guest.
//!
//! The clock stands still until they have dealt with all that the guest has said. So their answers arrive at the same
//! model time in every run, however slow the host is.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// The threads that answer one guest.
#[derive(Clone, Debug, Default)]
pub struct Attendant(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    lines: Vec<Weak<Line>>,
    /// Each [`Pacing`] has a clone.
    pacers: Arc<()>,
    has_left: bool,
}

#[derive(Debug)]
struct Line {
    socket: UnixStream,
    is_awaited: Mutex<bool>,
}

/// The host's end of a line from a guest. Its owner counts as busy, except while it waits in a read.
#[derive(Debug)]
pub struct AttendedLine {
    line: Arc<Line>,
    patience: Option<Timespec>,
}

/// While this exists, the virtual clock skips no idle time.
#[derive(Debug)]
pub struct Pacing {
    _share: Arc<()>,
}

impl Attendant {
    /// A read that has waited for `patience` fails with [`io::ErrorKind::TimedOut`].
    pub fn attend(&self, socket: UnixStream, patience: Option<Duration>) -> AttendedLine {
        let line = Arc::new(Line { socket, is_awaited: Mutex::new(false) });
        lock(&self.0).lines.push(Arc::downgrade(&line));
        AttendedLine { line, patience: patience.and_then(|patience| patience.try_into().ok()) }
    }

    /// Whether every line is empty, and its owner waits for more.
    pub fn is_settled(&self) -> bool {
        lock(&self.0).lines.iter().filter_map(Weak::upgrade).all(|line| {
            // The owner cannot take any bytes while this is held.
            let is_awaited = lock(&line.is_awaited);
            *is_awaited && line.poll(Some(&Timespec::default())).is_ok_and(|is_readable| !is_readable)
        })
    }

    /// Says that the guest may be waiting for a person or a program outside the run.
    pub fn pace(&self) -> Pacing {
        Pacing { _share: Arc::clone(&lock(&self.0).pacers) }
    }

    /// Whether a [`Pacing`] exists.
    pub fn is_paced(&self) -> bool {
        Arc::strong_count(&lock(&self.0).pacers) > 1
    }

    /// Says that the guest has gone for good, and its cables to other guests are closed.
    pub fn leave(&self) {
        lock(&self.0).has_left = true;
    }

    /// Whether [`Self::leave`] has been called.
    pub fn has_left(&self) -> bool {
        lock(&self.0).has_left
    }
}

impl Line {
    fn poll(&self, limit: Option<&Timespec>) -> io::Result<bool> {
        Ok(poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], limit)? != 0)
    }
}

impl Read for AttendedLine {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        *lock(&self.line.is_awaited) = true;
        let is_readable = self.line.poll(self.patience.as_ref());
        *lock(&self.line.is_awaited) = false;
        if is_readable? { (&self.line.socket).read(into) } else { Err(io::ErrorKind::TimedOut.into()) }
    }
}

impl Write for AttendedLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (&self.line.socket).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
