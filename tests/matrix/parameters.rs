//! The driver's parameters that change how it programs the chip, at their extremes.

use std::panic::{self, AssertUnwindSafe};

use crate::guest::{Guest, PACKAGES};

/// Each is one load of the driver. `cap_mask` is 0x4c09008cb9a by default.
const SETTINGS: &[&str] = &[
    "num_vls=1 num_sdma=1 krcvqs=1 max_mtu=4096 sdma_descq_cnt=64 desct_intr=1 piothreshold=0 cu=8 aspm=1",
    "rcvhdrcnt=64 eager_buffer_size=262144 rcvarr_split=1 rcv_intr_timeout=0 rcv_intr_count=1 user_credit_return_threshold=0 aspm=2",
    "krcvqs=4,4,4,4 num_vls=4 rcvhdrcnt=16352 sdma_descq_cnt=32768 piothreshold=10240 link_crc_mask=4 pcie_caps=0x51",
    "eager_buffer_size=33554432 rcvarr_split=99 sdma_idle_cnt=0 rcv_intr_count=255 rcv_intr_timeout=1000000",
    "num_user_contexts=140 rcv_intr_count=0 sdma_idle_cnt=1000000 desct_intr=65535 pcie_force=1",
    // Tails and heads by DMA, AHG, and one packet for each eager buffer.
    "cap_mask=0x4c0150acb5f pcie_target=2",
    // Drop when full, 24-bit PSNs, no checks, no header suppression and no accelerated IPoIB.
    "cap_mask=0x80002082 user_credit_return_threshold=100 pcie_target=1",
    NO_SDMA,
    SMALL_ENTRIES,
    "loopback=3 pcie_target=0",
];
const NO_SDMA: &str = "cap_mask=0x4c09000cb98";
/// A header with a GRH does not fit in these, so there is no multicast and no IPoIB.
const SMALL_ENTRIES: &str = "hdrq_entsize=16";

/// `HFI1_SIM_TEST_SETTINGS` narrows it to the settings that contain one of its comma-separated texts.
#[test]
fn traffic_passes_with_every_setting() {
    let mut guest = Guest::boot("--timeout 1200");
    let mut passes = |setting: &str| {
        let attempt = || {
            guest.sh(&format!("ip netns delete far || true; reload {setting}; await_ports"));
            let verbs = guest.sh("hfi1-sim verbs-check --transport rc,ud").counters;
            verbs.assert_each_moved(&["pio_packets", "rx_packets"]);
            assert_eq!(verbs.total("sdma_packets") == 0, setting == NO_SDMA);
            guest.sh("psm2 -I 5 -S 1000; psm2 -I 1 -S 300000").counters.assert_each_moved(&["rx_packets"]);
            if setting != SMALL_ENTRIES {
                guest.sh("ipoib_up").counters.assert_each_moved(&["rx_packets"]);
            }
        };
        panic::catch_unwind(AssertUnwindSafe(attempt)).is_ok()
    };
    let chosen = std::env::var("HFI1_SIM_TEST_SETTINGS").unwrap_or_default();
    let chosen = SETTINGS.iter().filter(|setting| chosen.split(',').any(|part| setting.contains(part)));
    let failed: Vec<_> = chosen.filter(|setting| !passes(setting)).collect();
    assert!(failed.is_empty(), "{failed:#?}");
    guest.assert_no_complaints();
    guest.power_off();
}

#[test]
fn a_port_in_loopback_is_its_own_neighbour() {
    for options in [
        "--module-param loopback=1",
        "--module-param loopback=2",
        "--module-param loopback=1 --identity simulator",
    ] {
        let mut guest = Guest::boot(&format!("{PACKAGES} --hfis 1 {options}"));
        guest.sh("await_ports INIT
            sed -i 's|<!-- *<LoopbackMode>.*|<LoopbackMode>1</LoopbackMode>|; s|<LoopbackMode>0|<LoopbackMode>1|' /etc/opa-fm/opafm.xml
            start_opa_fm; await_ports");
        let step = guest.sh("hfi1-sim verbs-check hfi1_0 hfi1_0 --transport rc");
        step.counters.assert_each_moved(&["pio_packets", "sdma_packets", "rx_packets"]);
        guest.assert_no_complaints();
        guest.send("exit 0");
        assert_eq!(guest.exit_code(), 0);
    }
}
