//! The twin's trace against the kernel's, for the same traffic.

use std::fs;
use std::process::Command;

use crate::guest::{Guest, HFI1_SIM, PACKAGES, WITH_AHG_AND_TID_RDMA};

const COMPARED: [&str; 18] = [
    "hfi1_uctxtdata",
    "hfi1_ctxt_info",
    "ctxt_rsm_hist",
    "pio_output_ibhdr",
    "ack_output_ibhdr",
    "sdma_output_ibhdr",
    "input_ibhdr",
    "ib_mad_recv_done_handler",
    "svcrdma_decode_rseg",
    "svcrdma_decode_wseg",
    "svcrdma_encode_wseg",
    "svcrdma_post_read_chunk",
    "svcrdma_post_write_chunk",
    "svcrdma_post_reply_chunk",
    "hfi1_sdma_descriptor",
    "hfi1_wantpiointr",
    "hfi1_piofree",
    "hfi1_rcvhdr",
];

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
    let events = COMPARED.join(",");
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

    let (device, kernel) = (guest.file("device.trace"), guest.file("guest.trace"));
    assert!(kernel.contains(": svcrdma_send_pullup: cq.id="));
    for opcode in OPCODES {
        assert!(kernel.contains(&format!(",{opcode} ")), "no packet was {opcode}");
    }

    let (code, report) = diff(&device, &kernel);
    assert!(code == 0 && !report.contains("Warning"), "{report}");
    for event in COMPARED {
        let row = report.lines().find_map(|line| line.strip_prefix(event)?.strip_prefix(' '));
        let counts: Vec<_> = row.unwrap_or_default().split_whitespace().take(4).collect();
        assert!(matches!(counts[..], [matched, "0", "0", "0"] if matched != "0"), "{event}:\n{report}");
    }
    println!("{report}");

    let (code, report) = diff(&device, &kernel.replacen("rcvhdr_cnt:2048", "rcvhdr_cnt:2049", 1));
    assert!(code == 1 && report.contains("rcvhdr_cnt: device 2048, guest 2049"), "{report}");
    assert!(report.ends_with(" 0 missing, 1 differing\n"), "{report}");

    // Both headers say that all of these were collected.
    assert!([&device, &kernel].iter().all(|trace| trace.starts_with("# hfi1-sim collects ")));
    assert!(kernel.lines().next().unwrap().ends_with(",HFI=0,HFI=1"));
    for text in COMPARED.into_iter().chain(["[hfi1_1]"]) {
        let (code, report) = diff(&without(&device, text), &kernel);
        assert_eq!(code, 1, "the device without {text}:\n{report}");
    }
    for text in COMPARED.into_iter().chain(["[0000:02:00.0]"]) {
        let (code, report) = diff(&device, &without(&kernel, text));
        assert_eq!(code, 1, "the guest without {text}:\n{report}");
    }
    // And that this was not.
    let uncollected = format!("{device}1.0: hfi1_write_rcvarray: [hfi1_0] index 1 value 0x1\n");
    let (code, report) = diff(&uncollected, &kernel);
    assert!(code == 0 && report.contains("--ftrace did not name them"), "{report}");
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
