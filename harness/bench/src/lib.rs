//! How fast the twin is without a guest. Each figure has its baseline, measured in turns with it.
#![forbid(unsafe_code)]

mod bulk;
mod error;
mod figures;
mod peer;
mod served;
mod small;
mod socket;

use std::os::unix::fs::PermissionsExt;
use std::{fs, io};

use crate::bulk::Bulk;
pub use crate::error::Error;
pub use crate::figures::Figures;
use crate::small::{Shape, Traffic};
use crate::socket::Client;

const PACKETS: u64 = 200_000;

type Trial<'a> = &'a mut dyn FnMut() -> Result<f64, Error>;

/// The median of each trial, over rounds in which they take turns.
fn medians<const N: usize>(rounds: usize, mut trials: [Trial; N]) -> Result<[f64; N], Error> {
    let mut results = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (trial, results) in trials.iter_mut().zip(&mut results) {
            results.push(trial()?);
        }
    }
    Ok(results.map(|mut results| *results.select_nth_unstable_by(rounds / 2, f64::total_cmp).1))
}

/// This process's own memory.
fn resident_kib() -> Result<f64, Error> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok());
    Ok(kib.ok_or(io::Error::from(io::ErrorKind::InvalidData))?)
}

/// Takes every figure so many times, and at least once.
pub fn measure(rounds: usize) -> Result<Figures, Error> {
    let rounds = rounds.max(1);
    let mut figures = Figures::default();
    measure_packets(rounds, &mut figures)?;

    let bulk = std::cell::RefCell::new(Bulk::new()?);
    [figures.bulk_gb_per_s, figures.memcpy_gb_per_s] =
        medians(rounds, [&mut || bulk.borrow_mut().by_sdma(), &mut || bulk.borrow_mut().by_memcpy()])?;
    drop(bulk);

    let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    let (twin, mut ring) = Client::of_twin(&folder.path().join("twin"))?;
    let peer = Client::of_peer(&folder.path().join("peer"))?;
    [figures.posted_writes_per_s, figures.peer_posted_writes_per_s] =
        medians(rounds, [&mut || twin.post(), &mut || peer.post()])?;
    [figures.read_us, figures.peer_read_us, figures.ring_read_us] =
        medians(rounds, [&mut || twin.read(), &mut || peer.read(), &mut || twin.read_through(&mut ring)])?;
    Ok(figures)
}

fn measure_packets(rounds: usize, figures: &mut Figures) -> Result<(), Error> {
    // Memory comes first, while nothing has been freed that could be used again.
    let before = resident_kib()?;
    let mut many = Traffic::new(Shape { hfis: 48, senders: 48, ..Shape::PLAIN })?;
    many.run(PACKETS)?;
    figures.mib_per_hfi = (resident_kib()? - before) / 48.0 / 1024.0;
    let mut busy = Traffic::new(Shape { contexts: 160, engines: 16, ..Shape::PLAIN })?;
    busy.run(PACKETS)?;
    let before = resident_kib()?;
    busy.run(10 * PACKETS)?;
    figures.growth_kib = resident_kib()? - before;

    let mut plain = Traffic::new(Shape::PLAIN)?;
    let mut long = Traffic::new(Shape::PLAIN)?;
    let mut few = Traffic::new(Shape { hfis: 4, senders: 4, ..Shape::PLAIN })?;
    [
        figures.packet_ns,
        figures.served_packet_ns,
        figures.all_busy_packet_ns,
        figures.ten_times_packet_ns,
        figures.hfis_4_packet_ns,
        figures.hfis_48_packet_ns,
    ] = medians(
        rounds,
        [
            &mut || plain.run(PACKETS),
            &mut || served::packet_ns(PACKETS / 4),
            &mut || busy.run(PACKETS),
            &mut || long.run(10 * PACKETS),
            &mut || few.run(PACKETS),
            &mut || many.run(PACKETS),
        ],
    )?;
    figures.small_packets_per_s = 1e9 / figures.packet_ns;
    Ok(())
}
