//! A twin that belongs to no run, for QEMUs that are started only to be checked or saved.

use std::io;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use hfi1_guest::{StandIns, Timebase};
use hfi1_model::{Setup, Simulation, Timing};
use hfi1_vfio_user::{Clients, Server, Waker};

use crate::error::Error;
use crate::sockets::PrivateSockets;

/// It serves until it is dropped, and keeps and tells nothing.
pub(crate) struct ScratchTwin {
    pub(crate) sockets: PrivateSockets,
    waker: Waker,
    thread: Option<JoinHandle<()>>,
}

impl ScratchTwin {
    /// `prepare` sees the server before it serves.
    pub(crate) fn start<T>(
        hfis: usize,
        prepare: impl FnOnce(&mut Server) -> Result<T, hfi1_vfio_user::Error>,
    ) -> Result<(Self, T), Error> {
        let sockets = PrivateSockets::new(hfis)?;
        let mut simulation = Simulation::new(Setup::new(hfis), Clients::default())?;
        let mut server = Server::bind(&sockets.paths)?;
        let prepared = prepare(&mut server)?;
        let waker = server.waker();
        // A failure shows at QEMU's end.
        let thread = thread::spawn(move || drop(server.serve(&mut simulation, |_, _| {})));
        Ok((Self { sockets, waker, thread: Some(thread) }, prepared))
    }

    pub(crate) fn stand_ins(hfis: usize, time: Timebase) -> io::Result<StandIns> {
        let open_ring = |server: &mut Server| {
            if !time.is_virtual() {
                return Ok(None);
            }
            server.use_virtual_clock(&Timing::default());
            server.open_ring(0..hfis).map(Some)
        };
        let (twin, ring) = Self::start(hfis, open_ring).map_err(io::Error::other)?;
        Ok(StandIns { sockets: Box::new(twin), ring })
    }
}

impl AsRef<[PathBuf]> for ScratchTwin {
    fn as_ref(&self) -> &[PathBuf] {
        &self.sockets.paths
    }
}

impl Drop for ScratchTwin {
    fn drop(&mut self) {
        self.waker.wake();
        // A panic has been printed, and has made QEMU fail.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
