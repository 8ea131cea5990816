//! A client whose register accesses come through a ring, beside its socket.

use std::cell::RefCell;
use std::os::fd::AsFd;

use hfi1_ring::{Access, HANDSHAKE_REGION, Producer};

use crate::raw::{READ, RESET, Raw, access};
use crate::rig::{Rig, dma_to, eventually, guest_ram, scratch, word_at};

/// A client of the first HFI, which alone is on the ring.
struct Client {
    socket: RefCell<Raw>,
    ring: Producer,
}

impl Client {
    fn start() -> (Rig, Self) {
        let (rig, ring) = Rig::start_after(|server| server.open_ring(0..1).unwrap());
        let ring = Producer::new(&ring.memory, ring.doorbell.try_clone().unwrap()).unwrap();
        let socket = Raw::attach(&rig.sockets[0]).into();
        (rig, Self { socket, ring })
    }

    fn access(&mut self, hfi: u8, offset: u64, written: Option<u64>) -> u64 {
        let access = Access { hfi, offset: offset as u32, bytes: 8, is_read: written.is_none() };
        let round_trip = || self.socket.borrow_mut().read(0) != 0;
        self.ring.access(access, written.unwrap_or_default(), round_trip).unwrap()
    }
}

#[test]
fn a_message_on_the_socket_never_passes_an_earlier_write_in_the_ring() {
    let (rig, mut client) = Client::start();
    for value in 1..2000 {
        client.access(0, scratch(0), Some(value));
        assert_eq!(client.socket.get_mut().read(scratch(0)), value);
    }
    client.access(0, scratch(0), Some(7));
    client.socket.get_mut().ask(RESET, &[]).unwrap();
    assert_eq!(client.access(0, scratch(0), None), 0);
    rig.stop().assert_troubles(&[]);
}

#[test]
fn posted_writes_take_effect_with_no_read_after_them() {
    let (rig, mut client) = Client::start();
    let ram = guest_ram();
    client.socket.get_mut().map(0x1000, 4096, &[ram.as_fd()]).unwrap();
    for (offset, value) in dma_to(0x1000) {
        client.access(0, offset, Some(value));
    }
    eventually(|| word_at(&ram, 0) != 0);
    rig.stop().assert_troubles(&[]);
}

#[test]
fn a_ring_reaches_only_the_registers_of_its_own_hfis() {
    let (rig, mut client) = Client::start();
    let mut neighbour = Raw::attach(&rig.sockets[1]);
    let handshake = access(HANDSHAKE_REGION.into(), 0, 8, &[]);
    assert!(client.socket.get_mut().ask(READ, &handshake).unwrap().ends_with(b"on-ring\0"));
    assert!(neighbour.ask(READ, &handshake).is_err());
    for hfi in [1, 48, 49, 255] {
        client.access(hfi, scratch(0), Some(7));
    }
    assert_eq!([client.access(0, scratch(0), None), neighbour.read(scratch(0))], [0; 2]);
    assert_eq!(client.access(0, u32::MAX.into(), None), u64::MAX);
    client.socket.get_mut().read(0);
    rig.stop().assert_troubles(&["no such region, offset"]);
}
