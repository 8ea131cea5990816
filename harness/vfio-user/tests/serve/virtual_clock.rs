//! Scripted guests on the virtual clock.

use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::thread;

use hfi1_model::Timing;
use hfi1_ring::{Access, Grant, Interrupt, Message, Picos, Producer, Ring};

use crate::raw::{ASSIGN, MSIX, Raw};
use crate::rig::{Rig, interrupt_on, new_eventfd, scratch, signals};

const MICRO: Picos = 1_000_000;

/// A server with a guest for each of its two HFIs.
fn start() -> (Rig, [(Ring, Producer); 2]) {
    let (rig, rings) = Rig::start_after(|server| {
        server.use_virtual_clock(&Timing::default());
        [0..1, 1..2].map(|hfis| server.open_ring(hfis).unwrap())
    });
    let with_producer = |ring: Ring| {
        let producer = Producer::new(&ring.memory, ring.doorbell.try_clone().unwrap()).unwrap();
        (ring, producer)
    };
    (rig, rings.map(with_producer))
}

/// The first grant that is not a pause.
fn yield_until(guest: &mut Producer, time: Picos) -> Grant {
    std::iter::repeat_with(|| guest.ask(Message::Yield, time).1).find(|grant| !grant.serves_host).unwrap()
}

fn register(hfi: u8, offset: u64, is_read: bool) -> Message {
    Message::Access(Access { hfi, offset: offset as u32, bytes: 8, is_read })
}

#[test]
fn guests_get_their_answers_in_the_order_of_their_times_whichever_is_quicker_on_the_wall() {
    let (rig, guests) = start();
    let answers = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for (hfi, (ring, mut guest)) in (0..).zip(guests) {
            let answers = &answers;
            scope.spawn(move || {
                yield_until(&mut guest, 0);
                for time in (1..100).map(|step| step * (3 + 4 * Picos::from(hfi)) * MICRO / 10) {
                    guest.post(register(hfi, scratch(0), false), time, time - 1);
                    let (value, grant) = guest.ask(register(hfi, scratch(0), true), time);
                    assert_eq!((value, grant.start), (time, time));
                    answers.lock().unwrap().push(time);
                }
                ring.attendant.leave();
            });
        }
    });
    assert!(answers.into_inner().unwrap().is_sorted());
    rig.stop().assert_troubles(&[]);
}

#[test]
fn an_interrupt_wakes_an_idle_guest_after_its_latency_and_not_by_its_eventfd() {
    let (rig, [(ring, mut guest), (absent, _)]) = start();
    absent.attendant.leave();
    let (mut socket, eventfd) = (Raw::attach(&rig.sockets[0]), new_eventfd());
    socket.set_irqs(ASSIGN, MSIX, 5, 1, &[eventfd.as_fd()]).unwrap();
    yield_until(&mut guest, 0);
    for (offset, value) in interrupt_on(5) {
        guest.post(register(0, offset, false), value, MICRO);
    }
    let grant = yield_until(&mut guest, Picos::MAX);
    assert_eq!(grant.interrupts, [Interrupt { hfi: 0, vector: 5 }]);
    assert_eq!((grant.start, signals(&eventfd)), (MICRO + Timing::default().interrupt_latency.as_picos(), 0));
    drop(socket);
    ring.attendant.leave();
    rig.stop().assert_troubles(&[]);
}

#[test]
fn the_clock_stands_still_while_the_host_is_busy() {
    let (rig, [(ring, mut guest), (absent, _)]) = start();
    absent.attendant.leave();
    let (guests_end, hosts_end) = UnixStream::pair().unwrap();
    let mut line = ring.attendant.attend(hosts_end, None);
    for _ in 0..20 {
        assert_eq!(guest.ask(Message::Yield, MICRO).1, Grant { serves_host: true, ..Grant::default() });
    }
    let host = thread::spawn(move || line.read(&mut [0]).unwrap());
    assert_eq!(yield_until(&mut guest, 1_000_000 * MICRO).start, 1_000_000 * MICRO);
    drop(guests_end);
    host.join().unwrap();
    ring.attendant.leave();
    rig.stop().assert_troubles(&[]);
}
