//! Register accesses as QEMU makes them: over vfio-user, each in a system call of its own, or through the ring.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::Instant;

use hfi1_csr::Slot;
use hfi1_csr::reg::CCE_SCRATCH;
use hfi1_model::{Setup, Simulation};
use hfi1_ring::Producer;
use hfi1_vfio_user::wire::{Access, Header, command, flag};
use hfi1_vfio_user::{Clients, Server, Waker};
use zerocopy::IntoBytes;

use crate::{Error, peer};

const WRITES: u32 = 100_000;
const READS: u32 = 10_000;
const WRITTEN: [u8; 8] = [7; 8];

pub(crate) struct Client {
    socket: UnixStream,
    waker: Option<Waker>,
}

fn message(command: u16, flags: u32, body: &[u8]) -> Vec<u8> {
    [Header::new(command, flags, body.len()).as_bytes(), body].concat()
}

fn scratch() -> u64 {
    CCE_SCRATCH.at(Slot::at(0)).offset()
}

/// Eight bytes of a scratch register in BAR 0.
fn access(data: &[u8]) -> Vec<u8> {
    let access = Access { offset: scratch(), region: 0, count: 8 };
    [access.as_bytes(), data].concat()
}

impl Client {
    /// Also gives the client's end of a ring to the same HFI.
    pub(crate) fn of_twin(socket: &Path) -> io::Result<(Self, Producer)> {
        let mut server = Server::bind(&[socket.to_owned()]).map_err(io::Error::other)?;
        let ring = server.open_ring(0..1).map_err(io::Error::other)?;
        let mut simulation =
            Simulation::new(Setup::default(), Clients::default()).map_err(io::Error::other)?;
        let waker = server.waker();
        // A failure shows at the client's end.
        thread::spawn(move || server.serve(&mut simulation, |_, _| {}).is_ok());
        Ok((Self::connect(socket, Some(waker))?, Producer::new(&ring.memory, ring.doorbell.try_clone()?)?))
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
            (message(command::REGION_WRITE, flag::NO_REPLY, &access(&WRITTEN)), Instant::now());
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

    /// Like [`Self::read`], through `ring`. [`Self::post`] must have been called.
    pub(crate) fn read_through(&self, ring: &mut Producer) -> Result<f64, Error> {
        let read = hfi1_ring::Access { hfi: 0, offset: scratch() as u32, bytes: 8, is_read: true };
        let start = Instant::now();
        for _ in 0..READS {
            if ring.access(read, 0, || self.round_trips(1).is_ok()) != Ok(u64::from_le_bytes(WRITTEN)) {
                return Err(Error::WrongData("register reads"));
            }
        }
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
