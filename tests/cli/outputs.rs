//! The files that commands write, and the users' files beside them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::contents::contents_of;
use crate::running::{start, stop};
use crate::{command, hfi1_sim};

const RESULTS: [&str; 6] =
    ["counters.json", "device.jsonl", "device.trace", "opa16b.lua", "timeline.pftrace", "wire.pcapng"];
const ALL_OUTPUTS: &str = "scenario first-packet --trace * --jsonl --pcap --out out --junit out/junit.xml";
const CONSOLE_LOG: &str = "<5>[    0.000000] Linux version 6.12.107+deb13-amd64\r\n";
const GUEST_TRACE: &str = "          <idle>-0       [001] d.h1.    12.345678: input_ibhdr: [0000:01:00.0]\n";

#[track_caller]
fn succeed(folder: &Path, arguments: &str) {
    let (code, _, messages) = hfi1_sim(folder, arguments);
    assert_eq!(code, 0, "{arguments}: {messages}");
}

fn names(files: BTreeMap<String, Vec<u8>>) -> Vec<String> {
    files.into_keys().collect()
}

/// Asserts that the command is refused, and that every file under `out` stays as it was.
#[track_caller]
fn assert_refused(folder: &Path, arguments: &str, cause: &str) {
    let before = contents_of(&folder.join("out"));
    let (code, _, message) = hfi1_sim(folder, arguments);
    assert!(code == 2 && message.contains(cause), "{arguments}: {code}, {message}");
    assert!(contents_of(&folder.join("out")) == before, "{arguments} has changed the files");
}

#[test]
fn each_output_replaces_an_earlier_one_of_its_kind() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        succeed(folder.path(), ALL_OUTPUTS);
        succeed(folder.path(), "scenario first-packet --trace pio_ring --pcap --out .");
        succeed(folder.path(), "predict latency --size 8 --plot plot.svg");
        succeed(folder.path(), "man pages");
        assert_eq!(stop(start(folder.path(), "serve --socket a --pcap --out . --record r")).0, 0);
        succeed(folder.path(), "replay r --out .");
    }
    assert!(hfi1_sim(folder.path(), "scenario first-packet --junit /dev/stdout").1.contains("<testsuites"));
}

#[test]
fn no_output_replaces_another_kind_of_file() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    succeed(folder, ALL_OUTPUTS);
    for name in ["a.rhai", "b.rhai", "hfi1-sim-run.1"] {
        fs::write(folder.join("out").join(name), "assert(true);").unwrap();
    }
    for arguments in [
        "scenario --junit out/a.rhai out/b.rhai --out out",
        "scenario out/b.rhai --junit out/device.trace",
        "smoke --junit out/a.rhai",
        "predict latency --plot out/a.rhai",
        "serve --socket a --record out/a.rhai --out out",
        "run --record out/junit.xml -- true",
        "man out",
    ] {
        assert_refused(folder, arguments, "is not an earlier");
    }
    assert_refused(folder, "smoke --record out/new --junit out/new", "is in use");
    assert_refused(folder, "run --out out/new --record out/new/device.trace", "is in use");

    for name in RESULTS.iter().chain(&["console.log", "guest.trace"]) {
        let path = folder.join("out").join(name);
        fs::write(&path, "my notes").unwrap();
        assert_refused(folder, "run --jsonl --pcap --ftrace tx --out out", name);
        fs::remove_file(&path).unwrap();
        symlink("../nowhere", &path).unwrap();
        assert_refused(folder, "run --jsonl --pcap --ftrace tx --out out", name);
        fs::remove_file(&path).unwrap();
    }
    assert!(!folder.join("nowhere").exists());
}

