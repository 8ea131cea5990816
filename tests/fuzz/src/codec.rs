//! Any bytes as a vfio-user client's messages.

use std::fs::File;
use std::io::{IoSlice, Read};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use arbitrary::Unstructured;
use hfi1_model::{Setup, Simulation};
use hfi1_vfio_user::{Clients, serve_in_turns};
use rustix::event::{EventfdFlags, eventfd};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

const HEADER_BYTES: usize = 16;

/// Sends messages, each a length, a byte of choices and its bytes. Nothing may panic, and only replies may come back.
pub fn codec(bytes: &[u8]) {
    let (mut client, server) = UnixStream::pair().unwrap();
    client.set_nonblocking(true).unwrap();
    let memory = File::from(memfd_create("ram", MemfdFlags::CLOEXEC).unwrap());
    let interrupt = eventfd(0, EventfdFlags::CLOEXEC).unwrap();
    let mut source = Unstructured::new(bytes);
    let mut replies = Vec::new();
    let mut simulation = Simulation::new(Setup::new(1), Clients::default()).unwrap();

    serve_in_turns(&mut simulation, server, &mut || {
        client.read_to_end(&mut replies).ok();
        let Ok([length, choices]) = source.arbitrary::<[u8; 2]>() else { return false };
        let Ok(mut message @ [_, ..]) = source.bytes(length.into()) else { return false };
        // Mostly with the right size, or the first mutation would end the connection.
        let sized;
        if choices & 1 == 0 && message.len() >= HEADER_BYTES {
            sized = [&message[..4], &u32::from(length).to_ne_bytes(), &message[8..]].concat();
            message = &sized;
        }
        memory.set_len(if choices & 2 == 0 { 1 << 16 } else { 0 }).unwrap();
        let fds = vec![
            if choices & 4 == 0 { memory.as_fd() } else { interrupt.as_fd() };
            usize::from(choices >> 3)
        ];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(32))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(fds.is_empty() || control.push(SendAncillaryMessage::ScmRights(&fds)));
        sendmsg(&client, &[IoSlice::new(message)], &mut control, SendFlags::NOSIGNAL).is_ok()
    });

    let mut rest = &replies[..];
    while let Some(header) = rest.first_chunk::<HEADER_BYTES>() {
        let [_, size, flags, _] = [0, 1, 2, 3].map(|word| u32::from_ne_bytes(header.as_chunks().0[word]));
        assert!(size as usize >= HEADER_BYTES && flags & 0xf == 1, "{header:?} starts no reply");
        rest = rest.get(size as usize..).unwrap_or_default();
    }
}
