//! The loop that shares one thread among all sockets and the model's events.

use std::ops::{ControlFlow, Range};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hfi1_csr::Instance;
use hfi1_model::{HfiId, Simulation, Span, Time, Timing};
use hfi1_ring::{Consumer, Doorbell, Ring};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::io::Errno;
use smallvec::SmallVec;

use crate::clock::{Leader, WallClock};
use crate::function::Function;
use crate::inherited::{Inherited, Origin};
use crate::listener::Listener;
use crate::port::{Port, Ready};
use crate::rings::{Attached, Conductor, FreeRunning, Rings};
use crate::{Clients, Error, Notice, Supervisor};

/// The least time between two [`Notice::Quiet`].
const QUIET_INTERVAL: Span = Span::millis(100);

/// Listens on one socket for each HFI, and removes their files when dropped.
pub struct Server {
    ports: Vec<Port>,
    rings: Box<dyn Rings>,
    leader: Leader,
    waker: Waker,
}

/// Passes the notices on, and stops at the first wake-up.
struct UntilWoken<F>(F);

impl<F: FnMut(Notice, &Simulation<Clients>)> Supervisor for UntilWoken<F> {
    fn notice(&mut self, notice: Notice, simulation: &Simulation<Clients>) {
        self.0(notice, simulation);
    }

    fn woken(&mut self, _: &mut Simulation<Clients>) -> ControlFlow<()> {
        ControlFlow::Break(())
    }
}

/// Gets the server's attention from any thread.
#[derive(Clone, Debug)]
pub struct Waker(Arc<OwnedFd>);

impl Waker {
    /// Has the server call [`Supervisor::woken`], now or as soon as it serves.
    pub fn wake(&self) {
        // An eventfd refuses a write only when it is full of earlier wake-ups.
        let _ = rustix::io::write(&self.0, &1u64.to_ne_bytes());
    }

    fn take_wake_up(&self) -> bool {
        rustix::io::read(&self.0, &mut [0; 8]).is_ok()
    }
}

impl Server {
    /// The most HFIs that are served. A ring and a recording name each in a byte.
    pub const MAX_HFIS: usize = 256;

    /// Listens at once, so clients may start as soon as this returns. Socket `i` serves HFI `i`.
    ///
    /// Each is made by [`bind_private`](crate::bind_private).
    pub fn bind(sockets: &[PathBuf]) -> Result<Self, Error> {
        Self::bind_for(HfiId::all(), sockets)
    }

    /// The same, with each socket for the next of the `hfis`.
    pub fn bind_for(hfis: impl Iterator<Item = HfiId>, sockets: &[PathBuf]) -> Result<Self, Error> {
        Self::new(hfis, Listener::bind_all(sockets)?.into_iter().map(Origin::Listening))
    }

    /// Serves on sockets that exist already.
    pub fn adopt(sockets: Vec<Inherited>) -> Result<Self, Error> {
        Self::new(HfiId::all(), sockets.into_iter().map(|socket| socket.0))
    }

