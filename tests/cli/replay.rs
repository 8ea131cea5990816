//! Recordings: whole, cut, damaged, and at odds with the model.

use std::fs;
use std::path::Path;

use crate::hfi1_sim;
use crate::running::{start, stop};

const FIRST_LINE: &[u8] = b"hfi1-sim recording 1\n";
/// Made by the first release with format 1. It must open for ever.
const FORMAT_1: &[u8] = include_bytes!("../../harness/fuzz/cases/recordings/format-1");

fn replay(folder: &Path, recording: &[u8], options: &str) -> (i32, String) {
    fs::write(folder.join("given.rec"), recording).unwrap();
    let (code, _, messages) = hfi1_sim(folder, &format!("replay given.rec --out again{options}"));
    (code, messages)
}

/// Gives the recording and its trace. If it `crashes`, the twin is killed.
fn record(folder: &Path, crashes: bool) -> (Vec<u8>, String) {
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

#[test]
fn a_replay_that_diverges_names_the_first_difference() {
    let folder = tempfile::tempdir().unwrap();
    let plain = zstd::decode_all(&record(folder.path(), false).0[FIRST_LINE.len()..]).unwrap();
    let with = |old: &str, new: &str| {
        let place = plain.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        let changed = [&plain[..place], new.as_bytes(), &plain[place + old.len()..]].concat();
        replay(folder.path(), &[FIRST_LINE, &zstd::encode_all(&changed[..], 1).unwrap()].concat(), "")
    };
    for (old, new, difference) in [
        (
            "\"simulator\":false",
            "\"simulator\":true ",
            "CCE_REVISION2 of hfi1_0 reads 0x300, where the recording has 0x0",
        ),
        ("pcie.read_latency_ns\":600.0", "pcie.read_latency_ns\":6.0e4", "the recording has a DMA read of "),
    ] {
        let (code, messages) = with(old, new);
        assert!(code == 1 && messages.contains("diverges at") && messages.contains(difference), "{messages}");
    }
}

#[test]
fn format_1_opens_and_damage_is_not_taken_for_a_difference() {
    let folder = tempfile::tempdir().unwrap();
    let (code, messages) = replay(folder.path(), FORMAT_1, "");
    assert!(code == 0 || code == 1 && messages.contains("diverges"), "{messages}");

    for place in [200, FORMAT_1.len() / 2, FORMAT_1.len() - 1] {
        let mut damaged = FORMAT_1.to_vec();
        damaged[place] ^= 0x10;
        let (code, messages) = replay(folder.path(), &damaged, "");
        assert!(code == 2 && messages.contains("damaged"), "{place}: {messages}");
    }
    assert!(replay(folder.path(), b"hfi1-sim recording 2\n", "").1.contains("use a newer release"));
    assert!(replay(folder.path(), FIRST_LINE, "").1.contains("record it again"));
}