#[test]
fn a_refused_command_leaves_the_earlier_outputs() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    assert_eq!(stop(start(folder, "serve --socket a --out out --record out/r")).0, 0);
    succeed(folder, ALL_OUTPUTS);
    fs::write(folder.join("out/credit-threshold"), "in the way of a script's folder").unwrap();
    fs::write(folder.join("cut"), "hfi1-sim recording 1\nnonsense").unwrap();
    for (arguments, cause) in [
        ("run --out out --record out/r --kernel .", "not a built kernel"),
        ("smoke --out out --record out/r --kernel .", "not a built kernel"),
        ("run --out out --record out/r --mirror ?", "not a mirror"),
        ("run --out out/new --record out/new/r --kernel .", "not a built kernel"),
        ("serve --socket a --out out --record missing/r", "give --record a file"),
        ("serve --socket a --out out/r --record out/r", "give --out a folder"),
        ("scenario first-packet credit-threshold --out out --junit out/junit.xml", "credit-threshold"),
        ("replay cut --out out", "cannot replay"),
    ] {
        assert_refused(folder, arguments, cause);
    }
    assert!(!folder.join("out/new").exists());
}

#[test]
fn a_second_twin_cannot_have_the_first_ones_outputs() {
    let folder = tempfile::tempdir().unwrap();
    let first = start(folder.path(), "serve --socket a --out out --record r");
    symlink("out", folder.path().join("alias")).unwrap();
    for arguments in ["serve --socket b --out alias", "run --record r", "scenario first-packet --out out"] {
        assert_refused(folder.path(), arguments, "is in use");
    }
    assert_eq!(stop(first).0, 0);
    succeed(folder.path(), "replay r --out alias");
}

#[test]
fn after_a_run_our_files_are_all_of_that_run_and_others_are_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, out) = (folder.path(), folder.path().join("out"));
    let put = |name, text| fs::write(out.join(name), text).unwrap();
    succeed(folder, "scenario first-packet static-rate --out out");
    succeed(folder, "scenario first-packet --out out/kept");
    put("static-rate/notes", "mine");
    succeed(folder, ALL_OUTPUTS);
    for name in ["console.log", "console.n1.log"] {
        put(name, CONSOLE_LOG);
    }
    put("guest.n1.trace", GUEST_TRACE);
    put("console.n2.log", "mine");
    put("guest.trace", "# tracer: nop\n");

    succeed(folder, "scenario first-packet --out out");
    let plain = ["counters.json", "device.trace", "timeline.pftrace"];
    let mut expected = Vec::from(["console.n2.log", "guest.trace", "static-rate/notes"].map(String::from));
    expected.extend(plain.iter().flat_map(|name| [name.to_string(), format!("kept/{name}")]));
    expected.sort();
    assert_eq!(names(contents_of(&out)), expected);

    put("guest.trace", GUEST_TRACE);
    assert_eq!(stop(start(folder, "serve --socket a --out out")).0, 0);
    assert_eq!(names(contents_of(&out)), expected, "a trace from the user's own QEMU stays");
}

#[test]
fn a_link_out_of_a_share_is_not_followed() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    succeed(folder, ALL_OUTPUTS);
    fs::create_dir(folder.join("share")).unwrap();
    symlink("../out", folder.join("share/results")).unwrap();
    for output in ["--out share/results/", "--out share/results/more", "--record share/results/r"] {
        assert_refused(folder, &format!("run --share share {output}"), "leads out of a shared folder");
    }
}

#[test]
fn output_that_cannot_be_written_gives_125_unless_its_reader_has_gone() {
    let folder = tempfile::tempdir().unwrap();
    let full = || File::create("/dev/full").unwrap();
    for arguments in ["--help", "timing", "scenario first-packet"] {
        let code = |output: std::process::Stdio| {
            command(folder.path(), arguments).stdout(output).output().unwrap().status.code()
        };
        assert_eq!(code(full().into()), Some(125), "{arguments}");
        assert_eq!(code(std::io::pipe().unwrap().1.into()), Some(0), "{arguments}");
    }
    let traced = command(folder.path(), "scenario first-packet --trace rx").stderr(full()).output();
    assert_eq!(traced.unwrap().status.code(), Some(125));
    assert_eq!(hfi1_sim(folder.path(), "scenario first-packet --junit /dev/full").0, 125);
}
