//! What counts as a difference, and what does not.

use hfi1_model::EventKind;

use crate::{DEVICE, GUEST, diff, diff_with, hfi1_sim, only, trace};

#[test]
fn the_traces_of_one_run_agree_and_the_report_says_what_it_left_out() {
    diff(DEVICE, GUEST).assert(
        0,
        &[
            "hfi1_1 is 0000:02:00.0",
            "hfi1_uctxtdata: piobase, subctxt, subctxt_cnt, where the twin prints ?",
            "ib_mad_recv_done_handler: pkey: the kernel does not print this",
            "hfi1_sdma_descriptor: gen and bits 3:2 of d1, on first descriptors",
            "input_ibhdr: a 16B packet's extension headers beyond hlen",
            "svcrdma_send_pullup: 1 event: only the kernel has this event",
            "credit_return: 1 event: only the twin has this event",
            " 0 missing, 0 differing",
        ],
    );
}

#[test]
fn the_comparison_knows_every_event_that_the_twin_mirrors() {
    for kind in EventKind::ALL {
        assert_eq!(hfi1_diff::is_mirrored(kind.name()), kind.kernel_subsystem().is_some(), "{kind:?}");
    }
}

/// `GUEST`, with another first digit after `label` in the first line that has all of `marks`.
fn changed(marks: &[&str], label: &str) -> String {
    let line = GUEST.lines().find(|line| marks.iter().all(|mark| line.contains(mark))).unwrap();
    let (before, after) = line.rsplit_once(label).unwrap();
    let digit = if after.starts_with('7') { '3' } else { '7' };
    GUEST.replacen(line, &format!("{before}{label}{digit}{}", &after[1..]), 1)
}

#[test]
fn a_changed_field_is_named() {
    for (marks, label, field) in [
        (&["hfi1_uctxtdata"][..], "credaddr:0x", "credaddr"),
        (&["hfi1_ctxt_info"], "egr_size:", "egr_size"),
        (&["input_ibhdr", "(IB)"], "psn:0x", "psn"),
        (&["ack_output_ibhdr"], "msn:0x", "msn"),
        (&["sdma_output_ibhdr", "TID_RDMA_WRITE_DATA"], "offset ", "offset"),
        (&["pio_output_ibhdr", "(16B)", "reth"], "vaddr:0x", "vaddr"),
        (&["hfi1_sdma_descriptor", "F-"], "d1:", "d1"),
        (&["hfi1_sdma_descriptor", "-L"], "gen:", "gen"),
        (&["hfi1_sdma_descriptor"], ",", "slot"),
        (&["hfi1_wantpiointr"], " on ", "on"),
        (&["ib_mad_recv_done_handler"], "attr_id 0x", "attr_id"),
        (&["svcrdma_decode_rseg"], ":0x", "handle"),
        (&["svcrdma_post_read_chunk"], "sqecount=", "sqecount"),
    ] {
        diff(DEVICE, changed(marks, label))
            .assert(1, &[&format!("\n    {field}: device "), " 0 missing, 1 differing"]);
    }
}

#[test]
fn what_only_the_kernel_knows_may_change() {
    for (marks, label) in [
        (&["hfi1_uctxtdata"][..], "piobase:0x"),
        (&["hfi1_sdma_descriptor", "F-"], "gen:"),
        (&["pio_output_ibhdr", "(16B)", "reth"], "dlen:0x"),
        (&["svcrdma_decode_rseg"], "cid="),
    ] {
        diff(DEVICE, changed(marks, label)).assert(0, &[]);
    }
}

#[test]
fn a_missing_or_doubled_event_is_found_on_either_side() {
    let packet = |trace: &'static str| trace.lines().find(|line| line.contains("input_ibhdr")).unwrap();
    let without = |trace| only(trace, |line| line.trim_end() != packet(trace).trim_end());
    let (twins, kernels) =
        ("input_ibhdr is missing from the guest's", "input_ibhdr is missing from the device's");
    diff(DEVICE, without(GUEST)).assert(1, &[twins, " 1 missing, 0 differing"]);
    diff(without(DEVICE), GUEST).assert(1, &[kernels, " 1 missing, 0 differing"]);
    diff(DEVICE, format!("{GUEST}{}\n", packet(GUEST))).assert(1, &[kernels, " 1 missing, 0 differing"]);
}

#[test]
fn addresses_find_their_hfis_in_any_order_but_an_event_cannot_change_its_hfi() {
    diff(DEVICE, GUEST.replace("0000:01:00.0", "0000:af:00.0")).assert(0, &["hfi1_0 is 0000:af:00.0"]);
    let moved = GUEST.replacen("input_ibhdr: [0000:01", "input_ibhdr: [0000:02", 1);
    diff(DEVICE, moved).assert(1, &["hfi: device hfi1_0, guest hfi1_1"]);
}

#[test]
fn each_guest_may_bring_its_own_trace() {
    let first = only(GUEST, |line| !line.contains("0000:02"));
    let second = only(GUEST, |line| line.contains("0000:02")).replace("0000:02", "0000:01");
    let files = [("d", DEVICE), ("g0", &first), ("g1", &second)].map(|(name, text)| (name, text.as_bytes()));
    let whole = diff(DEVICE, GUEST).1;
    let verdict = whole.lines().last().unwrap();
    hfi1_sim("trace diff d g0 g1", &files).assert(0, &["hfi1_1 is 0000:01:00.0 in g1", verdict]);
    hfi1_sim("trace diff d g1", &files).assert(1, &["hfi1_0: no guest's trace names this HFI", "--only"]);
    hfi1_sim("trace diff d g1 --only *,hfi=1", &files).assert(0, &["input_ibhdr of hfi1_0: 2 events"]);
}

