//! The model's DMA into a client's memory.

use std::os::fd::AsFd;

use rustix::io::Errno;
use rustix::mm::{MapFlags, ProtFlags};
use vm_memory::{FileOffset, MmapRegion};

use crate::raw::*;
use crate::rig::{Rig, dma_to, eventually, guest_ram, new_eventfd, scratch, word_at};

const REMEDY: &str = "-object memory-backend-memfd,id=ram,size=2G,share=on -machine memory-backend=ram";
const PAGE: u64 = 0x10_0000;

#[test]
fn a_dma_lands_without_a_further_message() {
    let rig = Rig::start();
    let (mut client, ram) = (Raw::attach(&rig.sockets[0]), guest_ram());
    client.map(PAGE, 4096, &[ram.as_fd()]).unwrap();
    dma_to(PAGE + 64).into_iter().for_each(|(offset, value)| client.post(offset, value));
    eventually(|| word_at(&ram, 64) != 0);
    rig.stop().assert_troubles(&[]);
}

#[test]
fn an_access_mode_is_honoured_and_needs_a_descriptor() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    for (flags, address) in [(0b0111, PAGE), (0b1011, 2 * PAGE), (0b1111, 3 * PAGE)] {
        let (map, ram) = (body(&[32, flags], &[0, address, 4096]), guest_ram());
        assert_eq!(client.ask(DMA_MAP, &map), Err(Errno::INVAL));
        client.ask_with(DMA_MAP, &map, &[ram.as_fd()]).unwrap();
        client.perform(dma_to(address));
        eventually(|| word_at(&ram, 0) != 0);
    }
    rig.stop().assert_troubles(&["do not fit"]);
}

#[test]
fn descriptors_find_their_messages_in_a_pipeline() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    let rams: Vec<_> = (1..=20).map(|page| (page * PAGE, guest_ram())).collect();
    let map = |address| message(DMA_MAP, 0, &body(&[32, 3], &[0, address, 4096]));
    for (address, ram) in &rams {
        client.send(&[posted_write(scratch(0), 1), map(address + 4096)].concat());
        client.send_with(&map(*address), &[ram.as_fd()]);
    }
    (0..2 * rams.len()).for_each(|_| assert_eq!(client.reply(DMA_MAP), Ok(vec![])));
    for (address, ram) in &rams {
        client.perform(dma_to(*address));
        eventually(|| word_at(ram, 0) != 0);
    }
    rig.stop().assert_troubles(&[]);
}

#[test]
fn maps_outlast_a_reset_but_not_an_unmap() {
    for unmap in [body(&[24, 0], &[0, 2 * PAGE]), body(&[24, 2], &[0, 0])] {
        let rig = Rig::start();
        let (mut client, ram) = (Raw::attach(&rig.sockets[0]), guest_ram());
        client.map(PAGE, 4096, &[ram.as_fd()]).unwrap();
        client.ask(RESET, &[]).unwrap();
        client.enable();
        client.perform(dma_to(PAGE));
        eventually(|| word_at(&ram, 0) != 0);

        assert_eq!(client.ask(DMA_UNMAP, &unmap), Ok(unmap));
        client.perform(dma_to(PAGE + 64));
        let outcome = rig.stop();
        outcome.assert_troubles(&[]);
        assert_eq!((outcome.dma_faults, word_at(&ram, 64)), (1, 0));
    }
}

#[test]
fn impossible_maps_are_refused() {
    let rig = Rig::start();
    let (mut client, ram) = (Raw::attach(&rig.sockets[0]), guest_ram());
    assert_eq!(client.map(PAGE, 8192, &[ram.as_fd()]), Err(Errno::INVAL));
    assert_eq!(client.map(PAGE, 4096, &[ram.as_fd(), ram.as_fd()]), Err(Errno::INVAL));
    assert_eq!(client.map(PAGE, 4096, &[ram.as_fd()]), Ok(vec![]));
    assert_eq!(client.map(PAGE - 4096, 8192, &[]), Err(Errno::EXIST));
    rig.stop().assert_troubles(&["beyond the end", "do not fit", "overlaps"]);

    let rig = Rig::start();
    assert!(Raw::attach(&rig.sockets[0]).map(PAGE, 4096, &[new_eventfd().as_fd()]).is_err());
    rig.stop().assert_troubles(&["memfd"]);
}

#[test]
fn ram_without_a_descriptor_is_told_once() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    client.map(0, 2 * PAGE, &[]).unwrap();
    client.perform(dma_to(PAGE));
    rig.stop().assert_troubles(&[REMEDY]);
}

#[test]
fn dma_into_a_range_without_a_descriptor_is_told() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    client.map(PAGE, 4096, &[]).unwrap();
    client.perform(dma_to(PAGE));
    let outcome = rig.stop();
    outcome.assert_troubles(&[REMEDY]);
    assert_eq!(outcome.dma_faults, 1);
}

#[test]
fn a_file_that_the_client_maps_privately_is_told() {
    for (sharing, errors) in [(MapFlags::PRIVATE, &[REMEDY][..]), (MapFlags::SHARED, &[])] {
        let (rig, ram) = (Rig::start(), guest_ram());
        let (file, protection) =
            (FileOffset::new(ram.try_clone().unwrap(), 0), ProtFlags::READ | ProtFlags::WRITE);
        let _view =
            MmapRegion::<()>::build(Some(file), 4096, protection.bits() as i32, sharing.bits() as i32)
                .unwrap();
        Raw::attach(&rig.sockets[0]).map(0, 4096, &[ram.as_fd()]).unwrap();
        rig.stop().assert_troubles(errors);
    }
}

#[test]
fn a_file_that_is_cut_short_fails_the_dma_and_not_the_server() {
    let rig = Rig::start();
    let (mut client, ram) = (Raw::attach(&rig.sockets[0]), tempfile::tempfile().unwrap());
    ram.set_len(4096).unwrap();
    client.map(PAGE, 4096, &[ram.as_fd()]).unwrap();
    ram.set_len(0).unwrap();
    client.perform(dma_to(PAGE));
    rig.stop().assert_troubles(&["has shrunk"]);
}
