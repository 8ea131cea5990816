//! The commands that boot or serve a guest, and the ways in which they end.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use hfi1_guest::{Job, Outcome, Run};
use rustix::process::{Pid, Signal, kill_process};

use crate::guest::{Counters, HFI1_SIM, take_turn};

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
fn serve_prints_arguments_that_boot_one_qemu_after_another_and_survive_a_reboot() {
    let (_turn, folder) = (take_turn(), tempfile::TempDir::with_prefix("it's a, é").unwrap());
    let mut command = Command::new(HFI1_SIM);
    command.current_dir(&folder).args(["serve", "--socket", "a.sock", "--socket", "b.sock", "--out", "."]);
    let mut server = command.stdout(Stdio::piped()).spawn().map(KilledOnDrop).unwrap();
    let printed = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let guest = hfi1_guest::Guest::prepare(&Default::default(), Default::default()).unwrap();
    let traffic = format!("set -e\n{}\npair ibv_rc_pingpong -n 100 -s 8192", include_str!("jobs/prelude.sh"));
    let mut run = Run::new(shlex::split(&printed).unwrap(), Job::Script(traffic.clone().into()));
    (run.hfis, run.timeout) = (2, Some(Duration::from_secs(300)));
    let assert_passes = |run: &Run, rounds_so_far: u64| {
        assert_eq!(guest.run(run, io::sink(), io::stderr()).unwrap(), Outcome::Exited(0));
        let received = Counters::read(folder.path()).each("rx_bytes");
        assert!(received.iter().all(|&bytes| bytes / (100 * 8192) == rounds_so_far), "{received:?}");
    };
    assert_passes(&run, 1);

    // A reboot keeps the connection and the memory maps, and here it comes with the driver still running.
    let marker = shlex::try_quote(folder.path().join("rebooted").to_str().unwrap()).unwrap().into_owned();
    let reboot_once = format!("\n[ -e {marker} ] || {{ touch {marker}; echo b > /proc/sysrq-trigger; }}");
    run.job = Job::Script((traffic + &reboot_once).into());
    run.shares.push(folder.path().to_owned());
    run.machine.extend(["-action", "reboot=reset"].map(String::from));
    assert_passes(&run, 3);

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

#[test]
fn a_job_that_outlasts_its_time_gives_124_the_twins_status_and_its_results() {
    let (_turn, results) = (take_turn(), tempfile::tempdir().unwrap());
    let mut command = Command::new(HFI1_SIM);
    command.args("run --hfis 1 --timeout 1 --module-param num_sdma=8 --out".split(' ')).arg(results.path());
    let run = command.args(["--", "sleep", "1000"]).output().unwrap();
    let messages = String::from_utf8(run.stderr).unwrap();
    assert_eq!(run.status.code(), Some(124), "{messages}");
    assert!(
        messages.contains("hfi1_0: LID 2, the port is Active") && messages.contains("Send context 143"),
        "{messages}"
    );
    assert!(
        std::fs::read_to_string(results.path().join("console.log")).unwrap().contains("SDMA num_sdma: 8")
    );
    Counters::read(results.path()).assert_each_moved(&["mad_packets", "interrupts"]);
}
