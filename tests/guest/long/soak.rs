//! A long mixed load.

use std::fs;
use std::time::{Duration, Instant};

use crate::guest::{Guest, PACKAGES};
use crate::kernel_log::NFS_SERVER;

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
    guest.power_off();
    guest.assert_no_complaints();
    guest.assert_quiet_kernel(&[NFS_SERVER]);
}
