//! Recordings: whole, cut, damaged, and at odds with the model.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use crate::running::{start, stop};
use crate::{command, hfi1_sim};

const FIRST_LINE: &[u8] = b"hfi1-sim recording 1\n";
/// Made by `serve` of release 0.1.0 and a scenario, so its firmware is zeros. It has every kind of record, 40 SDMA
/// packets, jitter and a random `drop`. It must open for ever, though a later model may differ from it.
const FORMAT_1: &[u8] = include_bytes!("format-1.rec");
/// The time of its last record.
const FORMAT_1_END: &str = "1.903853602 s";

fn replay(folder: &Path, recording: &[u8], options: &str) -> (i32, String) {
    fs::write(folder.join("given.rec"), recording).unwrap();
    let (code, _, messages) = hfi1_sim(folder, &format!("replay given.rec --out again{options}"));
    (code, messages)
}

/// Gives the recording and its trace. If it `crashes`, the twin is killed.
pub(crate) fn record(folder: &Path, crashes: bool) -> (Vec<u8>, String) {
    fs::write(folder.join("slow.toml"), "[link]\nrate_gbps = 33.3\n[pcie]\njitter_ns = 90").unwrap();
    let options = "--timing slow.toml --seed 5 --fault delay,rate=0.5,by=1ns --trace link --record run.rec";
    let twin = start(folder, &format!("serve --sm none --socket a --socket b --out . {options}"));
    for request in [
        "scenario sdma-ahg --socket a --socket b",
        "trace set *",
        "fault clear",
        "scenario expected-receive --socket a --socket b",
        "fault show",
    ] {
        assert_eq!(hfi1_sim(folder, request).0, 0, "{request}");
    }
    if crashes {
        drop(twin);
    } else {
        assert_eq!(stop(twin).0, 0);
    }
    (fs::read(folder.join("run.rec")).unwrap(), fs::read_to_string(folder.join("device.trace")).unwrap())
}

#[test]
fn a_replay_gives_the_same_results_or_others_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
    let (recording, trace) = record(folder.path(), false);
    assert_eq!(replay(folder.path(), &recording, ""), (0, String::new()));
    assert!(trace.contains("csr_write") && read("again/device.trace") == trace.as_bytes());
    assert_eq!(read("again/counters.json"), read("counters.json"));

    assert_eq!(replay(folder.path(), &recording, " --trace hfi1_sdma_descriptor --pcap").0, 0);
    let descriptors = String::from_utf8(read("again/device.trace")).unwrap();
    assert!(descriptors.contains("amode:1") && !descriptors.contains("link_state"), "{descriptors}");
    assert!(read("again/wire.pcapng").len() > 1000);
}

#[test]
fn a_recording_that_was_cut_replays_up_to_the_cut() {
    let folder = tempfile::tempdir().unwrap();
    let (recording, trace) = record(folder.path(), true);
    for bytes in (1..=8).map(|eighths| recording.len() * eighths / 8) {
        let (code, messages) = replay(folder.path(), &recording[..bytes], "");
        assert!(code == 0 && messages.contains("cut off at"), "{messages}");
        let again = fs::read_to_string(folder.path().join("again/device.trace")).unwrap();
        assert!(trace.starts_with(&again) && (bytes < recording.len() || again == trace));
    }
}

/// Gives the exit code, and checks that the replay has come to the end and written all its results.
fn replay_to_the_end(folder: &Path, recording: &[u8]) -> (i32, String) {
    fs::write(folder.join("given.rec"), recording).unwrap();
    let (code, output, messages) = hfi1_sim(folder, "replay given.rec --out again --pcap");
    assert!(
        output.contains(FORMAT_1_END) || messages.contains(&format!("to the end at {FORMAT_1_END}")),
        "{messages}"
    );
    let read = |name: &str| fs::read(folder.join("again").join(name)).unwrap();
    let counters: serde_json::Value = serde_json::from_slice(&read("counters.json")).unwrap();
    assert_eq!(counters["hfis"][0]["sdma_packets"], 40, "{messages}");
    assert_eq!(String::from_utf8(read("device.trace")).unwrap().matches("hfi1_sdma_descriptor").count(), 80);
    assert!(read("wire.pcapng").len() > 40 * 40);
    (code, messages)
}

#[test]
fn a_recording_of_the_first_release_replays_whole() {
    let folder = tempfile::tempdir().unwrap();
    let (code, messages) = replay_to_the_end(folder.path(), FORMAT_1);
    assert_eq!(code, i32::from(messages.contains("diverges at")), "{messages}");
}

#[test]
fn a_replay_that_diverges_goes_on_to_the_end_and_counts_the_differences() {
    let folder = tempfile::tempdir().unwrap();
    let plain = zstd::decode_all(&FORMAT_1[FIRST_LINE.len()..]).unwrap();
    for (old, new) in
        [("\"seed\":5", "\"seed\":6"), ("pcie.read_latency_ns\":600.0", "pcie.read_latency_ns\":6.0e4")]
    {
        let place = plain.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        let changed = [&plain[..place], new.as_bytes(), &plain[place + old.len()..]].concat();
        let recording = [FIRST_LINE, &zstd::encode_all(&changed[..], 1).unwrap()].concat();
        let (code, messages) = replay_to_the_end(folder.path(), &recording);
        assert!(
            code == 1 && messages.contains("diverges at") && messages.contains("hfi1-sim 0.1.0"),
            "{messages}"
        );
        let count = messages.split("differences in all: ").nth(1).and_then(|rest| rest.split('.').next());
        assert!(count.unwrap().parse::<u64>().unwrap() >= 40, "{messages}");
    }
}

#[test]
fn damage_is_refused_before_earlier_results_are_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let (new, _) = record(folder.path(), false);
    fs::create_dir(folder.path().join("again")).unwrap();
    let earlier = ["device.trace", "counters.json"].map(|name| {
        fs::copy(folder.path().join(name), folder.path().join("again").join(name)).unwrap();
        (name, fs::read(folder.path().join(name)).unwrap())
    });
    for recording in [FORMAT_1, &new] {
        for place in [26, 200, recording.len() / 2, recording.len() - 1] {
            let mut damaged = recording.to_vec();
            damaged[place] ^= 0x10;
            let (code, messages) = replay(folder.path(), &damaged, "");
            assert!(code == 2 && messages.contains("damaged"), "{place}: {messages}");
        }
    }
    assert!(replay(folder.path(), b"hfi1-sim recording 3\n", "").1.contains("use a newer release"));
    assert!(replay(folder.path(), FIRST_LINE, "").1.contains("record it again"));
    for (name, bytes) in earlier {
        assert_eq!(fs::read(folder.path().join("again").join(name)).unwrap(), bytes);
    }
}

#[test]
fn a_recording_can_come_from_a_pipe() {
    let folder = tempfile::tempdir().unwrap();
    let (recording, trace) = record(folder.path(), false);
    let mut replay = command(folder.path(), "replay /dev/stdin --out again")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    replay.stdin.take().unwrap().write_all(&recording).unwrap();
    assert!(replay.wait().unwrap().success());
    assert_eq!(fs::read_to_string(folder.path().join("again/device.trace")).unwrap(), trace);
}
