//! Verbs between two HFIs, and the device's account of them.

use crate::guest::{Guest, WITH_AHG_AND_TID_RDMA, beside_others};

#[test]
fn every_verb_moves_the_right_bytes_and_every_queue_wraps() {
    let mut guest =
        Guest::boot_with(beside_others(), "--strict --trace ctxt,*_ibhdr,credit_return,hfi1_sdma_descriptor");
    for line in ["RTL silicon", "8051 firmware version 1.27.0", "PCIe,8000MHz,x16"] {
        assert_eq!(guest.file("console.log").matches(line).count(), 2, "{line}");
    }

    let checked = guest.sh("hfi1-sim verbs-check");
    assert_eq!(checked.output.matches(" ok ").count(), 13, "{}", checked.output);
    checked.counters.assert_each_moved(&["pio_packets", "sdma_packets", "rx_packets"]);

    let tools = guest.sh(include_str!("jobs/verbs.sh")).counters;
    tools.assert_each_moved(&["pio_ring_wraps", "credit_counter_wraps", "sdma_ring_wraps"]);
    tools.assert_each_moved(&["header_queue_wraps", "eager_ring_wraps"]);
    assert_eq!(tools.total("pio_packets") + tools.total("sdma_packets"), tools.total("rx_packets"));

    tid_rdma_and_ahg_work_after_a_reload(&mut guest);
    guest.sh("ipoib_up; ping -c 3 -i 0.2 10.0.0.2").counters.assert_each_moved(&["rx_rsm_steered"]);
    guest.power_off();
    guest.assert_quiet_kernel(&[]);
    guest.assert_no_complaints();

    for (event, text) in [
        ("pio_output_ibhdr", "op:0x14,RC_FETCH_ADD"),
        ("ack_output_ibhdr", "op:0x11,RC_ACKNOWLEDGE"),
        ("sdma_output_ibhdr", "op:0x0e,RC_RDMA_READ_RESPONSE_MIDDLE"),
        ("input_ibhdr", "[hfi1_1] (IB) len:1032 sc:0 dlid:0x0003 slid:0x0002"),
        ("input_ibhdr", "(EXPECTED)"),
        ("credit_return", "hw_free"),
        ("hfi1_sdma_descriptor", "len:4096"),
        ("hfi1_uctxtdata", "rcvhdr_cnt:2048"),
        ("hfi1_ctxt_info", "egrtids:32, egr_size:262144"),
        ("ctxt_rsm_hist", "packet[3]("),
    ] {
        assert!(guest.events(event).iter().any(|line| line.contains(text)), "no {event} with {text:?}");
    }
    assert_eq!(guest.events("interrupt"), [""; 0], "an event that was not asked for");
}

fn tid_rdma_and_ahg_work_after_a_reload(guest: &mut Guest) {
    guest.sh(&format!("reload {WITH_AHG_AND_TID_RDMA}; await_ports"));
    // The driver uses TID RDMA for whole pages only, from 256 KiB up.
    for (tool, receiver) in [("ib_write_bw", 0), ("ib_read_bw", 1)] {
        let counters = guest.sh(&format!("pair {tool} -F -n 20 -s 1048576 -t 2")).counters;
        assert!(counters.each("rx_expected")[receiver] >= 10 * 128, "{tool}: {counters:?}");
    }
    assert_ne!(guest.sh("hfi1-sim verbs-check --transport rc").counters.total("rx_expected"), 0);

    let edited = |guest: &Guest| {
        guest.events("hfi1_sdma_descriptor").iter().filter(|line| line.contains("amode:4")).count()
    };
    let before = edited(guest);
    guest.sh("psm2 -I 2 -S 1048576").counters.assert_each_moved(&["rx_expected", "rx_suppressed"]);
    assert!(edited(guest) > before, "user SDMA has not used AHG");
}
