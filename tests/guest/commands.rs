//! The commands that boot or serve a guest, and the ways in which they end.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use hfi1_guest::{Job, Outcome, Run};
use rustix::process::{Pid, Signal, kill_process};

use crate::guest::{Counters, Guest, HFI1_SIM, take_turn};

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
}

#[test]
fn serve_prints_arguments_that_boot_one_qemu_after_another() {
    let (_turn, folder) = (take_turn(), tempfile::TempDir::with_prefix("it's a, é").unwrap());
    let mut command = Command::new(HFI1_SIM);
    command.current_dir(&folder).args(["serve", "--socket", "a.sock", "--socket", "b.sock", "--out", "."]);
    let mut server = command.stdout(Stdio::piped()).spawn().map(KilledOnDrop).unwrap();
    let printed = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let guest = hfi1_guest::Guest::prepare(&Default::default(), Default::default()).unwrap();
    let job = format!("set -e\n{}\npair ibv_rc_pingpong -n 100 -s 8192", include_str!("jobs/prelude.sh"));
    let mut run = Run::new(shlex::split(&printed).unwrap(), Job::Script(job.into()));
    (run.hfis, run.timeout) = (2, Some(Duration::from_secs(120)));
    for boots in 1..=2 {
        assert_eq!(guest.run(&run, io::sink(), io::stderr()).unwrap(), Outcome::Exited(0));
        let received = Counters::read(folder.path()).each("rx_bytes");
        assert!(received.iter().all(|&bytes| bytes > boots * 100 * 8192), "{received:?}");
    }

    kill_process(Pid::from_child(&server.0), Signal::TERM).unwrap();
    assert!(server.0.wait().unwrap().success());
    assert!(!folder.path().join("a.sock").exists());
}

struct KilledOnDrop(std::process::Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// One HFI is enough to see how a run ends, and boots sooner.
fn guest_with_one_hfi(options: &str) -> Guest {
    let guest = Guest::boot(&format!("--hfis 1 {options}"));
    guest.counters().assert_each_moved(&["mad_packets", "interrupts"]);
    guest
}

#[test]
fn a_job_that_outlasts_its_time_gives_124_and_leaves_its_results() {
    let mut guest = guest_with_one_hfi("--timeout 5 --module-param num_sdma=8");
    guest.send("sleep 1000");
    assert_eq!(guest.exit_code(), 124);
    assert!(guest.file("console.log").contains("SDMA num_sdma: 8"));
}

#[test]
fn a_kernel_warning_gives_123_whatever_the_job_returns() {
    let mut guest = guest_with_one_hfi("");
    // Mapping RAM as if it were a device makes the kernel warn.
    guest.send("modprobe phram phram=x,0x1000000,1Mi; exit 7");
    assert_eq!(guest.exit_code(), 123);
}

#[test]
fn ctrl_c_leaves_no_qemu() {
    let mut guest = guest_with_one_hfi("");
    let threads = fs::read_dir(format!("/proc/{}/task", guest.run.id())).unwrap();
    let children: String =
        threads.flat_map(|thread| fs::read_to_string(thread.unwrap().path().join("children"))).collect();
    let qemu = format!("/proc/{}", children.trim());
    assert!(fs::read_to_string(format!("{qemu}/cmdline")).unwrap().contains("vfio-user-pci"));

    kill_process(Pid::from_child(&guest.run), Signal::INT).unwrap();
    assert_eq!(guest.exit_code(), 130);
    assert!(!fs::exists(qemu).unwrap());
}
