//! A running server, and the few registers that make the model do something a client can see.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hfi1_csr::fields::SendCtxtCtrl;
use hfi1_csr::reg::{
    CCE_INT_CLEAR, CCE_INT_FORCE, CCE_INT_MAP, CCE_INT_MASK, CCE_SCRATCH, SEND_CTXT_CREDIT_FORCE,
    SEND_CTXT_CREDIT_RETURN_ADDR, SEND_CTXT_CTRL,
};
use hfi1_csr::{Instance, SendContext, Slot};
use hfi1_model::{HfiId, Setup, Simulation};
use hfi1_vfio_user::{Clients, Notice, Server, Waker};
use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};
use tempfile::TempDir;

/// Turns a hang into a failure. Nothing that works comes near it.
pub(crate) const WATCHDOG: Duration = Duration::from_secs(60);

pub(crate) struct Rig {
    pub(crate) sockets: [PathBuf; 2],
    pub(crate) notices: Receiver<Notice>,
    waker: Waker,
    thread: JoinHandle<Simulation<Clients>>,
    _folder: TempDir,
}

/// What a server leaves behind.
pub(crate) struct Outcome {
    /// All but [`Notice::Quiet`].
    pub(crate) notices: Vec<Notice>,
    pub(crate) errors: Vec<String>,
    pub(crate) dma_faults: u64,
}

impl Rig {
    pub(crate) fn start() -> Self {
        Self::start_after(|_| ()).0
    }

    /// `prepare` sees the server before it serves.
    pub(crate) fn start_after<T>(prepare: impl FnOnce(&mut Server) -> T) -> (Self, T) {
        let folder = TempDir::new().unwrap();
        let sockets = ["0.sock", "1.sock"].map(|name| folder.path().join(name));
        let mut server = Server::bind(&sockets).unwrap();
        let prepared = prepare(&mut server);
        let mut simulation = Simulation::new(Setup::default(), Clients::default()).unwrap();
        let (waker, (tell, notices)) = (server.waker(), channel());
        let thread = thread::spawn(move || {
            server.serve(&mut simulation, |notice, _| drop(tell.send(notice))).unwrap();
            simulation
        });
        (Self { sockets, notices, waker, thread, _folder: folder }, prepared)
    }

    pub(crate) fn stop(self) -> Outcome {
        self.waker.wake();
        let dma_faults = self.thread.join().unwrap().counters(hfi(0)).dma_faults;
        let notices: Vec<_> = self.notices.iter().filter(|notice| *notice != Notice::Quiet).collect();
        let errors = notices.iter().filter_map(|notice| match notice {
            Notice::ClientError(_, error) => Some(error.to_string()),
            _ => None,
        });
        Outcome { errors: errors.collect(), notices, dma_faults }
    }
}

impl Outcome {
    /// Asserts that there was one error for each of `texts`, and no other.
    #[track_caller]
    pub(crate) fn assert_troubles(&self, texts: &[&str]) {
        let each = self.errors.iter().zip(texts).all(|(error, text)| error.contains(text));
        assert!(each && self.errors.len() == texts.len(), "{:#?} is not {texts:?}", self.errors);
    }
}

pub(crate) fn hfi(index: usize) -> HfiId {
    HfiId::wrapping(index)
}

pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < WATCHDOG, "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}

/// One page, sealed as QEMU seals it.
pub(crate) fn guest_ram() -> File {
    let file = File::from(memfd_create("ram", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING).unwrap());
    file.set_len(4096).unwrap();
    fcntl_add_seals(&file, SealFlags::SHRINK | SealFlags::GROW | SealFlags::SEAL).unwrap();
    file
}

pub(crate) fn word_at(file: &File, offset: u64) -> u64 {
    let mut word = [0; 8];
    file.read_exact_at(&mut word, offset).unwrap();
    u64::from_le_bytes(word)
}

pub(crate) fn new_eventfd() -> OwnedFd {
    eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK).unwrap()
}

/// How often `eventfd` was signalled since the last call.
pub(crate) fn signals(eventfd: &OwnedFd) -> u64 {
    let mut count = [0; 8];
    rustix::io::read(eventfd, &mut count).map_or(0, |_| u64::from_ne_bytes(count))
}

/// The offset of one of four registers that hold what is written.
pub(crate) fn scratch(index: usize) -> u64 {
    CCE_SCRATCH.at(Slot::at(index)).offset()
}

/// Register writes after which the model stores a word that is not zero at `address`.
pub(crate) fn dma_to(address: u64) -> [(u64, u64); 4] {
    let context = SendContext::wrapping(0);
    [
        (SEND_CTXT_CREDIT_RETURN_ADDR.at(context).offset(), address),
        (
            SEND_CTXT_CTRL.at(context).offset(),
            SendCtxtCtrl::new().with_enable(true).with_depth(16).into_bits(),
        ),
        (SEND_CTXT_CREDIT_FORCE.at(context).offset(), 1),
        (SEND_CTXT_CREDIT_FORCE.at(context).offset(), 0),
    ]
}

/// Register writes that make the model raise `vector` once.
pub(crate) fn interrupt_on(vector: u8) -> [(u64, u64); 4] {
    [
        (CCE_INT_MAP.at(Slot::at(0)).offset(), vector.into()),
        (CCE_INT_MASK.at(Slot::at(0)).offset(), 1),
        (CCE_INT_FORCE.at(Slot::at(0)).offset(), 1),
        (CCE_INT_CLEAR.at(Slot::at(0)).offset(), 1),
    ]
}
