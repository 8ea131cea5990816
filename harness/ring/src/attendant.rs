//! What the virtual clock must know of the host's threads that answer a guest.
//!
//! The clock stands still until they have dealt with all that the guest has said. So their answers arrive at the same
//! model time in every run, however slow the host is.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{SendFlags, send};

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
    /// What the owner waits for on the socket, while it waits.
    awaited: Mutex<Option<PollFlags>>,
}

/// The host's end of a line from a guest. Its owner counts as busy, except while it waits for the guest in a read or a write.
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
        let line = Arc::new(Line { socket, awaited: Mutex::new(None) });
        lock(&self.0).lines.push(Arc::downgrade(&line));
        AttendedLine { line, patience: patience.and_then(|patience| patience.try_into().ok()) }
    }

    /// Whether the owner of every line can do nothing more until the guest goes on.
    pub fn is_settled(&self) -> bool {
        lock(&self.0).lines.iter().filter_map(Weak::upgrade).all(|line| {
            // The owner cannot move any bytes while this is held.
            let awaited = lock(&line.awaited);
            awaited.is_some_and(|event| {
                line.poll(event, Some(&Timespec::default())).is_ok_and(|has_come| !has_come)
            })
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
    fn poll(&self, event: PollFlags, limit: Option<&Timespec>) -> io::Result<bool> {
        Ok(poll(&mut [PollFd::new(&self.socket, event)], limit)? != 0)
    }

    fn wait_for(&self, event: PollFlags, limit: Option<&Timespec>) -> io::Result<()> {
        *lock(&self.awaited) = Some(event);
        let has_come = self.poll(event, limit);
        *lock(&self.awaited) = None;
        if has_come? { Ok(()) } else { Err(io::ErrorKind::TimedOut.into()) }
    }
}

impl Read for AttendedLine {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.line.wait_for(PollFlags::IN, self.patience.as_ref())?;
        (&self.line.socket).read(into)
    }
}

impl Write for AttendedLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match send(&self.line.socket, bytes, SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                // Only the guest can make room, so the clock must run.
                Err(Errno::AGAIN) => self.line.wait_for(PollFlags::OUT, None)?,
                sent => return Ok(sent?),
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
