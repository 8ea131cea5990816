//! One socket of the server: clients come and go, one at a time.

use std::os::unix::net::UnixStream;

use hfi1_model::{HfiId, Simulation, Span, Time};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;
use rustix::net::{SocketFlags, accept_with};

use crate::client_error::Cause;
use crate::connection::{Connection, End};
use crate::function::Function;
use crate::host::{Client, Clients, Peer};
use crate::inherited::Origin;
use crate::listener::Listener;
use crate::{Notice, Supervisor};

/// How long to stop accepting after a failure. The client stays in the queue, and would keep the server spinning.
const ACCEPT_PAUSE: Span = Span::millis(100);

/// Which of a port's sockets need attention.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ready {
    pub(crate) listener: bool,
    pub(crate) connection: bool,
}

pub(crate) struct Port {
    pub(crate) hfi: HfiId,
    pub(crate) is_on_ring: bool,
    /// A port without a listener serves only the client that it began with.
    listener: Option<Listener>,
    first_client: Option<UnixStream>,
    accept_paused_until: Time,
    connection: Option<Connection>,
}

impl Port {
    pub(crate) fn new(hfi: HfiId, origin: Origin) -> Self {
        let (listener, first_client) = match origin {
            Origin::Listening(listener) => (Some(listener), None),
            Origin::Connected(socket) => (None, Some(socket)),
        };
        Self {
            hfi,
            is_on_ring: false,
            listener,
            first_client,
            accept_paused_until: Time::ZERO,
            connection: None,
        }
    }

    pub(crate) fn is_listening(&self) -> bool {
        self.listener.is_some()
    }

    /// Whether the port has no client, and never will.
    pub(crate) fn is_closed(&self) -> bool {
        !self.is_listening() && !self.is_connected() && self.first_client.is_none()
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    /// What to wait for: the listener, then the connection.
    pub(crate) fn interests(&self, wall: Time) -> impl Iterator<Item = PollFd<'_>> {
        let arrivals = if wall < self.accept_paused_until { PollFlags::empty() } else { PollFlags::IN };
        let listener = self.listener.as_ref().map(|listener| PollFd::new(&listener.socket, arrivals));
        listener.into_iter().chain(self.connection.as_ref().map(Connection::interest))
    }

    /// How soon the port needs service even if its sockets stay silent.
    pub(crate) fn poll_timeout(&self, wall: Time) -> Option<Span> {
        if self.first_client.is_some() || self.connection.as_ref().is_some_and(Connection::has_backlog) {
            return Some(Span::ZERO);
        }
        (wall < self.accept_paused_until).then(|| self.accept_paused_until - wall)
    }

    /// Serves the connection and accepts a new client. Returns whether there was anything to do.
    pub(crate) fn service(
        &mut self,
        ready: Ready,
        function: &mut Function,
        supervisor: &mut dyn Supervisor,
    ) -> bool {
        if let Some(socket) = self.first_client.take() {
            self.connect(socket, function, supervisor);
        }
        let connection = self.connection.as_mut().filter(|open| ready.connection || open.has_backlog());
        let outcome = connection.map(|connection| connection.service(function));
        let active = outcome.is_some() || ready.listener;
        if let Some(Err(end)) = outcome {
            self.disconnect(end, function, supervisor);
        }
        // The successor of a client that has gone is not a second client. It waits until that one is done.
        if ready.listener && !self.connection.as_ref().is_some_and(Connection::has_hung_up) {
            self.accept(function, supervisor);
        }
        active
    }

    pub(crate) fn report_errors(
        &self,
        simulation: &mut Simulation<Clients>,
        supervisor: &mut dyn Supervisor,
    ) {
        for error in simulation.host_mut().each[self.hfi].errors.take_unreported() {
            supervisor.notice(Notice::ClientError(self.hfi, error), simulation);
        }
    }

    fn accept(&mut self, function: &mut Function, supervisor: &mut dyn Supervisor) {
        let Some(listener) = &self.listener else { return };
        match accept_with(&listener.socket, SocketFlags::CLOEXEC).map(UnixStream::from) {
            Ok(_closed) if self.is_connected() => function.client().errors.note(Cause::SecondClient),
            Ok(socket) => self.connect(socket, function, supervisor),
            Err(Errno::AGAIN | Errno::INTR | Errno::CONNABORTED) => {}
            Err(errno) => {
                function.client().errors.note(Cause::CannotAccept(errno));
                self.accept_paused_until = function.clock.tick() + ACCEPT_PAUSE;
            }
        }
    }

    fn connect(&mut self, socket: UnixStream, function: &mut Function, supervisor: &mut dyn Supervisor) {
        *function.client() = Client::new(Peer::of(&socket));
        self.connection = Some(Connection::new(socket));
        tracing::debug!(hfi = %self.hfi, "a client has connected");
        supervisor.notice(Notice::Connected(self.hfi), function.simulation);
    }

    fn disconnect(&mut self, end: End, function: &mut Function, supervisor: &mut dyn Supervisor) {
        if let End::Dropped(cause) = end {
            function.client().errors.note(cause);
        }
        supervisor.notice(Notice::Leaving(self.hfi), function.simulation);
        // The memory goes after the reset, or a DMA that was due would count as the driver's fault.
        function.clock.tick();
        function.reset();
        self.report_errors(function.simulation, supervisor);
        *function.client() = Client::default();
        self.connection = None;
        tracing::debug!(hfi = %self.hfi, "the client has gone");
        supervisor.notice(Notice::Disconnected(self.hfi), function.simulation);
    }
}
