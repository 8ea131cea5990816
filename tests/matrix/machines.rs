//! A real subnet manager, vfio-pci and a stretched clock.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::guest::{Guest, PACKAGES, qemu_of};

/// Each takes seconds through a trapped BAR. These use PIO, SDMA, both kinds of receive, interrupts and the link.
const SCENARIOS: &str = "scenarios='send-check-halt credit-interrupt sdma-ahg expected-receive link-bounce'";

#[test]
fn opa_fm_and_then_vfio_pci_drive_a_cable_behind_an_iommu_and_ctrl_c_leaves_no_qemu() {
    let mut guest = Guest::boot(&format!("{PACKAGES} --fabric cable --sm none --iommu"));
    guest
        .sh("await_ports INIT; cat /sys/class/infiniband/*/device/iommu_group/type")
        .assert_printed(&["DMA"]);
    guest.sh("start_opa_fm; await_ports").counters.assert_each_moved(&["mad_packets"]);
    guest.assert_traffic_flows();
    guest.sh("bounce 1").counters.assert_each_moved(&["freezes", "mad_packets"]);
    assert!(guest.file("console.log").contains("Neighbor link down message"));
    guest.assert_traffic_flows();
    guest.assert_no_complaints();

    guest.sh("killall -9 sm");
    let scenarios = guest.sh(&format!("{SCENARIOS}\n{}", include_str!("../guest/jobs/vfio.sh")));
    scenarios.assert_printed(&["5 passed, 0 failed"]).counters.assert_each_moved(&["interrupts"]);
    assert!(["pio_packets", "sdma_packets"].iter().all(|name| scenarios.counters.total(name) > 0));

    let qemu = qemu_of(&guest.run);
    kill_process(Pid::from_child(&guest.run), Signal::INT).unwrap();
    assert_eq!(guest.exit_code(), 130);
    assert!(!fs::exists(qemu).unwrap());
}

#[test]
fn a_time_scale_makes_a_slow_guest_run_out_of_credits_and_descriptors() {
    let mut guest = Guest::boot("--time-scale 10000 --trace hfi1_wantpiointr");
    let counters = guest.sh(include_str!("../guest/jobs/slow.sh")).counters;
    counters.assert_each_moved(&["pio_packets", "sdma_packets"]);
    assert_eq!(counters.total("rx_dropped") + counters.total("tx_dropped"), 0);
    assert!(guest.events("hfi1_wantpiointr").len() >= 50);
    guest.power_off();
    guest.assert_no_complaints();
}
