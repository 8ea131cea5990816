//! MSI-X vectors as eventfds, or under the virtual clock as messages in a ring. The table and its masks live in the client.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};

use hfi1_csr::{Each, Instance};
use hfi1_model::Vector;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::refusal::Refusal;

pub(crate) struct Eventfd(OwnedFd);

impl Eventfd {
    /// Writing to another kind of file might block or fill a disk. Without `/proc`, the client is believed.
    pub(crate) fn new(fd: OwnedFd) -> Result<Self, Refusal> {
        match fs::read_link(format!("/proc/self/fd/{}", fd.as_raw_fd())) {
            Ok(kind) if kind.as_os_str() != "anon_inode:[eventfd]" => Err(Refusal::NotAnEventfd),
            _ => Ok(Self(fd)),
        }
    }

    /// A write to a full counter blocks, and `O_NONBLOCK` is not ours to set: the client shares it.
    /// Such a counter is as signalled as it can be, so nothing is lost by leaving it alone.
    fn signal(&self) {
        let mut room = [PollFd::new(&self.0, PollFlags::OUT)];
        let asked = retry_on_intr(|| poll(&mut room, Some(&Timespec::default())));
        if asked.is_ok() && room[0].revents().contains(PollFlags::OUT) {
            let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
        }
    }
}

#[derive(Default)]
enum Line {
    #[default]
    Idle,
    /// The vector was raised before it had an eventfd, which QEMU sends only at the first unmask.
    Pending,
    Wired(Wire),
}

/// The way by which a vector reaches the client.
pub(crate) enum Wire {
    Eventfd(Eventfd),
    /// An eventfd would arrive at a time of the host's choosing.
    Ring,
}

#[derive(Default)]
pub(crate) struct Interrupts {
    lines: Each<Vector, Line>,
    /// The vectors that wait to be put into the ring, each once.
    pub(crate) for_ring: Vec<Vector>,
}

impl Interrupts {
    pub(crate) fn raise(&mut self, vector: Vector) {
        match &mut self.lines[vector] {
            Line::Wired(Wire::Eventfd(eventfd)) => eventfd.signal(),
            Line::Wired(Wire::Ring) if self.for_ring.contains(&vector) => {}
            Line::Wired(Wire::Ring) => self.for_ring.push(vector),
            line => *line = Line::Pending,
        }
    }

    pub(crate) fn assign(&mut self, vector: Vector, wire: Option<Wire>) {
        let pending = matches!(self.lines[vector], Line::Pending);
        self.lines[vector] = wire.map_or(Line::Idle, Line::Wired);
        if pending {
            self.raise(vector);
        }
    }

    /// A reset withdraws what was raised, but the client does not send its eventfds again.
    pub(crate) fn forget_pending(&mut self) {
        for vector in Vector::all() {
            if matches!(self.lines[vector], Line::Pending) {
                self.lines[vector] = Line::Idle;
            }
        }
    }

    pub(crate) fn disable(&mut self) {
        *self = Self::default();
    }
}
