//! The model's MSI-X messages on a client's eventfds.

use std::os::fd::AsFd;

use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;

use crate::raw::*;
use crate::rig::{Rig, guest_ram, interrupt_on, new_eventfd, signals};

#[test]
fn each_vector_signals_its_own_eventfd() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    let eventfds: [_; 16] = std::array::from_fn(|_| new_eventfd());
    client.set_irqs(ASSIGN, MSIX, 240, 16, &eventfds.each_ref().map(AsFd::as_fd)).unwrap();
    client.perform([255, 241, 255].into_iter().flat_map(interrupt_on));
    // The client's own test of its wiring: vector 242 alone, then 243 but not 244.
    client.set_irqs(0x21, MSIX, 242, 1, &[]).unwrap();
    client.ask(SET_IRQS, &[body(&[22, 0x22, MSIX, 243, 2], &[]), vec![1, 0]].concat()).unwrap();
    assert_eq!(eventfds.each_ref().map(signals), [0, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2]);
    rig.stop().assert_troubles(&[]);
}

#[test]
fn an_interrupt_waits_for_its_eventfd() {
    let rig = Rig::start();
    let (mut client, eventfd) = (Raw::attach(&rig.sockets[0]), new_eventfd());
    let assign = |client: &mut Raw| {
        client.set_irqs(ASSIGN, MSIX, 0, 1, &[eventfd.as_fd()]).unwrap();
        signals(&eventfd)
    };
    client.perform(interrupt_on(0));
    client.set_irqs(ASSIGN, MSIX, 0, 1, &[]).unwrap();
    assert_eq!([assign(&mut client), assign(&mut client)], [1, 0]);

    // Unassigning and disabling both take the eventfd away.
    for (flags, count) in [(ASSIGN, 1), (0x21, 0)] {
        client.set_irqs(flags, MSIX, 0, count, &[]).unwrap();
        client.perform(interrupt_on(0));
        assert_eq!([signals(&eventfd), assign(&mut client)], [0, 1]);
    }
    rig.stop().assert_troubles(&[]);
}

#[test]
fn a_reset_keeps_eventfds_and_withdraws_what_waits() {
    let rig = Rig::start();
    let (mut client, kept, late) = (Raw::attach(&rig.sockets[0]), new_eventfd(), new_eventfd());
    client.set_irqs(ASSIGN, MSIX, 1, 1, &[kept.as_fd()]).unwrap();
    client.perform(interrupt_on(2));
    client.ask(RESET, &[]).unwrap();
    client.enable();
    client.set_irqs(ASSIGN, MSIX, 2, 1, &[late.as_fd()]).unwrap();
    client.perform(interrupt_on(1));
    assert_eq!([signals(&kept), signals(&late)], [1, 0]);
    rig.stop().assert_troubles(&[]);
}

#[test]
fn a_full_blocking_eventfd_does_not_stop_the_server() {
    let rig = Rig::start();
    let (mut client, full) = (Raw::attach(&rig.sockets[0]), eventfd(0, EventfdFlags::CLOEXEC).unwrap());
    rustix::io::write(&full, &(u64::MAX - 1).to_ne_bytes()).unwrap();
    client.set_irqs(ASSIGN, MSIX, 0, 1, &[full.as_fd()]).unwrap();
    client.perform(interrupt_on(0));
    assert_eq!(signals(&full), u64::MAX - 1);
    rig.stop().assert_troubles(&[]);
}

#[test]
fn descriptors_must_be_eventfds_and_one_for_each_vector() {
    let rig = Rig::start();
    let mut client = Raw::attach(&rig.sockets[0]);
    assert_eq!(client.set_irqs(ASSIGN, MSIX, 0, 1, &[guest_ram().as_fd()]), Err(Errno::BADF));
    assert_eq!(client.set_irqs(ASSIGN, MSIX, 0, 2, &[new_eventfd().as_fd()]), Err(Errno::INVAL));
    rig.stop().assert_troubles(&["not an eventfd", "do not fit"]);
}
