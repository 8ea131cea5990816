//! A function behind a vfio-user socket. See `docs/interop/vfio-user.rst` in QEMU.
//!
//! The client of the `vfio_user` crate ignores a reply's error flag: it takes a refusal for success, or waits for ever.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;

use hfi1_lab::MEMORY_BASE;
use hfi1_vfio_user::wire::{Access, DmaMap, Header, IrqSet, Version, command, flag};
use vfio_bindings::bindings::vfio::{
    VFIO_DMA_MAP_FLAG_READ, VFIO_DMA_MAP_FLAG_WRITE, VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_EVENTFD,
    VFIO_PCI_MSIX_IRQ_INDEX,
};
use vmm_sys_util::eventfd::EventFd;
use vmm_sys_util::sock_ctrl_msg::ScmSocket;
use zerocopy::IntoBytes;

use super::function::Function;
use super::memory::{MEMORY_BYTES, Memory};

/// The limit on a reply's body, far above any valid reply to this client.
const MAX_BODY_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
#[repr(u16)]
enum Command {
    Version = command::VERSION,
    DmaMap = command::DMA_MAP,
    SetIrqs = command::DEVICE_SET_IRQS,
    RegionRead = command::REGION_READ,
    RegionWrite = command::REGION_WRITE,
    DeviceReset = command::DEVICE_RESET,
}

struct Client(UnixStream);

pub(super) fn open(path: &Path, memory: &Memory, vectors: &[EventFd]) -> io::Result<Box<dyn Function>> {
    let mut client = Client(UnixStream::connect(path)?);
    client.attach(memory, vectors)?;
    Ok(Box::new(client))
}

impl Client {
    fn attach(&mut self, memory: &Memory, vectors: &[EventFd]) -> io::Result<()> {
        let version = Version { major: 0, minor: 1 };
        self.request(Command::Version, &[version.as_bytes(), b"{\"capabilities\":{}}\0"], &[])?;

        let map = DmaMap {
            argsz: size_of::<DmaMap>() as u32,
            flags: VFIO_DMA_MAP_FLAG_READ | VFIO_DMA_MAP_FLAG_WRITE,
            offset: 0,
            address: MEMORY_BASE.0,
            size: MEMORY_BYTES as u64,
        };
        self.request(Command::DmaMap, &[map.as_bytes()], &[memory.descriptor()])?;

        // One descriptor in a message is all that every server must take.
        for (vector, event) in (0..).zip(vectors) {
            let set = IrqSet {
                argsz: size_of::<IrqSet>() as u32,
                flags: VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD,
                index: VFIO_PCI_MSIX_IRQ_INDEX,
                start: vector,
                count: 1,
            };
            self.request(Command::SetIrqs, &[set.as_bytes()], &[event.as_raw_fd()])?;
        }
        Ok(())
    }

    /// Sends the parts of `body` as one message, and returns the body of the reply.
    fn request(&mut self, command: Command, body: &[&[u8]], fds: &[RawFd]) -> io::Result<Vec<u8>> {
        let body = body.concat();
        // Only one message is under way at a time, so all have the id 0.
        let request = Header::new(command as u16, 0, body.len());
        let message = [request.as_bytes(), &body].concat();
        let sent = self.0.send_with_fds(&[&message[..]], fds)?;
        self.0.write_all(&message[sent..])?;

        let mut header = Header::default();
        self.0.read_exact(header.as_mut_bytes())?;
        if header.id != request.id
            || header.command != request.command
            || header.flags & flag::TYPE != flag::REPLY
        {
            return Err(malformed(command));
        }
        if header.flags & flag::ERROR != 0 {
            let cause = io::Error::from_raw_os_error(header.errno.cast_signed());
            return Err(io::Error::other(format!("the server refused {command:?}: {cause}")));
        }
        let bytes = header.body_bytes().filter(|&bytes| bytes <= MAX_BODY_BYTES);
        let mut reply = vec![0; bytes.ok_or_else(|| malformed(command))?];
        self.0.read_exact(&mut reply)?;
        Ok(reply)
    }
}

fn malformed(command: Command) -> io::Error {
    io::Error::other(format!("the server's reply to {command:?} is malformed"))
}

impl Function for Client {
    fn read(&mut self, region: u32, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let access = Access { offset, region, count: into.len() as u32 };
        let reply = self.request(Command::RegionRead, &[access.as_bytes()], &[])?;
        let data = reply.get(size_of::<Access>()..).filter(|data| data.len() == into.len());
        into.copy_from_slice(data.ok_or_else(|| malformed(Command::RegionRead))?);
        Ok(())
    }

    fn write(&mut self, region: u32, offset: u64, data: &[u8]) -> io::Result<()> {
        let access = Access { offset, region, count: data.len() as u32 };
        self.request(Command::RegionWrite, &[access.as_bytes(), data], &[]).map(drop)
    }

    fn reset(&mut self) -> io::Result<()> {
        self.request(Command::DeviceReset, &[], &[]).map(drop)
    }

    /// Does nothing: `attach` has mapped the whole memory.
    fn map_dma(&mut self, _: usize) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::flag::{ERROR, REPLY};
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
