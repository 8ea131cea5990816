//! A function behind a vfio-user socket. See `docs/interop/vfio-user.rst` in QEMU.
//!
//! The client of the `vfio_user` crate ignores a reply's error flag: it takes a refusal for success, or waits for ever.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use hfi1_lab::MEMORY_BASE;
use vfio_bindings::bindings::vfio::{
    VFIO_DMA_MAP_FLAG_READ, VFIO_DMA_MAP_FLAG_WRITE, VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_EVENTFD,
    VFIO_PCI_MSIX_IRQ_INDEX,
};
use vmm_sys_util::eventfd::EventFd;
use vmm_sys_util::sock_ctrl_msg::ScmSocket;

use super::function::Function;
use super::memory::{MEMORY_BYTES, Memory};

const HEADER_BYTES: usize = 16;
const DMA_MAP_BYTES: u32 = 32;
const IRQ_SET_BYTES: u32 = 20;
/// Far more than any reply to this client has.
const MAX_BODY_BYTES: usize = 1 << 20;

/// Bits of a header's flags.
const TYPE: u32 = 0xf;
const REPLY: u32 = 0x1;
const ERROR: u32 = 0x20;

#[derive(Clone, Copy, Debug)]
enum Command {
    Version = 1,
    DmaMap = 2,
    SetIrqs = 8,
    RegionRead = 9,
    RegionWrite = 10,
    DeviceReset = 13,
}

struct Client(UnixStream);

pub(super) fn open(path: &Path, memory: &Memory, vectors: &[EventFd]) -> io::Result<Box<dyn Function>> {
    let mut client = Client(UnixStream::connect(path)?);
    client.attach(memory, vectors)?;
    Ok(Box::new(client))
}

impl Client {
    fn attach(&mut self, memory: &Memory, vectors: &[EventFd]) -> io::Result<()> {
        let version = [0u16, 1].map(u16::to_ne_bytes);
        self.ask(Command::Version, &[version.as_flattened(), b"{\"capabilities\":{}}\0"], &[])?;

        let rights = [DMA_MAP_BYTES, VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE].map(u32::to_ne_bytes);
        let range = [0, MEMORY_BASE.0, MEMORY_BYTES as u64].map(u64::to_ne_bytes);
        self.ask(Command::DmaMap, &[rights.as_flattened(), range.as_flattened()], &[memory.descriptor()])?;

        // One descriptor in a message is all that every server must take.
        for (vector, event) in (0..).zip(vectors) {
            let bind = VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD;
            let set = [IRQ_SET_BYTES, bind, VFIO_PCI_MSIX_IRQ_INDEX, vector, 1].map(u32::to_ne_bytes);
            self.ask(Command::SetIrqs, &[set.as_flattened()], &[event.as_raw_fd()])?;
        }
        Ok(())
    }

    /// Sends the parts of `body` as one message, and returns the body of the reply.
    fn ask(&mut self, command: Command, body: &[&[u8]], fds: &[RawFd]) -> io::Result<Vec<u8>> {
        let body = body.concat();
        // Only one message is under way at a time, so all have the id 0.
        let subject = [0, command as u16].map(u16::to_ne_bytes);
        let words = [(HEADER_BYTES + body.len()) as u32, 0, 0].map(u32::to_ne_bytes);
        let message = [subject.as_flattened(), words.as_flattened(), &body].concat();
        let sent = self.0.send_with_fds(&[&message[..]], fds)?;
        self.0.write_all(&message[sent..])?;

        let mut header = [[0; 4]; 4];
        self.0.read_exact(header.as_flattened_mut())?;
        let [_, size, flags, errno] = header.map(u32::from_ne_bytes);
        if header[0] != subject.as_flattened() || flags & TYPE != REPLY {
            return Err(malformed(command));
        }
        if flags & ERROR != 0 {
            let cause = io::Error::from_raw_os_error(errno.cast_signed());
            return Err(io::Error::other(format!("the server refused {command:?}: {cause}")));
        }
        let bytes = (size as usize).checked_sub(HEADER_BYTES).filter(|&bytes| bytes <= MAX_BODY_BYTES);
        let mut reply = vec![0; bytes.ok_or_else(|| malformed(command))?];
        self.0.read_exact(&mut reply)?;
        Ok(reply)
    }
}

fn malformed(command: Command) -> io::Error {
    io::Error::other(format!("the server's reply to {command:?} is malformed"))
}

/// What a read, a write and their replies start with.
fn access(region: u32, offset: u64, bytes: usize) -> Vec<u8> {
    [&offset.to_ne_bytes()[..], &region.to_ne_bytes(), &(bytes as u32).to_ne_bytes()].concat()
}

impl Function for Client {
    fn read(&mut self, region: u32, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let access = access(region, offset, into.len());
        let reply = self.ask(Command::RegionRead, &[&access], &[])?;
        let data = reply.get(access.len()..).filter(|data| data.len() == into.len());
        into.copy_from_slice(data.ok_or_else(|| malformed(Command::RegionRead))?);
        Ok(())
    }

    fn write(&mut self, region: u32, offset: u64, data: &[u8]) -> io::Result<()> {
        self.ask(Command::RegionWrite, &[&access(region, offset, data.len()), data], &[]).map(drop)
    }

    fn reset(&mut self) -> io::Result<()> {
        self.ask(Command::DeviceReset, &[], &[]).map(drop)
    }

    /// The server has had all of it from the start.
    fn expose(&mut self, _: usize) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A client of a server that sends these bare headers and hangs up.
    fn answered_with(replies: &[(Command, u32)]) -> (Client, UnixStream) {
        let (client, mut server) = UnixStream::pair().unwrap();
        for &(command, flags) in replies {
            let header = [(command as u32) << 16, 16, flags, 22].map(u32::to_le_bytes);
            server.write_all(header.as_flattened()).unwrap();
        }
        server.shutdown(std::net::Shutdown::Write).unwrap();
        (Client(client), server)
    }

    #[test]
    fn a_refused_map_is_an_error() {
        let (mut client, _server) =
            answered_with(&[(Command::Version, REPLY), (Command::DmaMap, REPLY | ERROR)]);
        let error = client.attach(&Memory::new().unwrap(), &[]).unwrap_err().to_string();
        assert!(error.contains("refused DmaMap") && error.contains("os error 22"), "{error}");
    }

    #[test]
    fn a_read_that_gets_no_data_is_an_error() {
        for (reply, complaint) in [
            ((Command::RegionRead, REPLY | ERROR), "refused RegionRead"),
            ((Command::RegionRead, REPLY), "malformed"),
            ((Command::DeviceReset, REPLY), "malformed"),
        ] {
            let (mut client, _server) = answered_with(&[reply]);
            let error = client.read(0, 0, &mut [0; 8]).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
        }
    }
}
