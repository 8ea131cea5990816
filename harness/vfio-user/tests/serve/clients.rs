//! Clients that come, go, and crowd each other.

use std::io::Write;
use std::os::fd::AsFd;
use std::thread;

use hfi1_vfio_user::Notice::{Connected, Disconnected, Leaving, Quiet};

use crate::raw::*;
use crate::rig::*;

#[test]
fn the_next_client_inherits_nothing() {
    let rig = Rig::start();
    let (mut first, ram, eventfd) = (Raw::attach(&rig.sockets[0]), guest_ram(), new_eventfd());
    first.map(0, 4096, &[ram.as_fd()]).unwrap();
    first.set_irqs(ASSIGN, MSIX, 0, 1, &[eventfd.as_fd()]).unwrap();
    // It leaves with a backlog and in mid-message, and its successor is there at once.
    first.send(&posted_write(scratch(0), 9).repeat(4000));
    first.send(&posted_write(scratch(0), 9)[..20]);
    drop(first);

    let mut second = Raw::attach(&rig.sockets[0]);
    assert_eq!(second.read(scratch(0)), 0);
    second.perform(interrupt_on(0).into_iter().chain(dma_to(0)));
    let outcome = rig.stop();
    assert_eq!((signals(&eventfd), word_at(&ram, 0), outcome.dma_faults), (0, 0, 1));
    assert_eq!(
        outcome.notices,
        [Connected(hfi(0)), Leaving(hfi(0)), Disconnected(hfi(0)), Connected(hfi(0))]
    );
}

#[test]
fn a_second_client_is_turned_away_and_the_first_goes_on() {
    let rig = Rig::start();
    let mut first = Raw::attach(&rig.sockets[0]);
    first.post(scratch(0), 3);
    for _ in 0..3 {
        assert!(Raw::connect(&rig.sockets[0]).is_closed());
    }
    assert_eq!(first.read(scratch(0)), 3);
    rig.stop().assert_troubles(&["second client"]);
}

#[test]
fn a_client_that_does_not_read_is_held_back_and_loses_nothing() {
    let rig = Rig::start();
    let [mut deaf, mut other] = rig.sockets.each_ref().map(|socket| Raw::attach(socket));
    let request = access(CONFIG, 0, 4096, &[]);
    let read = message(READ, 0, &request);
    let mut sent = 0;
    deaf.0.set_nonblocking(true).unwrap();
    // Round trips on the other socket give the server every chance to take more.
    while deaf.0.write(&read).is_ok() {
        other.post(scratch(0), sent);
        assert_eq!(other.read(scratch(0)), sent);
        sent += 1;
        assert!(sent < 100_000, "the server keeps taking requests whose replies are not read");
    }
    deaf.0.set_nonblocking(false).unwrap();
    for _ in 0..sent {
        assert!(deaf.reply(READ).unwrap().starts_with(&request));
    }
    assert_eq!(deaf.read(scratch(0)), 0);
    rig.stop().assert_troubles(&[]);
}

#[test]
fn a_flood_starves_neither_the_other_hfi_nor_events_nor_the_waker() {
    let rig = Rig::start();
    let [mut flooder, mut other] = rig.sockets.each_ref().map(|socket| Raw::attach(socket));
    let burst = posted_write(scratch(0), 1).repeat(4000);
    flooder.send(&burst);
    let flood = thread::spawn(move || while flooder.0.write_all(&burst).is_ok() {});

    let ram = guest_ram();
    other.map(0, 4096, &[ram.as_fd()]).unwrap();
    dma_to(0).into_iter().for_each(|(offset, value)| other.post(offset, value));
    eventually(|| word_at(&ram, 0) != 0);
    assert!(!flood.is_finished());
    rig.stop().assert_troubles(&[]);
    flood.join().unwrap();
}

#[test]
fn quiet_follows_the_last_activity() {
    let rig = Rig::start();
    let next = || rig.notices.recv_timeout(WATCHDOG).unwrap();
    let client = Raw::connect(&rig.sockets[0]);
    while next() != Connected(hfi(0)) {}
    assert_eq!(next(), Quiet);
    // So soon after the first, the second has to be put off, and must not be forgotten.
    drop(client);
    while next() != Disconnected(hfi(0)) {}
    assert_eq!(next(), Quiet);
    rig.stop().assert_troubles(&[]);
}
