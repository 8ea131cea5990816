//! The twin's trace against the kernel's, for the same traffic.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use hfi1_model::EventKind;

use crate::guest::{Guest, HFI1_SIM, PACKAGES, WITH_AHG_AND_TID_RDMA};
use crate::kernel_log::NFS_SERVER;

/// `trace diff` checks only that both sides have this event, so the test compares its values.
const PROGRESS: &str = "hfi1_sdma_progress";
/// Each HFI's name in the device's trace, and in the kernel's.
const HFIS: [(&str, &str); 2] = [("[hfi1_0]", "[0000:01:00.0]"), ("[hfi1_1]", "[0000:02:00.0]")];

/// One for each layout of extension headers.
const OPCODES: [&str; 18] = [
    "RC_SEND_MIDDLE",
    "UC_SEND_LAST_WITH_IMMEDIATE",
    "RC_SEND_ONLY_WITH_INVALIDATE",
    "UC_RDMA_WRITE_FIRST",
    "RC_RDMA_WRITE_ONLY_WITH_IMMEDIATE",
    "RC_RDMA_READ_REQUEST",
    "RC_RDMA_READ_RESPONSE_LAST",
    "RC_ACKNOWLEDGE",
    "RC_FETCH_ADD",
    "RC_ATOMIC_ACKNOWLEDGE",
    "UD_SEND_ONLY",
    "UD_SEND_ONLY_WITH_IMMEDIATE",
    "TID_RDMA_WRITE_REQ",
    "TID_RDMA_WRITE_RESP",
    "TID_RDMA_WRITE_DATA",
    "TID_RDMA_READ_REQ",
    "TID_RDMA_READ_RESP",
    "TID_RDMA_ACK",
];

#[test]
fn the_kernel_traces_what_the_twin_does() {
    let mirrored = EventKind::ALL.iter().filter(|kind| kind.kernel_subsystem().is_some());
    let mirrored: Vec<_> = mirrored.map(|kind| kind.name()).collect();
    let events = mirrored.join(",");
    let mut guest = Guest::boot(&format!(
        "{PACKAGES} --module-param {WITH_AHG_AND_TID_RDMA} \
         --trace {events} --ftrace {events},rpcrdma:svcrdma_send_pullup,svcrdma_dma_map_e*"
    ));
    let counters = guest.sh(include_str!("jobs/proof.sh")).counters;
    counters.assert_each_moved(&["pio_packets", "sdma_packets", "rx_packets", "rx_expected"]);
    counters.assert_each_moved(&["rx_suppressed", "rx_rsm_steered", "mad_packets"]);
    // No mapping fails here, so this event can only be seen to be on.
    guest
        .sh("cat /sys/kernel/tracing/instances/*/set_event")
        .assert_printed(&["rpcrdma:svcrdma_dma_map_err"]);
    guest.power_off();
    guest.assert_no_complaints();
    guest.assert_quiet_kernel(&[NFS_SERVER]);

    let (device, kernel) = (guest.file("device.trace"), guest.file("guest.trace"));
    assert!(kernel.contains(": svcrdma_send_pullup: cq.id="));
    for opcode in OPCODES {
        assert!(kernel.contains(&format!(",{opcode} ")), "no packet was {opcode}");
    }

    let (code, report) = diff(&device, &kernel);
    assert!(code == 0 && !report.contains("Warning"), "{report}");
    for event in mirrored.iter().filter(|&&event| event != PROGRESS) {
        let row = report.lines().find_map(|line| line.strip_prefix(event)?.strip_prefix(' '));
        let counts: Vec<_> = row.unwrap_or_default().split_whitespace().take(4).collect();
        assert!(matches!(counts[..], [matched, "0", "0", "0"] if matched != "0"), "{event}:\n{report}");
    }
    println!("{report}");

    every_head_that_the_kernel_saw_is_one_that_the_engine_had(&device, &kernel);
    damage_to_either_trace_is_found(&device, &kernel, &mirrored);
}

