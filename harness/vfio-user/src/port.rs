//! One socket of the server: clients come and go, one at a time.

use std::os::unix::net::UnixStream;

use hfi1_model::{HfiId, Simulation, Span, Time};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{SocketFlags, accept_with};

use crate::Notice;
use crate::connection::{Connection, End};
use crate::function::Function;
use crate::host::{Client, Clients, Peer};
use crate::inherited::Origin;
use crate::listener::Listener;
use crate::trouble::Cause;

/// A client that cannot be accepted stays in the queue, and would keep the server spinning.
const ACCEPT_PAUSE: Span = Span::millis(100);

/// Whoever wants to hear of clients.
pub(crate) type Observer<'a> = dyn FnMut(Notice, &Simulation<Clients>) + 'a;

/// Which of a port's sockets need attention.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ready {
    pub(crate) listener: bool,
    pub(crate) connection: bool,
}

pub(crate) struct Port {
    pub(crate) hfi: HfiId,
    /// Without one, there is only the client that the port began with.
    listener: Option<Listener>,
    first_client: Option<UnixStream>,
    deaf_until: Time,
    connection: Option<Connection>,
}

impl Port {
    pub(crate) fn new(hfi: HfiId, origin: Origin) -> Self {
        let (listener, first_client) = match origin {
            Origin::Listening(listener) => (Some(listener), None),
            Origin::Connected(socket) => (None, Some(socket)),
        };
        Self { hfi, listener, first_client, deaf_until: Time::ZERO, connection: None }
    }

    pub(crate) fn is_listening(&self) -> bool {
        self.listener.is_some()
    }

    /// Whether it has no client, and never will.
    pub(crate) fn is_deserted(&self) -> bool {
        !self.is_listening() && !self.is_connected() && self.first_client.is_none()
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    /// What to wait for: the listener, then the connection.
    pub(crate) fn interests(&self, wall: Time) -> impl Iterator<Item = PollFd<'_>> {
        let arrivals = if wall < self.deaf_until { PollFlags::empty() } else { PollFlags::IN };
        let listener = self.listener.as_ref().map(|listener| PollFd::new(&listener.socket, arrivals));
        listener.into_iter().chain(self.connection.as_ref().map(Connection::interest))
    }

    /// How soon it needs a turn even if its sockets stay silent.
    pub(crate) fn patience(&self, wall: Time) -> Option<Span> {
        if self.first_client.is_some() || self.connection.as_ref().is_some_and(Connection::has_backlog) {
            return Some(Span::ZERO);
        }
        (wall < self.deaf_until).then(|| self.deaf_until - wall)
    }

    /// Tells whether there was anything to do.
    pub(crate) fn take_turn(&mut self, ready: Ready, function: &mut Function, on: &mut Observer) -> bool {
        if let Some(socket) = self.first_client.take() {
            self.connect(socket, function, on);
        }
        let connection = self.connection.as_mut().filter(|open| ready.connection || open.has_backlog());
        let outcome = connection.map(|connection| connection.take_turn(function));
        let active = outcome.is_some() || ready.listener;
        if let Some(Err(end)) = outcome {
            self.disconnect(end, function, on);
        }
        // The successor of a client that has gone is not a second client. It waits until that one is done.
        if ready.listener && !self.connection.as_ref().is_some_and(Connection::is_abandoned) {
            self.accept(function, on);
        }
        active
    }

    pub(crate) fn tell_troubles(&self, simulation: &mut Simulation<Clients>, on: &mut Observer) {
        for trouble in simulation.host_mut().0[self.hfi].troubles.take_untold() {
            on(Notice::Trouble(self.hfi, trouble), simulation);
        }
    }

    fn accept(&mut self, function: &mut Function, on: &mut Observer) {
        let Some(listener) = &self.listener else { return };
        match accept_with(&listener.socket, SocketFlags::CLOEXEC).map(UnixStream::from) {
            Ok(_closed) if self.is_connected() => function.client().troubles.note(Cause::SecondClient),
            Ok(socket) => self.connect(socket, function, on),
            Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED) => {}
            Err(errno) => {
                function.client().troubles.note(Cause::CannotAccept(errno));
                self.deaf_until = function.pace.read_clock() + ACCEPT_PAUSE;
            }
        }
    }

    fn connect(&mut self, socket: UnixStream, function: &mut Function, on: &mut Observer) {
        *function.client() = Client::new(Peer::of(&socket));
        self.connection = Some(Connection::new(socket));
        on(Notice::Connected(self.hfi), function.simulation);
    }

    fn disconnect(&mut self, end: End, function: &mut Function, on: &mut Observer) {
        if let End::Dropped(cause) = end {
            function.client().troubles.note(cause);
        }
        on(Notice::Leaving(self.hfi), function.simulation);
        // The memory goes after the reset, or a DMA that was due would count as the driver's fault.
        function.pace.read_clock();
        function.reset();
        self.tell_troubles(function.simulation, on);
        *function.client() = Client::default();
        self.connection = None;
        on(Notice::Disconnected(self.hfi), function.simulation);
    }
}
