//! Guest tests that take too long for every change: other commands, machines and kernels, module parameters, faults, and a
//! long mixed load.

mod commands;
#[path = "../common/mod.rs"]
mod common;
#[path = "../guest/guest.rs"]
#[expect(dead_code, reason = "the other guest tests use the rest")]
mod guest;
mod machines;
mod own_kernel;
mod parameters;
mod sweep;

use std::fs;
use std::time::{Duration, Instant};

use crate::guest::{Guest, PACKAGES};

#[test]
fn four_guests_exchange_all_to_all() {
    let mut guest = Guest::boot(&format!("{PACKAGES} --nodes 4"));
    guest.put("/tmp/all_to_all.py", include_str!("../guest/jobs/all_to_all.py"));
    guest.sh("for node in n1 n2 n3; do on $node 'cat > /tmp/all_to_all.py' < /tmp/all_to_all.py; done");
    let step = guest.sh("mpi --mca plm_ssh_agent on --host n0,n1,n2,n3 python3 /tmp/all_to_all.py");
    step.assert_printed(&["4 ranks agree"]).counters.assert_each_moved(&["pio_packets", "rx_expected"]);
    assert_eq!(step.counters.each("rx_packets").len(), 4);
    guest.power_off();
    guest.assert_no_complaints();
}

/// Verbs, PSM2 and NFS side by side, each comparing what it moves.
const MIXED_LOAD: &str = "
    hfi1-sim verbs-check --seed $round > /dev/null & verbs=$!
    (psm2 -I 50 -S $((round * 997 % 16384 + 1)); psm2 -I 2 -S $((round * 99991 % 2000000 + 65536))) & psm2=$!
    far nfs_round_trip 3 10.0.0.1:/export
    wait $verbs
    wait $psm2";

#[test]
fn ten_minutes_of_mixed_load_leave_no_wrong_byte_and_no_warning() {
    let mut guest = Guest::boot(PACKAGES);
    guest.sh("ipoib_up; nfs_serve");
    let start = Instant::now();
    for round in (1..).take_while(|_| start.elapsed() < Duration::from_secs(600)) {
        let counters = guest.sh(&format!("round={round}{MIXED_LOAD}")).counters;
        counters.assert_each_moved(&["pio_packets", "sdma_packets", "rx_expected", "rx_rsm_steered"]);
        let status = fs::read_to_string(format!("/proc/{}/status", guest.run.id())).unwrap();
        println!(
            "the twin's own memory: {}",
            status.lines().find(|line| line.starts_with("RssAnon")).unwrap()
        );
    }
    println!("{} bytes received", guest.counters().total("rx_bytes"));
    guest.assert_quiet_kernel(&["NFSD: "]);
    guest.assert_no_complaints();
    guest.power_off();
}
