use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, mpsc};
use std::thread;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::layout::SLOTS;
use crate::*;

const READ: Access = Access { hfi: 47, offset: 0x3ff_fff8, bytes: 8, is_read: true };
const WRITE: Access = Access { is_read: false, ..READ };

fn ends() -> (Ring, Producer, Consumer) {
    let ring = Ring::new().unwrap();
    let producer = Producer::new(&ring.memory, ring.doorbell.try_clone().unwrap()).unwrap();
    let consumer = Consumer::new(&ring).unwrap();
    (ring, producer, consumer)
}

fn has_rung(consumer: &Consumer, seconds: i64) -> bool {
    let mut doorbell = [PollFd::from_borrowed_fd(consumer.doorbell(), PollFlags::IN)];
    let has_rung = poll(&mut doorbell, Some(&Timespec { tv_sec: seconds, tv_nsec: 0 })).unwrap() == 1;
    consumer.silence();
    has_rung
}

#[test]
fn each_read_sees_all_earlier_writes_in_order_and_a_server_that_sleeps_misses_no_doorbell() {
    let (ring, mut producer, mut consumer) = ends();
    let fold = |sum: u64, word: u64| sum.wrapping_mul(31).wrapping_add(word);
    let bursts = || (0..2000).map(|round| if round % 500 == 0 { 3 * SLOTS } else { round % 9 });
    let server = thread::spawn(move || {
        let (mut sum, mut reads) = (0, 0);
        while reads < bursts().count() {
            consumer.want(Doorbell::Always);
            assert!(consumer.has_accesses() || has_rung(&consumer, 60));
            consumer.want(Doorbell::Never);
            consumer.drain(|access, data| match access {
                WRITE => sum = fold(sum, u64::from_le_bytes(data.try_into().unwrap())),
                READ => {
                    data.copy_from_slice(&sum.to_le_bytes());
                    reads += 1;
                }
                other => panic!("{other:?}"),
            });
        }
    });
    let (mut sum, mut sent) = (0, 0);
    for burst in bursts() {
        for word in (0..burst).map(Some).chain([None]) {
            // On a busy host the server may be late. A real round trip ends when it has caught up.
            let caught_up = |count| {
                while ring.carried().unwrap() < count && !server.is_finished() {
                    thread::yield_now();
                }
                true
            };
            sent += 1;
            match word {
                Some(word) => {
                    producer.access(WRITE, word.into(), || caught_up(sent - 1)).unwrap();
                    sum = fold(sum, word.into());
                }
                None => assert_eq!(producer.access(READ, 0, || caught_up(sent)), Ok(sum)),
            }
        }
    }
    server.join().unwrap();
}

#[test]
fn a_dozing_server_is_woken_for_a_read_and_not_for_a_write() {
    for (wanted, access, rings) in [
        (Doorbell::Never, READ, false),
        (Doorbell::ForReads, WRITE, false),
        (Doorbell::ForReads, READ, true),
        (Doorbell::Always, WRITE, true),
    ] {
        let (_ring, mut producer, consumer) = ends();
        consumer.want(wanted);
        let _ = producer.access(access, 0, || false);
        assert_eq!(has_rung(&consumer, 0), rings, "{wanted:?} {access:?}");
    }
}

#[test]
fn a_server_that_has_died_fails_a_read_and_a_write_to_a_full_ring() {
    let (_ring, mut producer, _consumer) = ends();
    assert_eq!(producer.access(READ, 0, || false), Err(ServerGone));
    assert!((1..SLOTS).all(|_| producer.access(WRITE, 0, || false).is_ok()));
    assert_eq!(producer.access(WRITE, 0, || false), Err(ServerGone));
}

#[test]
fn a_server_that_was_stopped_answers_during_the_round_trip() {
    let (_ring, mut producer, consumer) = ends();
    let consumer = Mutex::new(consumer);
    let round_trip = || {
        consumer.lock().unwrap().drain(|_, data| data.fill(7));
        true
    };
    assert_eq!(producer.access(Access { bytes: 2, ..READ }, 0, round_trip), Ok(0x707));
}

#[test]
fn any_bytes_in_the_memory_cause_bounded_work_and_the_memory_cannot_shrink() {
    let (ring, _producer, mut consumer) = ends();
    ring.memory.write_all_at(&vec![0xff; ring.memory.metadata().unwrap().len() as usize], 0).unwrap();
    let mut accesses = 0;
    consumer.drain(|_, data| accesses += u32::from(data.len() == 8));
    assert_eq!((accesses, consumer.has_accesses()), (SLOTS, false));
    assert!(ring.memory.set_len(0).is_err());
}

#[test]
fn the_host_is_settled_only_while_it_waits_on_an_empty_line() {
    let attendant = Attendant::default();
    let (mut guest, host) = UnixStream::pair().unwrap();
    let mut line = attendant.attend(host, None);
    assert!(!attendant.is_settled());
    let (go_on, told) = mpsc::channel();
    let host = thread::spawn(move || {
        while line.read(&mut [0]).unwrap() != 0 {
            told.recv().unwrap();
        }
    });
    for _ in 0..1000 {
        while !attendant.is_settled() {
            thread::yield_now();
        }
        guest.write_all(b"x").unwrap();
        assert!((0..10).all(|_| !attendant.is_settled()));
        go_on.send(()).unwrap();
    }
    drop(guest);
    host.join().unwrap();
    assert!(attendant.is_settled());
}

#[test]
fn an_answer_that_the_guest_has_no_room_for_does_not_hold_the_clock() {
    let attendant = Attendant::default();
    let (guest, host) = UnixStream::pair().unwrap();
    let mut line = attendant.attend(host, None);
    let host = thread::spawn(move || line.write_all(&vec![b'x'; 16 << 20]).unwrap());
    while !attendant.is_settled() {
        thread::yield_now();
    }
    assert_eq!(std::io::read_to_string(guest).unwrap().len(), 16 << 20);
    host.join().unwrap();
}
