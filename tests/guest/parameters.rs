//! The driver's parameters that change how it programs the chip, at their extremes.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::guest::{Guest, PACKAGES, beside_others, qemu_of};
use crate::kernel_log::Excuse;

/// Each is one load of the driver, with parameters that do not hide each other. `cap_mask` is 0x4c09008cb9a by default.
const SETTINGS: [&str; 7] = [
    "num_vls=1 num_sdma=1 krcvqs=1 max_mtu=4096 sdma_descq_cnt=64 desct_intr=1 piothreshold=0 cu=8 aspm=1 \
     loopback=3 pcie_target=0",
    // Tails and heads by DMA, AHG, and one packet for each eager buffer.
    "cap_mask=0x4c0150acb5f krcvqs=4,4,4,4 num_vls=4 rcvhdrcnt=16352 sdma_descq_cnt=32768 piothreshold=10240 \
     link_crc_mask=4 pcie_caps=0x51 pcie_target=2",
    "eager_buffer_size=33554432 rcvarr_split=99 sdma_idle_cnt=0 rcv_intr_count=255 rcv_intr_timeout=1000000",
    // Drop when full, 24-bit PSNs, no checks, no header suppression and no accelerated IPoIB.
    "cap_mask=0x80002082 user_credit_return_threshold=100 num_user_contexts=140 rcv_intr_count=0 \
     sdma_idle_cnt=1000000 desct_intr=65535 pcie_force=1 pcie_target=1",
    "rcvhdrcnt=64 eager_buffer_size=262144 rcvarr_split=1 rcv_intr_timeout=0 rcv_intr_count=1 \
     user_credit_return_threshold=0 aspm=2",
    NO_SDMA,
    SMALL_ENTRIES,
];
const NO_SDMA: &str = "cap_mask=0x4c09000cb98";
/// A header with a GRH does not fit in these entries, so there is no multicast and no IPoIB.
const SMALL_ENTRIES: &str = "hdrq_entsize=16";

const WARNINGS_OF_SETTINGS: &[Excuse] = &[
    Excuse {
        text: "requested too many RcvArray entries",
        reason: "the driver caps what rcvarr_split asks for",
    },
    Excuse { text: "turning dynamic off", reason: "dynamic mitigation needs a timeout and a count above 1" },
    Excuse { text: "unlocked secondary bus reset", reason: "pcie_force makes the driver reset its bus" },
];

#[test]
fn traffic_passes_with_every_setting() {
    let mut guest = Guest::boot_with(beside_others(), "--timeout 1800");
    for setting in SETTINGS {
        guest.sh(&format!("ip netns delete far || true; reload {setting}; await_ports"));
        let verbs = guest.sh("hfi1-sim verbs-check --transport rc,ud").counters;
        verbs.assert_each_moved(&["pio_packets", "rx_packets"]);
        assert_eq!(verbs.total("sdma_packets") == 0, setting == NO_SDMA);
        if setting.contains("aspm=1") {
            guest.sh("lspci -vv -d 8086:24f0").assert_printed(&["ASPM L1 Enabled"]);
        }
        guest.sh("psm2 -I 5 -S 1000; psm2 -I 1 -S 300000").counters.assert_each_moved(&["rx_packets"]);
        if setting != SMALL_ENTRIES {
            guest.sh("ipoib_up").counters.assert_each_moved(&["rx_packets"]);
        }
    }
    guest.power_off();
    guest.assert_no_complaints();
    guest.assert_quiet_kernel(&[WARNINGS_OF_SETTINGS]);
}

#[test]
fn a_port_in_either_loopback_is_its_own_neighbour_and_ctrl_c_leaves_no_qemu() {
    let mut guest = Guest::boot(&format!("{PACKAGES} --hfis 1 --module-param loopback=1 --iommu"));
    assert_traffic_loops_back(&mut guest);
    // The manager's end raises a trap, whose timer Linux 6.12 would leave running in the unloaded driver. It stops
    // within 0.54 s once the port has left Active.
    guest.sh("killall -9 sm; while pidof sm; do sleep 0.1; done
        opaportconfig bounce; await_ports INIT; sleep 1; reload loopback=2");
    guest.sh("grep -x 2 /sys/module/hfi1/parameters/loopback");
    assert_traffic_loops_back(&mut guest);

    let qemu = qemu_of(&guest.run);
    kill_process(Pid::from_child(&guest.run), Signal::INT).unwrap();
    assert_eq!(guest.exit_code(), 130);
    assert!(!fs::exists(qemu).unwrap());
    guest.assert_quiet_kernel(&[]);
}

#[test]
fn a_simulators_port_in_loopback_is_its_own_neighbour() {
    let mut guest =
        Guest::boot(&format!("{PACKAGES} --hfis 1 --module-param loopback=1 --identity simulator"));
    assert_traffic_loops_back(&mut guest);
    guest.send("exit 0");
    assert_eq!(guest.exit_code(), 0);
    guest.assert_quiet_kernel(&[]);
}

fn assert_traffic_loops_back(guest: &mut Guest) {
    guest.sh("await_ports INIT
        sed -i 's|<!-- *<LoopbackMode>.*|<LoopbackMode>1</LoopbackMode>|; s|<LoopbackMode>0|<LoopbackMode>1|' /etc/opa-fm/opafm.xml
        start_opa_fm; await_ports");
    let step = guest.sh("hfi1-sim verbs-check hfi1_0 hfi1_0 --transport rc");
    step.counters.assert_each_moved(&["pio_packets", "sdma_packets", "rx_packets"]);
    guest.assert_no_complaints();
}
