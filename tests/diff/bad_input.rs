//! Each gets exit code 2, and one message with a remedy.

use crate::{DEVICE, GUEST, diff, hfi1_sim, only};

#[test]
fn traces_with_nothing_to_compare_are_not_equal() {
    diff("", "").assert(2, &["nothing to compare", "device.trace"]);
    diff(DEVICE, "# tracer: nop\n").assert(2, &["nothing to compare", "guest.trace"]);
    let (device, guest) =
        (only(DEVICE, |line| line.contains("_ibhdr")), only(GUEST, |line| line.contains("svcrdma")));
    diff(device, guest)
        .assert(2, &["nothing to compare", "--ftrace did not name them", "--trace did not name them"]);
}

#[test]
fn a_trace_is_not_compared_with_one_of_its_own_kind() {
    diff(GUEST, DEVICE).assert(2, &["\"device.trace\" is the guest's trace"]);
    diff(DEVICE, DEVICE).assert(2, &["\"guest.trace\" is the device's trace"]);
}

#[test]
fn a_file_that_is_no_trace_is_refused() {
    diff(DEVICE, b"\x17\x08Dtracing7\0").assert(2, &["trace-cmd report"]);
    diff(DEVICE, "x".repeat(100_000)).assert(2, &["line 1 of \"guest.trace\" exceeds 64 KiB"]);
    for (path, remedy) in [("missing", "name a trace"), (".", "name a trace"), ("/dev/zero", "is not text")] {
        hfi1_sim(&format!("trace diff {path} {path}"), &[]).assert(2, &[remedy]);
    }
}

#[test]
fn wrong_uses_of_ftrace_are_refused_before_anything_is_fetched() {
    hfi1_sim("run --ftrace hfi1_* -- true", &[]).assert(2, &["add --out DIR"]);
    for list in ["a;reboot", "hfi1/../x", ","] {
        hfi1_sim(&format!("run --ftrace {list} --out o -- true"), &[]).assert(2, &["SUBSYSTEM:EVENT"]);
    }
}
