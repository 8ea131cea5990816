//! The commands that boot a guest, and the ways in which they end.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use crate::common::KilledOnDrop;
use crate::guest::{Counters, HFI1_SIM, qemu_of, take_turn};
use crate::kernel_log::assert_quiet_kernel;

#[test]
fn the_demo_moves_traffic_and_shows_the_devices_side() {
    let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
    let demo =
        Command::new(HFI1_SIM).args(["demo", "--out"]).arg(results.path()).stderr(Stdio::inherit()).output();
    let demo = demo.unwrap();
    let shown = String::from_utf8(demo.stdout).unwrap();
    assert!(demo.status.success(), "{shown}");
    for text in ["4: ACTIVE", "RC RDMA read", "logical Active", "ack_output_ibhdr", "hfi1_sdma_descriptor"] {
        assert!(shown.contains(text), "{text:?} is not in:\n{shown}");
    }
    Counters::read(results.path()).assert_each_moved(&["pio_packets", "sdma_packets", "rx_packets"]);
    assert_quiet_kernel(results.path(), &[]);
}

#[test]
fn a_twin_that_is_killed_leaves_no_guest() {
    let (_turn, folder) = (take_turn(), tempfile::tempdir().unwrap());
    let mut command = Command::new(HFI1_SIM);
    command.args(["run", "--timeout", "60", "--", "sleep", "1000"]).env("TMPDIR", folder.path());
    let mut run = command.stderr(Stdio::piped()).spawn().map(KilledOnDrop).unwrap();
    let mut progress = BufReader::new(run.0.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap() == "Booting the guest"));
    let qemu = qemu_of(&run.0);
    drop(run);
    // Nobody may be there to reap it, but a zombie has no command line.
    let is_gone = || fs::read(qemu.join("cmdline")).unwrap_or_default().is_empty();
    assert!((0..600).any(|_| is_gone() || {
        thread::sleep(Duration::from_millis(50));
        false
    }));
}
