//! Clients that do their worst, beside one that must not suffer.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use hfi1_csr::{Block, PIO_WINDOW, RegisterInfo};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rustix::fs::{MemfdFlags, memfd_create};

use crate::raw::*;
use crate::rig::*;

const RAM_BYTES: u64 = 1 << 20;

fn unsealed_ram() -> File {
    let file = File::from(memfd_create("ram", MemfdFlags::CLOEXEC).unwrap());
    file.set_len(RAM_BYTES).unwrap();
    file
}

/// Mostly to registers that exist, and with values that could be addresses, sizes or enables.
fn random_write(chance: &mut SmallRng) -> (u64, u64) {
    let mut rows = std::iter::repeat_with(|| RegisterInfo::all().choose(chance).unwrap());
    let row =
        [rows.next(), rows.find(|row| matches!(row.block, Block::Rxe | Block::Txe))].map(Option::unwrap);
    let row = row[chance.random_range(..2_usize)];
    let register =
        row.offset + chance.random_range(..row.count.div_ceil(row.adjacent).min(4) as u64) * row.stride;
    let offset =
        if chance.random_ratio(1, 8) { chance.random_range(..2 * PIO_WINDOW) & !7 } else { register };
    (offset, chance.random::<u64>() >> chance.random_range(0..64))
}

#[test]
fn the_server_answers_after_broken_connections_and_random_writes() {
    let (rig, mut chance) = (Rig::start(), SmallRng::seed_from_u64(1));
    let mut bystander = Raw::attach(&rig.sockets[1]);
    bystander.post(scratch(0), 7);
    let mut longest = Duration::ZERO;
    let mut timed_read = |client: &mut Raw, offset| {
        let (start, value) = (Instant::now(), client.read(offset));
        longest = longest.max(start.elapsed());
        value
    };

    let ram = unsealed_ram();
    (&ram).write_all(&Vec::from_iter((0..RAM_BYTES).map(|_| chance.random::<u8>()))).unwrap();
    for round in 0..400 {
        let mut client = Raw::attach(&rig.sockets[0]);
        client.map(0, RAM_BYTES, &[ram.as_fd()]).unwrap();
        // The last connection has as many writes as all the others together.
        for _ in 0..if round < 399 { 1 } else { 400 } {
            let writes = (0..256).map(|_| random_write(&mut chance));
            client.send(&writes.flat_map(|(offset, value)| posted_write(offset, value)).collect::<Vec<_>>());
            assert_eq!(timed_read(&mut client, 0), 0x0302_0711);
        }
        let garbage = Vec::from_iter((0..chance.random_range(1..100)).map(|_| chance.random::<u8>()));
        client.send(&[&posted_write(0, 0)[..chance.random_range(..40_usize)], &garbage].concat());
        drop(client);
        assert_eq!(timed_read(&mut bystander, scratch(0)), 7);
    }
    assert_eq!(Raw::attach(&rig.sockets[0]).read(scratch(0)), 0);
    assert_ne!(rig.stop().dma_faults, 0, "no write set anything in motion");

    let status = fs::read_to_string("/proc/self/status").unwrap();
    println!("longest read: {longest:?}; {}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap());
}

#[test]
fn a_file_that_shrinks_at_any_moment_harms_no_other_client() {
    let rig = Rig::start();
    let [mut vandal, mut bystander] = rig.sockets.each_ref().map(|socket| Raw::attach(socket));
    let (ram, own_ram, done) = (unsealed_ram(), unsealed_ram(), AtomicBool::new(false));
    bystander.map(0, RAM_BYTES, &[own_ram.as_fd()]).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                [0, RAM_BYTES].into_iter().for_each(|bytes| ram.set_len(bytes).unwrap());
            }
        });
        for _ in 0..2000 {
            // It is refused while the file is short.
            if vandal.map(0, RAM_BYTES, &[ram.as_fd()]).is_ok() {
                (0..8).for_each(|_| vandal.perform(dma_to(0)));
                vandal.ask(DMA_UNMAP, &body(&[24, 2], &[0, 0])).unwrap();
            }
        }
        done.store(true, Ordering::Relaxed);
    });
    bystander.perform(dma_to(64));
    eventually(|| word_at(&own_ram, 64) != 0);
    assert!(rig.stop().errors.iter().any(|error| error.contains("has shrunk")));
}
