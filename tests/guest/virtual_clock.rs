//! Guests on the model's clock. That is exact, so its figures are asserted.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::building::{FIX, take_workbench};
use crate::ended::{Ended, read};
use crate::guest::{Counters, Guest, HFI1_SIM, PACKAGES, beside_others, take_turn};
use crate::kernel_log::assert_quiet_kernel;
use crate::lcov::has_run;

const BESIDE_CARD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/harness/bench/scripts/beside-card.sh");
const DELAY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/examples/0002-delay.patch");
const LATENCY: &str = "write_lat,8B,us";
const LATENCY_ALONE: [&str; 4] = ["--env", "FIGURES=write_lat", "--env", "SIZES=8"];

/// Runs a job in `folder`, with its results in `folder/out`.
fn run(folder: &Path, options: &str, more: &[&str]) -> Ended {
    let mut command = beside_others();
    command.args("run --clock virtual --timeout 600 --out out".split(' ')).args(options.split_whitespace());
    let ended = Ended::of(command.args(more).current_dir(folder)).assert(0, &[]);
    Counters::read(&folder.join("out")).assert_each_moved(&["pio_packets", "rx_packets"]);
    assert_quiet_kernel(&folder.join("out"), &[]);
    ended
}

fn figures(folder: &Path, more: &[&str]) -> BTreeMap<String, f64> {
    let options = format!("{PACKAGES} --nodes 2 --cpus 1 --trace *_ibhdr,interrupt");
    let ended = run(folder, &options, &[&["--script", BESIDE_CARD], more].concat());
    println!("{}", ended.output);
    let lines = ended.output.lines().map(|line| line.split_once(' ').unwrap());
    lines.map(|(name, figure)| (name.to_owned(), figure.parse().unwrap())).collect()
}

#[track_caller]
fn assert_near(figure: f64, expected: f64, tolerance: f64) {
    assert!((figure - expected).abs() <= tolerance, "{figure} is not {expected} ± {tolerance}");
}

/// Does `work` while other threads keep every core busy.
fn beside_load<T>(work: impl FnOnce() -> T) -> T {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = Stop(&is_done);
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    std::hint::spin_loop();
                }
            });
        }
        work()
    })
}

#[test]
fn a_pair_of_guests_reports_a_cards_figures_and_shows_a_slower_switch_and_a_slower_driver() {
    let (_workbench, folder) = (take_workbench(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    let stock = figures(folder, &["--env", "SIZES=8 4096"]);
    for (name, card) in [(LATENCY, 5.96), ("write_bw,8B,Mpps", 0.446), ("mpi_lat,8B,us", 1.31)] {
        assert_near(stock[name], card, card / 4.0);
    }
    assert!((9.0..12.5).contains(&stock["mpi_bw,1MiB,GB/s"]), "{stock:?}");
    // 4 KiB go by SDMA, which must fetch a descriptor and the payload.
    assert_near(stock["write_lat,4096B,us"] - stock[LATENCY], 2.0, 1.0);

    fs::write(folder.join("slow.toml"), "[link]\nswitch_hop_ns = 3105\n").unwrap();
    let with_slow_switch = || {
        let figures = figures(folder, &[&LATENCY_ALONE[..], &["--timing", "slow.toml"]].concat());
        (figures[LATENCY], read(&folder.join("out/device.trace")))
    };
    let (latency, trace) = with_slow_switch();
    assert_near(latency - stock[LATENCY], 3.0, 0.1);
    assert!(with_slow_switch() == (latency, trace), "two guests have not repeated their run");

    // The other tests have built the fix, which changes a header. With it, only one file is compiled again.
    let patches = ["--patch", FIX, "--patch", DELAY, "--coverage"];
    assert_near(
        figures(folder, &[&LATENCY_ALONE[..], &patches].concat())[LATENCY] - stock[LATENCY],
        0.5,
        0.15,
    );
    assert!(has_run(&folder.join("out"), "drivers/infiniband/hw/hfi1/verbs.c", "hfi1_verbs_send"));
}

/// Both CPUs race, under a fault that the job injects itself.
const RACE: &str = "
    . /usr/share/hfi1-sim/prelude.sh
    hfi1-sim fault delay,rate=10%,by=3us
    pair ibv_rc_pingpong -n 100 -s 2000
    od -N 16 -x /dev/urandom
    sleep 20
    date";

#[test]
fn a_seed_repeats_a_run_byte_for_byte_on_a_busy_host_and_another_gives_another() {
    let (_turn, folder) = (take_turn(), tempfile::tempdir().unwrap());
    let folder = folder.path();
    let race = |seed| {
        let ended =
            run(folder, &format!("--seed {seed} --trace * --record run.rec"), &["--", "sh", "-ec", RACE]);
        assert!(Counters::read(&folder.join("out")).fired("delay") > 0);
        let ended = ended.assert(0, &["Thu Jan  1 00:00:2"]);
        [ended.output, read(&folder.join("out/device.trace")), read(&folder.join("out/console.log"))]
    };
    let first = race(1);
    let again = beside_load(|| race(1));
    for (first, again) in first.iter().zip(&again) {
        assert_eq!(first.lines().zip(again.lines()).find(|(first, again)| first != again), None);
    }
    assert!(first == again);
    let mut replay = Command::new(HFI1_SIM);
    Ended::of(replay.args(["replay", "run.rec", "--out", "again"]).current_dir(folder)).assert(0, &[]);
    assert!(read(&folder.join("again/device.trace")) == first[1], "the replay differs");

    let other = race(2);
    assert!(first[0] != other[0] && first[1] != other[1]);
}

#[test]
fn queues_fill_and_the_clock_races_neither_a_shell_nor_a_share() {
    let share = tempfile::tempdir().unwrap();
    fs::write(share.path().join("large"), vec![7; 20 << 20]).unwrap();
    let mut guest = Guest::boot(&format!("--clock virtual --share {}", share.path().display()));
    let uptime = |guest: &mut Guest| -> f64 {
        guest.sh("cut -d ' ' -f 1 /proc/uptime").output.trim().parse().unwrap()
    };

    let (start, before) = (Instant::now(), uptime(&mut guest));
    thread::sleep(Duration::from_secs(1));
    let idle = uptime(&mut guest) - before;
    assert!(0.0 < idle && idle < start.elapsed().as_secs_f64() + 0.1, "{idle} s have passed");

    let work =
        format!("cd {}; cat large > copy; for _ in $(seq 100); do : >> copy; done", share.path().display());
    let times = guest.sh(&format!("cat /proc/uptime; {work}; cat /proc/uptime")).output;
    let times: Vec<f64> = times.split_whitespace().step_by(2).map(|time| time.parse().unwrap()).collect();
    assert!(times[1] - times[0] < 0.5, "{times:?}");
    let copy = fs::metadata(share.path().join("copy")).unwrap();
    assert_eq!(copy.len(), 20 << 20);
    let date: u64 = guest.sh("date +%s").output.trim().parse().unwrap();
    assert!(date > 1_767_225_600 + 86_400, "a guest with a share must have today's date");

    let step = guest.sh(include_str!("jobs/queues.sh"));
    step.assert_printed(&["in its full header queue", "waits for link credits"]);
    assert!(step.counters.total("sdma_packets") > 3000 && step.counters.fired("slow-engine") > 0);
    guest.power_off();
    assert!(!guest.file("console.log").contains("timeout waiting"));
}
