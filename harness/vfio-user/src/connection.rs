//! Moves messages between one client's socket and its function, without ever waiting.

use std::io::IoSliceMut;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use hfi1_model::{HfiId, Simulation, Span};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendFlags, recvmsg, send,
};

use crate::client_error::Cause;
use crate::clock::{Leader, WallClock};
use crate::codec::{Inbox, MAX_FDS, Outbox};
use crate::function::Function;
use crate::host::Clients;

/// How long a client that floods is served before the others are.
const TIME_SLICE: Span = Span::micros(500);

/// How many messages share one reading of the clock.
const MESSAGES_AT_ONCE: usize = 32;

/// Why a connection is over.
pub(crate) enum End {
    Left,
    Dropped(Cause),
}

pub(crate) struct Connection {
    socket: UnixStream,
    inbox: Inbox<OwnedFd>,
    outbox: Outbox,
}

impl Connection {
    pub(crate) fn new(socket: UnixStream) -> Self {
        Self { socket, inbox: Inbox::new(), outbox: Outbox::default() }
    }

    /// What to poll for. A client is not read from while it leaves replies unread, so they cannot pile up.
    pub(crate) fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.socket, if self.is_stalled() { PollFlags::OUT } else { PollFlags::IN })
    }

    /// Whether the last time slice left work that needs nothing from the socket.
    pub(crate) fn has_backlog(&self) -> bool {
        !self.is_stalled() && !self.inbox.needs_bytes()
    }

    /// Whether the client has gone, although its last messages may still wait.
    pub(crate) fn has_hung_up(&self) -> bool {
        let mut socket = [PollFd::new(&self.socket, PollFlags::empty())];
        retry_on_intr(|| poll(&mut socket, Some(&Timespec::default()))).is_ok_and(|hung_up| hung_up > 0)
    }

    /// Reads at most once, and answers for a bounded time.
    pub(crate) fn service(&mut self, function: &mut Function) -> Result<(), End> {
        self.send()?;
        if self.is_stalled() {
            return Ok(());
        }
        if self.inbox.needs_bytes() {
            self.receive()?;
        }
        let answered = self.answer(function);
        // Messages before a broken one still get their replies.
        let sent = self.send();
        answered.and(sent)
    }

    fn is_stalled(&self) -> bool {
        !self.outbox.unsent().is_empty()
    }

    fn answer(&mut self, function: &mut Function) -> Result<(), End> {
        let deadline = function.clock.tick() + TIME_SLICE;
        while function.clock.wall() < deadline {
            for _ in 0..MESSAGES_AT_ONCE {
                let message = self.inbox.take().map_err(|bad| End::Dropped(Cause::Framing(bad)))?;
                let Some(message) = message else { return Ok(()) };
                function.handle(message, &mut self.outbox);
                if self.outbox.is_full() {
                    return Ok(());
                }
            }
            function.clock.tick();
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<(), End> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FDS))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let into = &mut [IoSliceMut::new(self.inbox.space())];
        let bytes =
            match recvmsg(&self.socket, into, &mut control, RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC) {
                Err(Errno::AGAIN | Errno::INTR) => return Ok(()),
                // Going on would take a map for one without a file, or an eventfd for its removal.
                Ok(read) if read.flags.contains(ReturnFlags::CTRUNC) => {
                    return Err(End::Dropped(Cause::FdsLost));
                }
                Ok(read) if read.bytes > 0 => read.bytes,
                _ => return Err(End::Left),
            };
        let fds = control.drain().filter_map(|message| match message {
            RecvAncillaryMessage::ScmRights(fds) => Some(fds),
            _ => None,
        });
        self.inbox.filled(bytes, fds.flatten());
        Ok(())
    }

    fn send(&mut self) -> Result<(), End> {
        if self.is_stalled() {
            match send(&self.socket, self.outbox.unsent(), SendFlags::DONTWAIT | SendFlags::NOSIGNAL) {
                Ok(bytes) => self.outbox.sent(bytes),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => return Err(End::Left),
            }
        }
        Ok(())
    }
}

/// For the fuzzer: serves the first HFI on `socket`, with a time slice after each call of `client` that gives true.
#[doc(hidden)]
pub fn serve_in_turns(
    simulation: &mut Simulation<Clients>,
    socket: UnixStream,
    client: &mut dyn FnMut() -> bool,
) {
    let mut connection = Connection::new(socket);
    let mut clock = WallClock::new(simulation.now(), Leader::Wall);
    let mut function = Function { simulation, clock: &mut clock, hfi: HfiId::default(), is_on_ring: false };
    while client() && connection.service(&mut function).is_ok() {}
}
