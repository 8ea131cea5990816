//! The driver's back end for functions in another process or on a bus.

use std::io;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use hfi1_lab::{Backend, BackendError, Error, Firmware, VECTORS};
use hfi1_model::{BusAddr, HfiId, Instance, Span, Time, Vector};
use vfio_bindings::bindings::vfio::{
    VFIO_PCI_BAR0_REGION_INDEX as BAR, VFIO_PCI_CONFIG_REGION_INDEX as CONFIG,
};
use vmm_sys_util::eventfd::{EFD_CLOEXEC, EFD_NONBLOCK, EventFd};

use super::function::Function;
use super::memory::{MEMORY_BYTES, Memory};
use super::{pci, socket};

const POLL_INTERVAL: Span = Span::micros(50);
/// The bytes in one message to a vfio-user server.
const LONGEST_WRITE: usize = 4096;

/// Where an HFI is found.
#[derive(Clone, Debug)]
pub enum Attachment {
    /// Behind a vfio-user socket.
    Socket(PathBuf),
    /// At this PCI address, bound to vfio-pci.
    Pci(String),
}

impl Attachment {
    fn failure(&self, cause: io::Error) -> Error {
        let message = match self {
            Self::Socket(path) => format!(
                "cannot use the socket {path:?}: {cause}; it needs `hfi1-sim serve --sm none` and no other client"
            ),
            Self::Pci(address) => format!(
                "cannot use the PCI function {address}: {cause}; give an address from `lspci -D -d 8086:24f0`, \
                 bind it to vfio-pci, and run as root with the IOMMU on"
            ),
        };
        BackendError::new(message, cause).into()
    }
}

struct Card {
    attachment: Attachment,
    function: Box<dyn Function>,
    memory: Memory,
    vectors: Vec<EventFd>,
    messages: [u64; VECTORS],
}

impl Card {
    fn open(attachment: &Attachment) -> io::Result<Self> {
        let memory = Memory::new()?;
        let vectors: Vec<_> =
            (0..VECTORS).map(|_| EventFd::new(EFD_NONBLOCK | EFD_CLOEXEC)).collect::<io::Result<_>>()?;
        let mut function = match attachment {
            Attachment::Socket(path) => socket::open(path, &memory, &vectors),
            Attachment::Pci(address) => pci::open(address, &memory, &vectors),
        }?;
        let mut ids = [0; 4];
        function.read(CONFIG, 0, &mut ids)?;
        if !matches!(u32::from_le_bytes(ids), 0x24f0_8086 | 0x24f1_8086) {
            return Err(io::Error::other("it is no Omni-Path HFI"));
        }
        function.reset()?;
        Ok(Self { attachment: attachment.clone(), function, memory, vectors, messages: [0; _] })
    }
}

/// HFIs outside this process. Their clock is the wall clock.
pub(crate) struct Remote {
    cards: Vec<Card>,
    started: Instant,
    failure: Option<Error>,
}

impl Remote {
    /// Takes and resets each HFI. On the twin's switch they must come in the order of its ports.
    pub(crate) fn open(attachments: &[Attachment]) -> Result<Self, Error> {
        let open = |attachment| Card::open(attachment).map_err(|cause| attachment.failure(cause));
        let cards = attachments.iter().map(open).collect::<Result<_, _>>()?;
        Ok(Self { cards, started: Instant::now(), failure: None })
    }

    /// Runs `access` on an HFI and keeps its error. Does nothing once any access has failed.
    fn access(&mut self, hfi: HfiId, access: impl FnOnce(&mut dyn Function) -> io::Result<()>) {
        let card = &mut self.cards[hfi.index()];
        if self.failure.is_none() {
            self.failure = access(&mut *card.function).err().map(|cause| card.attachment.failure(cause));
        }
    }
}

impl Backend for Remote {
    fn hfi_count(&self) -> usize {
        self.cards.len()
    }

    fn read_bar(&mut self, hfi: HfiId, offset: u64) -> u64 {
        let mut value = [0xff; 8];
        self.access(hfi, |function| function.read(BAR, offset, &mut value));
        u64::from_le_bytes(value)
    }

    fn write_bar(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.access(hfi, |function| function.write(BAR, offset, data));
    }

    fn write_registers(&mut self, hfi: HfiId, offset: u64, values: &[u64]) {
        let bytes: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        for (data, offset) in bytes.chunks(LONGEST_WRITE).zip((offset..).step_by(LONGEST_WRITE)) {
            self.write_bar(hfi, offset, data);
        }
    }

    fn read_config(&mut self, hfi: HfiId, offset: u64, into: &mut [u8]) {
        into.fill(0xff);
        self.access(hfi, |function| function.read(CONFIG, offset, into));
    }

    fn write_config(&mut self, hfi: HfiId, offset: u64, data: &[u8]) {
        self.access(hfi, |function| function.write(CONFIG, offset, data));
    }

    fn reset(&mut self, hfi: HfiId) {
        self.access(hfi, |function| function.reset());
    }

    fn grow_memory(&mut self, hfi: HfiId, bytes: usize) -> Result<(), Error> {
        if bytes > MEMORY_BYTES {
            return Err(Error::Exhausted(hfi, "memory for buffers"));
        }
        self.access(hfi, |function| function.map_dma(bytes));
        self.check()
    }

    fn load(&self, hfi: HfiId, address: BusAddr, into: &mut [u8]) {
        self.cards[hfi.index()].memory.load(address, into);
    }

    fn store(&mut self, hfi: HfiId, address: BusAddr, data: &[u8]) {
        self.cards[hfi.index()].memory.store(address, data);
    }

    fn messages(&mut self, hfi: HfiId, vector: Vector) -> u64 {
        let card = &mut self.cards[hfi.index()];
        card.messages[vector.index()] += card.vectors[vector.index()].read().unwrap_or(0);
        card.messages[vector.index()]
    }

    fn time(&self) -> Time {
        Time::ZERO + Span::from(self.started.elapsed())
    }

    fn pause(&mut self, limit: Time) -> bool {
        thread::sleep(Duration::from((limit - self.time()).min(POLL_INTERVAL)));
        let more = self.time() < limit;
        if !more {
            // The answer to a read comes after every earlier write has arrived, in both directions.
            for hfi in HfiId::all().take(self.cards.len()) {
                self.read_bar(hfi, 0);
            }
        }
        more && self.failure.is_none()
    }

    fn firmware(&self) -> Result<Firmware, Error> {
        let uses_vfio_pci = self.cards.iter().any(|card| matches!(card.attachment, Attachment::Pci(_)));
        if uses_vfio_pci { pci::firmware() } else { Ok(Firmware::blank()) }
    }

    fn check(&self) -> Result<(), Error> {
        self.failure.clone().map_or(Ok(()), Err)
    }
}