const TWIN: &str = "[hfi1_0] ctxt 2(157) ";
const KERNEL: &str = "[0000:01:00.0] ctxt 2(157) ";

#[test]
fn the_kernels_credits_may_trail_the_devices_but_not_stray() {
    let device = trace("hfi1_piofree", TWIN, &["extra 4", "extra 3", "extra 9", "extra 1020"]);
    let with = |texts: &[&str]| diff(&device, trace("hfi1_piofree", KERNEL, texts));
    with(&["extra 0", "extra 7", "extra 9"]).assert(0, &["hfi1_0 ctxt 2(157): device 1036, guest 16"]);
    with(&["extra 8", "extra 8"]).assert(1, &["total to 8, which the device's never was"]);
    with(&["extra 1036", "extra 1"]).assert(1, &["total to 1037"]);
    with(&["extra 7"]).assert(1, &["no context holds the difference"]);
}

#[test]
fn histograms_agree_in_their_totals_whatever_the_order() {
    let histogram = |texts: &[&str]| trace("ctxt_rsm_hist", "packet", texts);
    let device = histogram(&["[0]", "[1](5:1)", "[2](5:2)", "[3](5:3)", "[4](5:3)(6:1)"]);
    let with = |texts: &[&str]| diff(&device, histogram(texts));
    with(&["[0]", "[1](6:1)", "[2](5:1)(6:1)", "[3](5:2)(6:1)", "[4](5:3)(6:1)"])
        .assert(0, &["ctxt 5: device 3, guest 3"]);
    with(&["[0]", "[1](6:1)", "[2](6:2)", "[3](6:3)", "[4](5:1)(6:3)"])
        .assert(1, &["differs: ctxt 5: device 3, guest 1"]);
    with(&["[0]", "[1](5:1)", "[2](5:2)", "[3](5:3)"])
        .assert(1, &["differs: all contexts: device 5, guest 4"]);
    with(&["[0]", "[1](5:1)", "[2](5:9)", "[3](5:3)", "[4](5:3)(6:1)"]).assert(1, &["do not add up"]);
}

#[test]
fn a_nested_wait_for_credits_is_left_out_but_a_second_wait_is_not() {
    let (on, off, still_on) =
        ("on 1 credit_ctrl 0x30010", "on 0 credit_ctrl 0x10010", "on 0 credit_ctrl 0x30010");
    let with = |texts: &[&str]| {
        diff(trace("hfi1_wantpiointr", TWIN, &[on, off]), trace("hfi1_wantpiointr", KERNEL, texts))
    };
    with(&[on, on, still_on, off]).assert(0, &["2 events: calls made while another waiter"]);
    with(&[on, off, on, off]).assert(1, &[" 2 missing"]);
}

#[test]
fn each_process_that_shares_a_context_must_agree_with_the_twin() {
    let first = only(GUEST, |line| line.contains("hfi1_ctxt_info: [0000:01"));
    let second = first.replace(":0 egrtids", ":1 egrtids");
    diff(DEVICE, format!("{GUEST}{second}")).assert(0, &[]);
    diff(DEVICE, format!("{GUEST}{}", second.replace("hdrq_size:", "hdrq_size:1"))).assert(1, &[]);
    diff(DEVICE, format!("{GUEST}{first}")).assert(1, &[" 1 missing"]);
}

#[test]
fn a_trace_may_be_partial_only_when_it_is_said_to_be_and_only_at_its_ends() {
    let packets = ["psn:1", "psn:2", "psn:3", "psn:4", "psn:5"];
    let device = trace("input_ibhdr", "[hfi1_0] ", &packets);
    let guest = |texts: &[&str]| trace("input_ibhdr", "[0000:01:00.0] ", texts);
    diff(&device, guest(&packets[1..4])).assert(1, &["give --partial"]);
    diff_with("--partial", &device, guest(&packets[1..4]))
        .assert(0, &["2 events: they come before or after"]);
    diff_with("--partial", &device, guest(&["psn:2", "psn:4"])).assert(1, &["psn:3"]);
}

#[test]
fn a_partial_trace_needs_no_unique_event() {
    let packets = ["psn:1", "psn:2", "psn:3"].repeat(4);
    let device = trace("input_ibhdr", "[hfi1_0] ", &packets);
    let guest = |texts: &[&str]| trace("input_ibhdr", "[0000:01:00.0] ", texts);
    for part in [0..1, 1..6, 4..12, 2..11] {
        diff_with("--partial", &device, guest(&packets[part.clone()])).assert(0, &["before or after"]);
        diff(&device, guest(&packets[part])).assert(1, &["give --partial"]);
    }
    diff_with("--partial", &device, guest(&["psn:1", "psn:2", "psn:1", "psn:2"]))
        .assert(1, &["psn:3", " 1 missing"]);
    diff_with("--partial", &device, guest(&["psn:1"; 5])).assert(1, &["4 matched"]);
}

#[test]
fn engines_may_stop_unseen_only_at_power_off() {
    let (start, stop) = ("s30_Idle new state s99_Running", "s99_Running new state ?");
    let guest = trace(
        "hfi1_sdma_state",
        "[0000:01:00.0] current state ",
        &["s00_HwDown new state s00_HwDown", start],
    );
    let with = |texts: &[&str]| diff(trace("hfi1_sdma_state", "[hfi1_0] current state ", texts), &guest);
    with(&[start, stop])
        .assert(0, &["1 event: the driver stops its engines at power-off", "1 event: setting up an engine"]);
    with(&[stop, start]).assert(1, &[" 1 missing"]);
    with(&[start, start]).assert(1, &[" 1 missing"]);
}
