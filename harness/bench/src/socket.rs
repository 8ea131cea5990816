//! Register accesses over vfio-user, as QEMU makes them: each in a system call of its own.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::Instant;

use hfi1_csr::Slot;
use hfi1_csr::reg::CCE_SCRATCH;
use hfi1_model::{Setup, Simulation};
use hfi1_vfio_user::wire::{Access, Header, command, flag};
use hfi1_vfio_user::{Clients, Server, Waker};
use zerocopy::IntoBytes;

use crate::{Error, peer};

const WRITES: u32 = 100_000;
const READS: u32 = 10_000;

pub(crate) struct Client {
    socket: UnixStream,
    waker: Option<Waker>,
}

fn message(command: u16, flags: u32, body: &[u8]) -> Vec<u8> {
    [Header::new(command, flags, body.len()).as_bytes(), body].concat()
}

/// Eight bytes of a scratch register in BAR 0.
fn access(data: &[u8]) -> Vec<u8> {
    let access = Access { offset: CCE_SCRATCH.at(Slot::at(0)).offset(), region: 0, count: 8 };
    [access.as_bytes(), data].concat()
}

impl Client {
    pub(crate) fn of_twin(socket: &Path) -> io::Result<Self> {
        let mut server = Server::bind(&[socket.to_owned()]).map_err(io::Error::other)?;
        let mut simulation =
            Simulation::new(Setup::default(), Clients::default()).map_err(io::Error::other)?;
        let waker = server.waker();
        // A failure shows at the client's end.
        thread::spawn(move || server.serve(&mut simulation, |_, _| {}).is_ok());
        Self::connect(socket, Some(waker))
    }

    pub(crate) fn of_peer(socket: &Path) -> io::Result<Self> {
        peer::serve(socket).and_then(|()| Self::connect(socket, None))
    }

    fn connect(path: &Path, waker: Option<Waker>) -> io::Result<Self> {
        let mut socket = UnixStream::connect(path)?;
        socket.write_all(&message(command::VERSION, 0, b"\0\0\0\0{\"capabilities\":{}}\0"))?;
        let mut header = Header::default();
        socket.read_exact(header.as_mut_bytes())?;
        socket.read_exact(&mut vec![0; header.body_bytes().ok_or(io::ErrorKind::InvalidData)?])?;
        Ok(Self { socket, waker })
    }

    /// Returns the posted writes in a second, counted until a read has flushed them.
    pub(crate) fn post(&self) -> Result<f64, Error> {
        let (write, start) =
            (message(command::REGION_WRITE, flag::NO_REPLY, &access(&[7; 8])), Instant::now());
        (0..WRITES).try_for_each(|_| (&self.socket).write_all(&write))?;
        self.round_trips(1)?;
        Ok(f64::from(WRITES) / start.elapsed().as_secs_f64())
    }

    /// Returns the microseconds that a register read takes.
    pub(crate) fn read(&self) -> Result<f64, Error> {
        let start = Instant::now();
        self.round_trips(READS)?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(READS))
    }

    fn round_trips(&self, count: u32) -> io::Result<()> {
        let read = message(command::REGION_READ, 0, &access(&[]));
        let mut socket = &self.socket;
        let mut reply = vec![0; read.len() + 8];
        (0..count).try_for_each(|_| socket.write_all(&read).and_then(|()| socket.read_exact(&mut reply)))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.waker.iter().for_each(Waker::wake);
    }
}
