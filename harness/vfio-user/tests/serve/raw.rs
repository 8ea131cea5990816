//! A client that shares no code with the server, and can send what no well-behaved one would.

use std::io::{IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::io::Errno;
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use crate::rig::WATCHDOG;

pub(crate) const VERSION: u16 = 1;
pub(crate) const DMA_MAP: u16 = 2;
pub(crate) const DMA_UNMAP: u16 = 3;
pub(crate) const GET_INFO: u16 = 4;
pub(crate) const GET_REGION_INFO: u16 = 5;
pub(crate) const GET_IRQ_INFO: u16 = 7;
pub(crate) const SET_IRQS: u16 = 8;
pub(crate) const READ: u16 = 9;
pub(crate) const WRITE: u16 = 10;
pub(crate) const RESET: u16 = 13;
pub(crate) const WRITE_MULTI: u16 = 15;
pub(crate) const NO_REPLY: u32 = 0x10;

pub(crate) const BAR: u32 = 0;
pub(crate) const CONFIG: u32 = 7;
pub(crate) const MSIX: u32 = 2;
/// `DATA_EVENTFD | ACTION_TRIGGER`.
pub(crate) const ASSIGN: u32 = 0x24;

/// Configuration writes that turn on decoding, bus mastering and MSI-X.
pub(crate) const ENABLE: [(u64, [u8; 2]); 2] = [(0x04, [6, 0]), (0xb2, [0, 0x80])];

pub(crate) type Reply = Result<Vec<u8>, Errno>;

/// A body of 32-bit fields followed by 64-bit ones.
pub(crate) fn body(narrow: &[u32], wide: &[u64]) -> Vec<u8> {
    let narrow = narrow.iter().flat_map(|field| field.to_ne_bytes());
    narrow.chain(wide.iter().flat_map(|field| field.to_ne_bytes())).collect()
}

pub(crate) fn access(region: u32, offset: u64, count: u32, data: &[u8]) -> Vec<u8> {
    [&offset.to_ne_bytes(), &body(&[region, count], &[])[..], data].concat()
}

/// Its id is the complement of its command, so that a reply out of turn is noticed.
pub(crate) fn message(command: u16, flags: u32, body: &[u8]) -> Vec<u8> {
    let rest = self::body(&[16 + body.len() as u32, flags, 0], &[]);
    [&(!command).to_ne_bytes(), &command.to_ne_bytes(), &rest[..], body].concat()
}

pub(crate) fn posted_write(offset: u64, value: u64) -> Vec<u8> {
    message(WRITE, NO_REPLY, &access(BAR, offset, 8, &value.to_le_bytes()))
}

pub(crate) struct Raw(pub(crate) UnixStream);

impl Raw {
    /// Connects and says nothing.
    pub(crate) fn connect(path: &Path) -> Self {
        let socket = UnixStream::connect(path).unwrap();
        socket.set_read_timeout(Some(WATCHDOG)).unwrap();
        socket.set_write_timeout(Some(WATCHDOG)).unwrap();
        Self(socket)
    }

    /// Connects, agrees on a version and enables the function.
    pub(crate) fn attach(path: &Path) -> Self {
        let mut client = Self::connect(path);
        client.ask(VERSION, &[0; 4]).unwrap();
        client.enable();
        client
    }

    pub(crate) fn enable(&mut self) {
        for (offset, data) in ENABLE {
            self.ask(WRITE, &access(CONFIG, offset, 2, &data)).unwrap();
        }
    }

    pub(crate) fn send(&mut self, bytes: &[u8]) {
        self.0.write_all(bytes).unwrap();
    }

    pub(crate) fn send_with(&mut self, bytes: &[u8], fds: &[BorrowedFd]) {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(64))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(fds.is_empty() || control.push(SendAncillaryMessage::ScmRights(fds)));
        assert_eq!(
            sendmsg(&self.0, &[IoSlice::new(bytes)], &mut control, SendFlags::empty()),
            Ok(bytes.len())
        );
    }

    /// The next message, which must be a well-formed reply to `command`.
    pub(crate) fn reply(&mut self, command: u16) -> Reply {
        let mut header = [0; 16];
        self.0.read_exact(&mut header).unwrap();
        assert_eq!(header[..4], message(command, 0, &[])[..4], "a reply to something else");
        let [size, flags, errno] =
            [4, 8, 12].map(|at| u32::from_ne_bytes(header[at..][..4].try_into().unwrap()));
        let mut body = vec![0; size as usize - 16];
        self.0.read_exact(&mut body).unwrap();
        match (flags, errno, size) {
            (0x01, 0, _) => Ok(body),
            (0x21, 1.., 16) => Err(Errno::from_raw_os_error(errno as i32)),
            odd => panic!("a reply with flags, errno and size {odd:?}"),
        }
    }

    pub(crate) fn ask(&mut self, command: u16, body: &[u8]) -> Reply {
        self.ask_with(command, body, &[])
    }

    pub(crate) fn ask_with(&mut self, command: u16, body: &[u8], fds: &[BorrowedFd]) -> Reply {
        self.send_with(&message(command, 0, body), fds);
        self.reply(command)
    }

    pub(crate) fn read(&mut self, offset: u64) -> u64 {
        let reply = self.ask(READ, &access(BAR, offset, 8, &[])).unwrap();
        u64::from_le_bytes(reply[16..].try_into().unwrap())
    }

    pub(crate) fn post(&mut self, offset: u64, value: u64) {
        self.send(&posted_write(offset, value));
    }

    /// Posts `writes`, and reads a register so that they have taken effect.
    pub(crate) fn perform(&mut self, writes: impl IntoIterator<Item = (u64, u64)>) {
        writes.into_iter().for_each(|(offset, value)| self.post(offset, value));
        self.read(0);
    }

    /// Maps the start of `file` for reading and writing.
    pub(crate) fn map(&mut self, address: u64, bytes: u64, file: &[BorrowedFd]) -> Reply {
        self.ask_with(DMA_MAP, &body(&[32, 3], &[0, address, bytes]), file)
    }

    pub(crate) fn set_irqs(
        &mut self,
        flags: u32,
        index: u32,
        start: u32,
        count: u32,
        fds: &[BorrowedFd],
    ) -> Reply {
        self.ask_with(SET_IRQS, &body(&[20, flags, index, start, count], &[]), fds)
    }

    pub(crate) fn is_closed(&mut self) -> bool {
        matches!(rustix::io::read(&self.0, &mut [0]), Ok(0) | Err(Errno::CONNRESET))
    }
}