    fn new(
        hfis: impl Iterator<Item = HfiId>,
        sockets: impl ExactSizeIterator<Item = Origin>,
    ) -> Result<Self, Error> {
        if sockets.len() > Self::MAX_HFIS {
            return Err(Error::TooManySockets { sockets: sockets.len(), hfis: Self::MAX_HFIS });
        }
        let wake_up = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).map_err(cannot_wait)?;
        let ports = hfis.zip(sockets).map(|(hfi, socket)| Port::new(hfi, socket));
        Ok(Self {
            ports: ports.collect(),
            rings: Box::new(FreeRunning::default()),
            leader: Leader::Wall,
            waker: Waker(Arc::new(wake_up)),
        })
    }

    /// Makes model time that of the guests, whose CPUs take the times in `timing`. Every HFI must then be put on a ring
    /// whose plugin has the virtual clock.
    pub fn use_virtual_clock(&mut self, timing: &Timing) {
        assert!(self.rings.consumer(0).is_none(), "the clock is chosen before any ring is opened");
        (self.rings, self.leader) = (Box::new(Conductor::new(timing)), Leader::Guests);
    }

    /// Makes a ring through which one client may reach the registers of the `hfis`. They must exist, and be on no other.
    pub fn open_ring(&mut self, hfis: Range<usize>) -> Result<Ring, Error> {
        let mut ports: Vec<_> =
            self.ports.iter_mut().filter(|port| hfis.contains(&port.hfi.index())).collect();
        assert!(
            !ports.is_empty() && ports.len() == hfis.len() && ports.iter().all(|port| !port.is_on_ring),
            "each ring has HFIs of its own"
        );
        let ring = Ring::new().map_err(Error::Ring)?;
        let consumer = Consumer::new(&ring).map_err(Error::Ring)?;
        self.rings.attach(Attached { consumer, attendant: ring.attendant.clone(), hfis });
        ports.iter_mut().for_each(|port| port.is_on_ring = true);
        Ok(ring)
    }

    /// Whether the server began with connected sockets only, and all those clients have gone.
    fn is_closed(&self) -> bool {
        !self.ports.is_empty() && self.ports.iter().all(Port::is_closed)
    }

    /// A handle that wakes this server.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Serves as [`Self::supervise`] does, until the first wake-up.
    pub fn serve(
        &mut self,
        simulation: &mut Simulation<Clients>,
        on_notice: impl FnMut(Notice, &Simulation<Clients>),
    ) -> Result<(), Error> {
        self.supervise(simulation, &mut UntilWoken(on_notice))
    }

    /// Serves client after client while model time follows the wall or the guests, until `supervisor` ends that or no client
    /// can come any more.
    // Not generic, so that the loop is compiled here and with this crate's optimisation.
    pub fn supervise(
        &mut self,
        simulation: &mut Simulation<Clients>,
        supervisor: &mut dyn Supervisor,
    ) -> Result<(), Error> {
        let sockets = self.ports.len();
        let hfis = simulation.hfis().count();
        if sockets > hfis {
            return Err(Error::TooManySockets { sockets, hfis });
        }
        let mut clock = WallClock::new(simulation.now(), self.leader);
        let mut ready = vec![Ready::default(); sockets];
        let mut worked = false;
        // A wake-up stands until the rings admit commands.
        let mut is_woken = false;
        let mut next_quiet = Time::ZERO;
        loop {
            worked |= self.rings.spin(simulation, &mut clock);
            let wall = clock.tick();
            worked |= clock.run_events(simulation);
            supervisor.before_wait(simulation);
            self.ports.iter().for_each(|port| port.report_errors(simulation, supervisor));

            let timeouts = self.ports.iter().filter_map(|port| port.poll_timeout(wall));
            let sleep = timeouts.chain(clock.until_next_event(simulation)).min();
            if worked && sleep != Some(Span::ZERO) && wall >= next_quiet {
                supervisor.notice(Notice::Quiet, simulation);
                worked = false;
                next_quiet = wall + QUIET_INTERVAL;
                continue;
            }
            let sleep = sleep.into_iter().chain(worked.then(|| next_quiet - wall)).min();
            let sleep = if is_woken && self.rings.admits_commands(wall) {
                Some(Span::ZERO)
            } else if clock.expects_read() {
                // QEMU's threads may have been woken on this very core.
                std::thread::yield_now();
                Some(Span::ZERO)
            } else {
                sleep
            };
            let is_closed = self.is_closed();
            is_woken |= is_closed || self.wait(wall, sleep, &mut ready)? && self.waker.take_wake_up();
            // What a client has put into its ring comes before what it has sent over a socket since.
            worked |= self.rings.drain(simulation, &mut clock);
            if is_woken && self.rings.admits_commands(clock.tick()) {
                is_woken = false;
                let now = clock.catch_up(simulation);
                simulation.run_until(now);
                if is_closed || supervisor.woken(simulation).is_break() {
                    return Ok(());
                }
                clock.keep_up_with(simulation.now());
            }

            for (port, &ready) in self.ports.iter_mut().zip(&ready) {
                let mut function =
                    Function { simulation, clock: &mut clock, hfi: port.hfi, is_on_ring: port.is_on_ring };
                worked |= port.service(ready, &mut function, supervisor);
            }
        }
    }

    /// Sleeps for at most `sleep`, fills in `ready`, and tells whether the waker has been used.
    fn wait(&self, wall: Time, sleep: Option<Span>, ready: &mut [Ready]) -> Result<bool, Error> {
        // The entries borrow their sockets and cannot be kept. Those of a few HFIs cost no allocation.
        let mut entries = SmallVec::<[PollFd; 32]>::new();
        entries.push(PollFd::new(&self.waker.0, PollFlags::IN));
        entries.extend(self.ports.iter().flat_map(|port| port.interests(wall)));
        entries.extend(
            self.rings.consumers().map(|ring| PollFd::from_borrowed_fd(ring.doorbell(), PollFlags::IN)),
        );
        let sleep = self.rings.before_sleep(wall, sleep);
        let timeout = sleep.and_then(|span| Timespec::try_from(Duration::from(span)).ok());
        match poll(&mut entries, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(cannot_wait(errno)),
        }
        let mut answers = entries.iter().map(|entry| !entry.revents().is_empty());
        let mut next = || answers.next() == Some(true);
        let is_woken = next();
        for (port, ready) in self.ports.iter().zip(ready) {
            *ready =
                Ready { listener: port.is_listening() && next(), connection: port.is_connected() && next() };
        }
        for ring in self.rings.consumers() {
            ring.want(Doorbell::Never);
            if next() {
                ring.silence();
            }
        }
        Ok(is_woken)
    }
}

fn cannot_wait(errno: Errno) -> Error {
    Error::Wait(errno.into())
}
