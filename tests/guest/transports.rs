//! The ring against the socket, and a QEMU that cannot use the ring.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::ended::{Ended, read};
use crate::guest::{Counters, Guest, HFI1_SIM, qemu_of, take_turn};

/// Makes the same packets each time. It ends with a write to a register that is read-only, and a narrow read.
const JOB: &str = "
    hfi1-sim verbs-check --transport ud
    hfi1-sim status | grep -o 'the port is [A-Za-z]*'
    cd $(realpath /sys/class/infiniband/hfi1_0/device)
    echo ${PWD##*/} > driver/unbind
    echo 1 > enable
    bar=$(head -n 1 resource | cut -d ' ' -f 1)
    busybox devmem $bar 64 5
    busybox devmem $((bar + 1)) 8";
const EXACT_COUNTERS: [&str; 6] =
    ["pio_packets", "sdma_packets", "tx_bytes", "rx_packets", "rx_bytes", "driver_mistakes"];

/// How many accesses the ring has carried, by the log of `-v`.
fn carried(messages: &str) -> Option<u32> {
    messages.split_once("the ring of n0 has carried ")?.1.split(' ').next()?.parse().ok()
}

#[test]
fn both_transports_give_the_same_results_and_neither_end_of_the_ring_hangs_the_other() {
    let seen = ["socket", "ring"].map(|transport| {
        let mut guest = Guest::boot(&format!(
            "-v --transport {transport} --record run.rec --trace fault,input_ibhdr \
             --fault delay,opcode=UD_SEND_ONLY_WITH_IMMEDIATE,count=3"
        ));
        let step = guest.sh(JOB);
        step.assert_printed(&["the port is Active", "0x07"]).counters.assert_each_moved(&["rx_packets"]);
        let immediates =
            guest.events("input_ibhdr").iter().filter(|text| text.contains("WITH_IMMEDIATE")).count();
        let counters = EXACT_COUNTERS.map(|name| step.counters.each(name));
        let mistakes = guest.events("driver_mistake");
        assert_eq!(mistakes.len(), 1, "{mistakes:?}");
        let seen = (step.output, counters, step.counters.fired("delay"), immediates, mistakes);
        if transport == "ring" {
            either_side_may_be_stopped_during_a_probe(&mut guest);
        }
        guest.power_off();
        assert_eq!(
            carried(&guest.messages()).is_some_and(|accesses| accesses > 400_000),
            transport == "ring"
        );

        let mut replay = Command::new(HFI1_SIM);
        Ended::of(replay.args(["replay", "run.rec", "--out", "again"]).current_dir(guest.folder()))
            .assert(0, &[]);
        assert!(guest.file("again/device.trace") == guest.file("device.trace"), "the replay differs");
        seen
    });
    assert_eq!(seen[0], seen[1]);
}

fn either_side_may_be_stopped_during_a_probe(guest: &mut Guest) {
    let qemu = qemu_of(&guest.run).file_name().unwrap().to_str().unwrap().parse().unwrap();
    let twin = Pid::from_child(&guest.run);
    guest.send("probe 1");
    for _ in 0..4 {
        for process in [twin, Pid::from_raw(qemu).unwrap()] {
            thread::sleep(Duration::from_millis(150));
            kill_process(process, Signal::STOP).unwrap();
            if process != twin {
                let mut status = Command::new(HFI1_SIM);
                Ended::of(status.args(["status", "--twin", &guest.run.id().to_string()]))
                    .assert(0, &["hfi1_1"]);
            }
            // This is longer than the plugin sleeps before it turns to the socket.
            thread::sleep(Duration::from_millis(150));
            kill_process(process, Signal::CONT).unwrap();
        }
    }
    guest.sh("await_ports");
    guest.assert_traffic_flows();
}

/// Writes `folder/qemu`, which starts the usual QEMU without its plugin and notes each check in `folder/checks`.
fn write_qemu_that_ignores_plugins(folder: &Path, log: &str) {
    let line = log.lines().find(|line| line.contains(" -initrd ")).unwrap();
    let start = &line[line.find("LC_ALL=").unwrap()..line.find(" -nodefaults").unwrap()];
    let script = format!(
        r#"#!/bin/sh
        case "$*" in *-qtest*) echo check >> checks ;; esac
        for word; do
            shift
            [ "$word" = -plugin ] || [ "$previous" = -plugin ] || set -- "$@" "$word"
            previous=$word
        done
        exec env {start} "$@""#
    );
    fs::write(folder.join("qemu"), script).unwrap();
    fs::set_permissions(folder.join("qemu"), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_qemu_that_fails_the_check_is_checked_once_and_gets_the_socket() {
    let (_turn, folder) = (take_turn(), tempfile::tempdir().unwrap());
    let run = |options: &str| {
        let mut command = Command::new(HFI1_SIM);
        command.args(["run", "-v", "--timeout", "60", "--out", "results"]).args(options.split(' '));
        Ended::of(command.args(["--", "true"]).current_dir(&folder))
    };
    write_qemu_that_ignores_plugins(folder.path(), &run("--hfis 0").assert(0, &[]).messages);

    let reason = "this QEMU cannot use the ring: it passed 0 of 42 accesses to the plugin";
    run("--qemu ./qemu --transport ring").assert(125, &[reason, "leave out --transport ring"]);
    run("--qemu ./qemu --clock virtual").assert(125, &[reason, "leave out --clock virtual"]);
    let ended =
        run("--qemu ./qemu --hfis 1 --cold").assert(0, &["register accesses take the socket", reason]);
    assert_eq!(carried(&ended.messages), None);
    Counters::read(&folder.path().join("results")).assert_each_moved(&["mad_packets"]);
    assert_eq!(read(&folder.path().join("checks")), "check\n");
}
