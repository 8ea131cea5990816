//! `serve`, with a QEMU that it has not started, and with one that it has.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use hfi1_guest::{Job, LogFile, Outcome, Run, Script};
use rustix::process::{Pid, Signal, kill_process};

use crate::common::KilledOnDrop;
use crate::ended::Ended;
use crate::guest::{Counters, HFI1_SIM, PACKAGES, take_turn};
use crate::kernel_log::{Excuse, assert_quiet_kernel};

/// udev loads the drivers of a whole machine, in any order with hfi1.
const QEMUS_OWN_DEVICES: &[Excuse] =
    &[Excuse { text: "LPM support broken, forcing max_power", reason: "libata says so of QEMU's DVD drive" }];

#[test]
fn serve_prints_arguments_that_boot_a_qemu_after_one_was_killed_in_mid_transfer_and_survive_a_reboot() {
    let (_turn, folder) = (take_turn(), tempfile::TempDir::with_prefix("it's a, é").unwrap());
    let mut command = Command::new(HFI1_SIM);
    command.current_dir(&folder).args(["serve", "--socket", "a.sock", "--socket", "b.sock", "--out", "."]);
    let mut server = command.stdout(Stdio::piped()).spawn().map(KilledOnDrop).unwrap();
    let printed = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let kill_qemu = Arc::<AtomicBool>::default();
    let guest = hfi1_guest::Guest::prepare(&Default::default(), kill_qemu.clone()).unwrap();
    let job =
        |script: &str| Job::Script(Script::for_sh(format!("set -e\n{}\n{script}", hfi1_smoke::PRELUDE)));
    let mut run = Run::new(shlex::split(&printed).unwrap(), job("pair ib_write_bw -F -D 200 -s 65536"));
    (run.hfis, run.timeout) = (2, Some(Duration::from_secs(300)));
    let received = || Counters::read(folder.path()).each("rx_bytes");
    thread::scope(|scope| {
        let first = scope.spawn(|| guest.run(&run, io::sink(), io::stderr()).outcome);
        while !first.is_finished() && received()[0] < 10_000_000 {
            thread::sleep(Duration::from_millis(100));
        }
        kill_qemu.store(true, Ordering::Relaxed);
        assert!(matches!(first.join().unwrap(), Err(hfi1_guest::Error::Interrupted)));
    });
    kill_qemu.store(false, Ordering::Relaxed);

    // A reboot keeps the connection and the memory maps, and here it comes with the driver still running.
    let marker = shlex::try_quote(folder.path().join("rebooted").to_str().unwrap()).unwrap().into_owned();
    run.job = job(&format!(
        "pair ibv_rc_pingpong -n 100 -s 8192; [ -e {marker} ] || {{ touch {marker}; echo b > /proc/sysrq-trigger; }}"
    ));
    run.shares.push(folder.path().to_owned());
    run.machine.extend(["-action", "reboot=reset"].map(String::from));
    let path = folder.path().join("console.log");
    run.console_logs.insert(0, LogFile::new(path.clone(), File::create(path).unwrap()));
    let acknowledgements = received()[1];
    assert_eq!(guest.run(&run, io::sink(), io::stderr()).outcome.unwrap(), Outcome::Exited(0));
    assert_eq!((received()[1] - acknowledgements) / (100 * 8192), 2);

    kill_process(Pid::from_child(&server.0), Signal::TERM).unwrap();
    assert!(server.0.wait().unwrap().success());
    assert!(!folder.path().join("a.sock").exists());
    assert_quiet_kernel(folder.path(), &[]);
}

#[test]
fn serve_starts_qemu_on_a_guest_with_systemd_and_udev_that_reboots() {
    let (_turn, folder) = (take_turn(), tempfile::tempdir().unwrap());
    let mut serve = Command::new("timeout");
    serve
        .args(["600", HFI1_SIM, "serve", "--hfis", "2", "--out", ".", "--"])
        .args(guest_with_systemd(folder.path()));
    serve.args("-m 4G -smp 2,sockets=2 -numa node,cpus=0 -numa node,cpus=1".split(' '));
    fs::write(folder.path().join("mark"), [0; 512]).unwrap();
    for name in ["scripts", "mark"] {
        serve.args(["-drive", &format!("if=none,id={name},format=raw,file={name}")]);
        serve.args(["-device", &format!("virtio-blk-pci,drive={name},serial={name}")]);
    }
    let console =
        Ended::of(serve.current_dir(&folder)).assert(0, &["reboot: Restarting", "reboot: Power down"]).output;
    assert_eq!(console.matches("passed under systemd, with nodes 0-1 and 3 GiB").count(), 2, "{console}");
    assert!(Counters::read(folder.path()).each("rx_bytes").iter().all(|bytes| bytes / (100 * 8192) == 2));
    fs::write(folder.path().join("console.log"), console).unwrap();
    assert_quiet_kernel(folder.path(), &[QEMUS_OWN_DEVICES]);
}

/// Makes the disk `scripts` in `folder`, on which systemd starts. Returns QEMU's arguments for the kernel and the root, as
/// `run` has used them.
fn guest_with_systemd(folder: &std::path::Path) -> Vec<String> {
    let files = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guest/systemd");
    let script = format!(
        "cp -r \"$0\" /tmp/job; cp {} /tmp/job; mkfs.erofs scripts /tmp/job",
        hfi1_smoke::PRELUDE_PATH
    );
    let mut run = Command::new(HFI1_SIM);
    run.args("run -v --cold --hfis 0 --timeout 60 --share . --share".split(' '))
        .arg(files)
        .args(PACKAGES.split_whitespace());
    let log =
        Ended::of(run.args(["--", "sh", "-ec", &script, files]).current_dir(folder)).assert(0, &[]).messages;
    let line = log.lines().find(|line| line.contains(" -initrd ")).unwrap();
    let words = shlex::split(&line[line.find(" -kernel ").unwrap()..]).unwrap();
    let is_wanted = |pair: &&[String]| {
        ["-kernel", "-initrd", "-append"].contains(&pair[0].as_str())
            || ["=root,", "=modules,"].iter().any(|disk| pair[1].contains(disk))
    };
    words.chunks_exact(2).filter(is_wanted).flatten().cloned().collect()
}