fn every_head_that_the_kernel_saw_is_one_that_the_engine_had(device: &str, kernel: &str) {
    for (name, address) in HFIS {
        let had = heads(device, name);
        let seen = heads(kernel, address);
        assert!(seen.len() > 1, "{name} has used few engines: {seen:?}");
        for (engine, seen) in seen {
            let mut had = had[engine].iter();
            for head in &seen {
                assert!(had.any(|had| had == head), "{name} {engine} did not go on to head {head}");
            }
        }
    }
}

/// The successive heads of each of an HFI's engines, beginning with 0.
fn heads<'a>(trace: &'a str, hfi: &str) -> HashMap<&'a str, Vec<&'a str>> {
    let label = format!(": {PROGRESS}: {hfi} ");
    let mut heads = HashMap::new();
    for (_, text) in trace.lines().filter_map(|line| line.split_once(&label)) {
        let (engine, rest) = text.split_once(" hwhead ").unwrap();
        let (head, _) = rest.split_once(' ').unwrap();
        heads.entry(engine).or_insert_with(|| vec!["0"]).push(head);
    }
    heads.values_mut().for_each(Vec::dedup);
    heads
}

fn damage_to_either_trace_is_found(device: &str, kernel: &str, mirrored: &[&str]) {
    // Both headers say that all events of both HFIs were collected.
    assert!([device, kernel].iter().all(|trace| trace.starts_with("# hfi1-sim collects ")));
    assert!(kernel.lines().next().unwrap().ends_with(",HFI=0,HFI=1"));
    for event in mirrored {
        let device = excerpt(device, event);
        let kernel = excerpt(kernel, event);
        assert_diff_gives(0, &device, &kernel);
        assert_diff_gives(1, &without(&device, event), &kernel);
        assert_diff_gives(1, &device, &without(&kernel, event));
    }

    let device = excerpt(device, "hfi1_interrupt");
    let kernel = excerpt(kernel, "hfi1_interrupt");
    let (name, address) = HFIS[1];
    assert_diff_gives(1, &without(&device, name), &kernel);
    assert_diff_gives(1, &device, &without(&kernel, address));

    let report = assert_diff_gives(1, &device, &kernel.replacen("rcvhdr_cnt:2048", "rcvhdr_cnt:2049", 1));
    assert!(report.contains("rcvhdr_cnt: device 2048, guest 2049"), "{report}");
    assert!(report.ends_with(" 0 missing, 1 differing\n"), "{report}");

    let uncollected = without(&kernel, "hfi1_interrupt").replacen("HFI1_INTERRUPT,", "", 1);
    let report = assert_diff_gives(0, &device, &uncollected);
    assert!(report.contains("--ftrace did not name them"), "{report}");
}

/// A trace that is quick to compare: the header, one event, and the two short ones that tell the HFIs apart.
fn excerpt(trace: &str, event: &str) -> String {
    let labels = [event, "hfi1_uctxtdata", "hfi1_ctxt_info"].map(|event| format!(": {event}: "));
    let is_kept = |line: &&str| line.starts_with('#') || labels.iter().any(|label| line.contains(label));
    trace.split_inclusive('\n').filter(is_kept).collect()
}

/// Asserts the exit code of `trace diff`, and gives its report.
#[track_caller]
fn assert_diff_gives(expected: i32, device: &str, kernel: &str) -> String {
    let (code, report) = diff(device, kernel);
    assert_eq!(code, expected, "{report}");
    report
}

fn without(trace: &str, text: &str) -> String {
    trace.split_inclusive('\n').filter(|line| !line.contains(text)).collect()
}

fn diff(device: &str, kernel: &str) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("device.trace"), device).unwrap();
    fs::write(folder.path().join("guest.trace"), kernel).unwrap();
    let mut command = Command::new(HFI1_SIM);
    let output =
        command.args(["trace", "diff", "device.trace", "guest.trace"]).current_dir(&folder).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}
