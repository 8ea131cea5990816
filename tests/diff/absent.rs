//! All lines of an event or of an HFI are absent from one side.

use hfi1_model::EventKind;

use crate::{DEVICE, GUEST, diff, diff_with, hfi1_sim, only, trace};

const FROM_GUEST: &str = "is missing from the guest's trace";
const FROM_DEVICE: &str = "is missing from the device's trace";

fn without(trace: &str, text: &str) -> String {
    only(trace, |line| !line.contains(text))
}

fn mirrored() -> impl Iterator<Item = &'static str> {
    EventKind::ALL.iter().filter(|kind| kind.kernel_subsystem().is_some()).map(|kind| kind.name())
}

/// The header of a trace that collects every mirrored event but `omitted`, and has `more` in its list.
fn header(omitted: &str, more: &str) -> String {
    let events: Vec<_> = mirrored().filter(|&event| event != omitted).collect();
    format!("# hfi1-sim collects {}{more}\n", events.join(",").to_uppercase())
}

#[test]
fn an_absent_event_is_a_difference_unless_it_was_not_collected() {
    let events: Vec<_> = mirrored().filter(|event| DEVICE.contains(&format!(" {event}: "))).collect();
    assert!(events.len() > 10);
    for event in events {
        let (device, guest) =
            (without(DEVICE, &format!(" {event}: ")), without(GUEST, &format!(" {event}: ")));
        for header in [String::new(), header("", "")] {
            diff(DEVICE, header.clone() + &guest).assert(1, &[&format!("{event} {FROM_GUEST}")]);
            diff(header + &device, GUEST).assert(1, &[&format!("{event} {FROM_DEVICE}")]);
        }
        diff(DEVICE, header(event, "") + &guest).assert(0, &["--ftrace did not name them"]);
        diff(header(event, "") + &device, GUEST).assert(0, &["--trace did not name them"]);
    }
}

#[test]
fn an_absent_hfi_is_a_difference_unless_it_was_not_collected() {
    for (hfi, address, other) in [("[hfi1_0]", "[0000:01", ",HFI=1"), ("[hfi1_1]", "[0000:02", ",HFI=0")] {
        let (device, guest) = (without(DEVICE, hfi), without(GUEST, address));
        for header in [String::new(), header("", ""), header("", ",HFI=0,HFI=1")] {
            diff(DEVICE, header.clone() + &guest).assert(1, &[FROM_GUEST]);
            diff(header + &device, GUEST).assert(1, &[FROM_DEVICE]);
        }
        diff(DEVICE, header("", other) + &guest).assert(0, &["their guest's trace is not given"]);
        diff(header("", other) + &device, GUEST).assert(0, &["--trace did not name them"]);
    }
}

#[test]
fn lines_that_name_no_hfi_need_partners_if_every_guest_is_given() {
    let device = format!("# hfi1-sim collects HFIS=2\n{}{DEVICE}", header("", ""));
    let first = header("", ",HFI=0") + &only(GUEST, |line| line.contains("[0000:01"));
    let second = header("", ",HFI=1") + &only(GUEST, |line| line.contains("[0000:02"));
    let files = [("d", &device), ("g0", &first), ("g1", &second)].map(|(name, text)| (name, text.as_bytes()));
    hfi1_sim("trace diff d g0", &files).assert(0, &["they name no HFI"]);
    hfi1_sim("trace diff d g0 g1", &files).assert(1, &[&format!("ib_mad_recv_done_handler {FROM_GUEST}")]);
}

#[test]
fn events_that_do_not_pair_must_be_on_both_sides_too() {
    for (event, twins, kernels) in [
        ("hfi1_piofree", "[hfi1_0] ctxt 2(157) extra 4", "[0000:01:00.0] ctxt 2(157) extra 4"),
        ("hfi1_sdma_progress", "[hfi1_0] SDE(0) hwhead 2", "[0000:01:00.0] SDE(0) hwhead 2 swhead 0"),
        ("ctxt_rsm_hist", "packet[0]", "packet[0]"),
    ] {
        let (device, guest) = (trace(event, "", &[twins]) + DEVICE, trace(event, "", &[kernels]) + GUEST);
        diff(&device, &guest).assert(0, &[]);
        diff(&device, GUEST).assert(1, &[]);
        diff(DEVICE, &guest).assert(1, &[]);
        diff_with("--partial", DEVICE, &guest).assert(1, &[]);
    }
}

#[test]
fn a_driver_need_not_look_at_credits_until_a_context_of_its_own_must_be_full() {
    let with = |text| diff(trace("hfi1_piofree", "[hfi1_0] ctxt ", &[text]) + DEVICE, header("", "") + GUEST);
    with("2(157) extra 1024").assert(0, &["the driver never looked"]);
    with("2(157) extra 1025").assert(1, &[FROM_GUEST, "all 1025 blocks"]);
    with("19(140) extra 1025").assert(0, &["the driver never looked"]);
}

#[test]
fn the_user_may_say_what_to_compare() {
    let guest = without(GUEST, "input_ibhdr");
    diff(DEVICE, &guest).assert(1, &["name the others with --only"]);
    diff_with("--partial", DEVICE, without(GUEST, "hfi1_sdma_descriptor")).assert(1, &[FROM_GUEST]);
    diff_with("--only ctxt,*_output_ibhdr", DEVICE, &guest).assert(0, &["--only does not name them"]);
    diff_with("--only ctxt --only rx", DEVICE, &guest).assert(1, &[FROM_GUEST]);
    diff_with("--only *,hfi=1", without(DEVICE, "[hfi1_0]"), GUEST).assert(0, &[]);
    diff_with("--only *,hfi=0", without(DEVICE, "[hfi1_0]"), GUEST).assert(1, &[FROM_DEVICE]);
    diff_with("--only error", DEVICE, GUEST).assert(2, &["nothing to compare"]);
    diff_with("--only rx,ctxt=1", DEVICE, GUEST).assert(2, &["use hfi=N"]);
}

#[test]
fn a_header_that_its_file_belies_excuses_nothing() {
    let guest = "# hfi1-sim collects HFI1_UCTXTDATA\n".to_owned() + &without(GUEST, "input_ibhdr");
    diff(DEVICE, guest).assert(1, &[FROM_GUEST]);
}
