//! The loop that shares one thread among all sockets and the model's events.

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hfi1_csr::Instance;
use hfi1_model::{HfiId, Simulation, Span, Time};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::Errno;

use crate::function::Function;
use crate::inherited::{Inherited, Origin};
use crate::listener::Listener;
use crate::pace::Pace;
use crate::port::{Observer, Port, Ready};
use crate::{Clients, Error, Trouble};

/// The least time between two [`Notice::Quiet`].
const QUIET_INTERVAL: Span = Span::millis(100);

/// What a server tells its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A client has taken this HFI.
    Connected(HfiId),
    /// The client has gone, and the HFI is still as it left it.
    Leaving(HfiId),
    /// The client has gone, and the HFI has been reset for the next.
    Disconnected(HfiId),
    /// The user should hear of this. Each kind is told once for each connection.
    Trouble(HfiId, Trouble),
    /// The server has worked and is about to sleep: the moment to flush files. Comes at most ten times
    /// a second, and always soon after the last work.
    Quiet,
}

/// Listens on one socket for each HFI, and removes their files when dropped.
pub struct Server {
    ports: Vec<Port>,
    stopper: Stopper,
    /// Kept between calls of [`Self::serve`], so that model time loses none of the wall's.
    pace: Option<Pace>,
}

/// Ends [`Server::serve`] from any thread.
#[derive(Clone, Debug)]
pub struct Stopper(Arc<OwnedFd>);

impl Stopper {
    /// Makes the present call of [`Server::serve`] return, or else the next.
    pub fn stop(&self) {
        // Only a counter that is full of earlier stops refuses one more.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    fn take_stop(&self) -> bool {
        rustix::io::read(&self.0, &mut [0; 8]).is_ok()
    }
}

impl Server {
    /// Listens at once, so clients may start as soon as this returns. Socket `i` serves HFI `i`.
    ///
    /// Each is made by [`bind_private`](crate::bind_private).
    pub fn bind(sockets: &[PathBuf]) -> Result<Self, Error> {
        Self::new(Listener::bind_all(sockets)?.into_iter().map(Origin::Listening))
    }

    /// The same on sockets that exist already.
    pub fn adopt(sockets: Vec<Inherited>) -> Result<Self, Error> {
        Self::new(sockets.into_iter().map(|socket| socket.0))
    }

    fn new(sockets: impl ExactSizeIterator<Item = Origin>) -> Result<Self, Error> {
        if sockets.len() > HfiId::COUNT {
            return Err(Error::TooManySockets { sockets: sockets.len(), hfis: HfiId::COUNT });
        }
        let stop = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map_err(cannot_wait)?;
        let ports = HfiId::all().zip(sockets).map(|(hfi, socket)| Port::new(hfi, socket));
        Ok(Self { ports: ports.collect(), stopper: Stopper(Arc::new(stop)), pace: None })
    }

    /// Whether it began with connected sockets only, and all those clients have gone.
    pub fn is_deserted(&self) -> bool {
        !self.ports.is_empty() && self.ports.iter().all(Port::is_deserted)
    }

    /// A handle that ends [`Self::serve`].
    pub fn stopper(&self) -> Stopper {
        self.stopper.clone()
    }

    /// Serves client after client until it is stopped or deserted, while model time follows the wall.
    ///
    /// Clients stay connected when it returns, so it may be called again with the same simulation.
    pub fn serve(
        &mut self,
        simulation: &mut Simulation<Clients>,
        mut on: impl FnMut(Notice, &Simulation<Clients>),
    ) -> Result<(), Error> {
        self.run(simulation, &mut on)
    }

    /// Not generic, so that the loop is compiled here and with this crate's optimisation.
    fn run(&mut self, simulation: &mut Simulation<Clients>, on: &mut Observer) -> Result<(), Error> {
        let (sockets, hfis) = (self.ports.len(), simulation.hfis().count());
        if sockets > hfis {
            return Err(Error::TooManySockets { sockets, hfis });
        }
        let mut pace = self.pace.take().unwrap_or_else(|| Pace::new(simulation.now()));
        let mut ready = vec![Ready::default(); sockets];
        let (mut worked, mut next_quiet) = (false, Time::ZERO);
        loop {
            let wall = pace.read_clock();
            worked |= pace.run_events(simulation);
            self.ports.iter().for_each(|port| port.tell_troubles(simulation, on));

            let patience = self.ports.iter().filter_map(|port| port.patience(wall));
            let sleep = patience.chain(pace.until_next_event(simulation)).min();
            if worked && sleep != Some(Span::ZERO) && wall >= next_quiet {
                on(Notice::Quiet, simulation);
                (worked, next_quiet) = (false, wall + QUIET_INTERVAL);
                continue;
            }
            let sleep = sleep.into_iter().chain(worked.then(|| next_quiet - wall)).min();
            let sleep = if pace.expects_read() {
                // QEMU's threads may have been woken on this very core.
                std::thread::yield_now();
                Some(Span::ZERO)
            } else {
                sleep
            };
            if self.is_deserted() || self.wait(wall, sleep, &mut ready)? && self.stopper.take_stop() {
                pace.read_clock();
                let now = pace.catch_up(simulation);
                simulation.run_until(now);
                self.pace = Some(pace);
                return Ok(());
            }

            for (port, &ready) in self.ports.iter_mut().zip(&ready) {
                let mut function = Function { simulation, pace: &mut pace, hfi: port.hfi };
                worked |= port.take_turn(ready, &mut function, on);
            }
        }
    }

    /// Sleeps for at most `sleep`, fills in `ready`, and tells whether a stop is asked for.
    fn wait(&self, wall: Time, sleep: Option<Span>, ready: &mut [Ready]) -> Result<bool, Error> {
        // The entries borrow their sockets and cannot be kept. On the stack they cost no allocation.
        let mut entries: [_; 1 + 2 * HfiId::COUNT] =
            std::array::from_fn(|_| PollFd::new(&self.stopper.0, PollFlags::IN));
        let mut used = 1;
        for entry in self.ports.iter().flat_map(|port| port.interests(wall)) {
            entries[used] = entry;
            used += 1;
        }
        let timeout = sleep.and_then(|span| Timespec::try_from(Duration::from(span)).ok());
        match poll(&mut entries[..used], timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(cannot_wait(errno)),
        }
        let mut answers = entries.iter().map(|entry| !entry.revents().is_empty());
        let mut next = || answers.next() == Some(true);
        let stop = next();
        for (port, ready) in self.ports.iter().zip(ready) {
            *ready =
                Ready { listener: port.is_listening() && next(), connection: port.is_connected() && next() };
        }
        Ok(stop)
    }
}

fn cannot_wait(errno: Errno) -> Error {
    Error::Wait(errno.into())
}
