//! What makes a run pass or fail, and what a job can and cannot do to the host's files.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use crate::contents::contents_of;
use crate::guest::{Counters, HFI1_SIM, take_turn};

/// Mapping RAM outside its image as if it were a device makes the kernel warn, once in a boot.
const WARN: &str = "modprobe phram phram=x,0x20000000,1Mi || true";
const SUBJECT_OF_WARN: &str = "ioremap on RAM";

/// A run of `script` in `folder`, with its results in `results`.
fn run(folder: &Path, script: &str, options: &[&str]) -> Command {
    run_beside(folder, script, &[&["--script", "job é.sh"], options].concat())
}

/// The same for `options` that name the script themselves.
fn run_beside(folder: &Path, script: &str, options: &[&str]) -> Command {
    fs::write(folder.join("job é.sh"), script).unwrap();
    let mut command = Command::new(HFI1_SIM);
    command.args(["run", "--hfis", "1", "--timeout", "120", "--out", "results"]);
    command.args(options).current_dir(folder);
    command
}

/// Asserts the exit code and that the driver has used the twin. Gives the messages.
#[track_caller]
fn assert_ends_with(code: i32, command: &mut Command) -> String {
    let _turn = take_turn();
    let output = command.output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(output.status.code(), Some(code), "{messages}");
    Counters::read(&command.get_current_dir().unwrap().join("results")).assert_each_moved(&["mad_packets"]);
    messages
}

#[test]
fn a_hung_task_gives_123_and_its_stack_although_another_warning_is_allowed() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("{WARN}\n{}", include_str!("jobs/hung-task.sh"));
    let messages =
        assert_ends_with(123, &mut run(folder.path(), &script, &["--allow-warning", SUBJECT_OF_WARN]));
    for text in ["does not count: ioremap on RAM", "the kernel logged \"INFO: task ", "percpu_rwsem_wait"] {
        assert!(messages.contains(text), "{text:?} is not in:\n{messages}");
    }
}

#[test]
fn a_taint_without_a_report_gives_123_and_the_switchs_gaps_are_told() {
    let folder = tempfile::tempdir().unwrap();
    let script = "echo $1 > /proc/sys/kernel/tainted\r\ntimeout 5 opasmaquery -l 1 -o sminfo\r\n";
    let messages = assert_ends_with(123, &mut run_beside(folder.path(), script, &["--", "./job é.sh", "32"]));
    assert!(messages.contains("the switch: uses of something that is not modelled"), "{messages}");
    assert!(messages.contains("TAINT_BAD_PAGE is set"), "{messages}");
}

#[test]
fn a_console_that_was_silenced_gives_125() {
    let folder = tempfile::tempdir().unwrap();
    let script = "echo N > /sys/module/printk/parameters/ignore_loglevel; dmesg -n 1";
    let messages = assert_ends_with(125, &mut run(folder.path(), script, &[]));
    assert!(messages.contains("may have been lost"), "{messages}");
}

#[test]
fn output_that_is_lost_gives_125_and_a_later_refusal_by_the_guest_leaves_the_results() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = run(folder.path(), "echo lost", &["--record", "results/r"]);
    let messages = assert_ends_with(125, command.stdout(File::create("/dev/full").unwrap()));
    assert!(messages.contains("standard output: No space left"), "{messages}");

    let earlier = contents_of(&folder.path().join("results"));
    for (script, option, cause) in [
        ("true", "--module-param=no_such=1", "has no parameter"),
        ("true", "--share=missing", "cannot share"),
        ("true", "--module-param=num_sdma=x", "refused a module parameter"),
        ("#!/usr/bin/ruby", "--strict", "has no /usr/bin/ruby"),
    ] {
        let messages =
            assert_ends_with(2, &mut run(folder.path(), script, &[option, "--record", "results/r"]));
        assert!(messages.contains(cause), "{messages}");
        assert!(contents_of(&folder.path().join("results")) == earlier, "{option} has changed the results");
    }
}

#[test]
fn a_job_in_a_share_harms_nothing_outside_and_ends_as_its_first_line_says() {
    let folder = tempfile::tempdir().unwrap();
    let share = folder.path().join("share");
    fs::create_dir_all(share.join("team")).unwrap();
    fs::set_permissions(share.join("team"), fs::Permissions::from_mode(0o2775)).unwrap();
    fs::write(folder.path().join("victim"), "mine").unwrap();
    let script = format!("#!/bin/bash -e\n{WARN}\n{}", include_str!("jobs/share.sh")).replace('\n', "\r");
    let mut command = run(&share, &script, &["--share", ".", "--allow-warning", SUBJECT_OF_WARN]);
    let messages = assert_ends_with(137, &mut command);
    assert!(messages.contains("ran out of memory, and its kernel killed process"), "{messages}");

    assert_eq!(fs::read_to_string(folder.path().join("victim")).unwrap(), "mine");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    let mode = |name: &str| fs::symlink_metadata(share.join(name)).map(|file| file.mode() & 0o7777).ok();
    assert_eq!(["results/program", "results/device"].map(mode), [Some(0o750), None]);
    assert!(share.join("team/folder/file").exists());
}
