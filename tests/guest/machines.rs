//! Other fabrics and other machines.

use crate::guest::{Guest, PACKAGES};
use crate::kernel_log::{Excuse, NFS_SERVER};

/// Each scenario takes seconds through a trapped BAR. These use PIO, SDMA, both kinds of receive, interrupts and the link.
const SCENARIOS: &str = "scenarios='send-check-halt credit-interrupt sdma-ahg expected-receive link-bounce'";

const RESETS_BY_VFIO: &[Excuse] = &[
    Excuse { text: ": resetting", reason: "Linux 7.3 warns before it resets a function for vfio-pci" },
    Excuse { text: ": reset done", reason: "Linux 7.3 warns after it has reset a function for vfio-pci" },
];

#[test]
fn a_simulator_on_the_root_bus_speaks_16b() {
    let mut guest = Guest::boot("--extended-lids --identity simulator --root-bus --trace input_ibhdr");
    let log = guest.file("console.log");
    assert!(log.contains("0000:00:") && log.contains("Functional simulator"), "{log}");
    assert!(!log.contains("Downloading") && !log.contains("8051 firmware version"), "{log}");

    let step = guest.sh(
        "cat /sys/class/infiniband/hfi1_1/ports/1/lid; hfi1-sim verbs-check --gid-index 1 --transport rc,ud",
    );
    step.assert_printed(&["0x100003"]).counters.assert_each_moved(&[
        "pio_packets",
        "sdma_packets",
        "rx_packets",
    ]);
    for opcode in ["RC_SEND_ONLY", "RC_RDMA_READ_RESPONSE_LAST", "UD_SEND_ONLY_WITH_IMMEDIATE"] {
        assert!(
            guest.events("input_ibhdr").iter().any(|line| line.contains("(16B)") && line.contains(opcode))
        );
    }
    guest.assert_no_complaints();
    guest.assert_quiet_kernel(&[]);

    guest.send("exit 7");
    assert_eq!(guest.exit_code(), 7);
}

#[test]
fn four_guests_run_mpi_and_nfs() {
    let mut guest = Guest::boot(&format!("{PACKAGES} --nodes 4 --topology fat-tree:72"));
    let on = "on n0 hostname; echo piped | on n1 'hostname; cat; echo $0 >&2; exit 3' || echo code $?; on n4 true || echo $?";
    guest.sh(on).assert_printed(&["n0\nn1\npiped\n", "code 3", "cannot reach 'n4'", "255"]);
    guest.sh("ping -c 2 -i 0.2 n1").counters.of_first(2).assert_each_moved(&["rx_rsm_steered"]);

    guest.sh("mpirun --allow-run-as-root --host n0,n1 hostname").assert_printed(&["n0\n", "n1\n"]);
    let netpipe =
        guest.sh("mpi --mca plm_ssh_agent on --host n0,n1 NPopenmpi -i -n 1 -p 0 -u 262144 -o /tmp/netpipe");
    assert_eq!(netpipe.output.matches("Integrity check passed").count(), 32, "{}", netpipe.output);
    netpipe.counters.of_first(2).assert_each_moved(&["pio_packets", "rx_expected"]);

    guest.put("/tmp/all_to_all.py", include_str!("jobs/all_to_all.py"));
    guest.sh("for node in n1 n2 n3; do scp /tmp/all_to_all.py $node:/tmp; done");
    let step = guest.sh("mpi --mca plm_ssh_agent on --host n0,n1,n2,n3 python3 /tmp/all_to_all.py");
    step.assert_printed(&["4 ranks agree"]).counters.assert_each_moved(&["pio_packets", "rx_expected"]);
    assert_eq!(step.counters.each("rx_packets").len(), 4);
    assert!(step.counters.of_switches("between_switches") > 100);

    guest.sh(&format!("on n1 '. {}; nfs_serve'", hfi1_smoke::PRELUDE_PATH));
    let counters = guest.sh("nfs_round_trip 3 n1:/export").counters.of_first(2);
    assert!(counters.each("rx_bytes").iter().all(|&bytes| bytes > 5_000_000), "{counters:?}");

    only_launches_use_the_management_network(&mut guest);

    guest.power_off();
    for node in 1..4 {
        assert!(guest.file(&format!("console.n{node}.log")).contains("reboot: Power down"));
    }
    guest.assert_no_complaints();
    guest.assert_quiet_kernel(&[NFS_SERVER]);
}

fn only_launches_use_the_management_network(guest: &mut Guest) {
    let sent = "cat /sys/class/net/eth0/statistics/tx_bytes";
    let over_tcp = "mpirun --allow-run-as-root --bind-to none --host n0,n1 --mca pml ob1 --mca btl tcp,self";
    let step = guest.sh(&format!(
        "before=$({sent}); {over_tcp} NPopenmpi -n 1 -p 0 -l 262144 -u 262144 -o /tmp/netpipe; test $(($({sent}) - before)) -lt 100000"
    ));
    step.counters.of_first(2).assert_each_moved(&["rx_rsm_steered"]);

    guest.sh("on n2 ping -c 1 n3-mgmt; ip route | tee /dev/stderr | wc -l | grep -x 2");
    let launch =
        "opaportconfig -h 1 disable; timeout -k 2 30 mpirun --allow-run-as-root --host n0,n1 hostname";
    guest.sh(launch).assert_printed(&["n0\n", "n1\n"]);
    guest.sh("! ping -c 1 -W 1 n1");
}

#[test]
fn on_linux_7_3_opa_fm_and_vfio_pci_drive_a_cable_behind_an_iommu() {
    let mut guest = Guest::boot(&format!("{PACKAGES} --kernel 7.3 --fabric cable --sm none --iommu"));
    assert!(guest.file("console.log").contains("Linux version 7.3."));
    guest
        .sh("await_ports INIT; cat /sys/class/infiniband/*/device/iommu_group/type")
        .assert_printed(&["DMA"]);
    guest.sh("start_opa_fm; await_ports").counters.assert_each_moved(&["mad_packets"]);
    guest.assert_traffic_flows();
    guest.sh("psm2 -I 1 -S 1048576").counters.assert_each_moved(&["rx_expected"]);
    guest.sh("bounce 1").counters.assert_each_moved(&["freezes", "mad_packets"]);
    assert!(guest.file("console.log").contains("Neighbor link down message"));
    guest.assert_traffic_flows();
    guest.assert_no_complaints();

    guest.sh("killall -9 sm");
    let scenarios = guest.sh(&format!("{SCENARIOS}\n{}", include_str!("jobs/vfio.sh")));
    scenarios.assert_printed(&["5 passed, 0 failed"]).counters.assert_each_moved(&["interrupts"]);
    assert!(["pio_packets", "sdma_packets"].iter().all(|name| scenarios.counters.total(name) > 0));

    guest.power_off();
    let allowed = "does not count: Event hfi1_txq_complete has double dereference";
    assert!(guest.messages().contains(allowed), "the built-in allowed warning is not named");
    guest.assert_quiet_kernel(&[RESETS_BY_VFIO]);
}

#[test]
fn a_time_scale_makes_a_slow_guest_run_out_of_credits_and_descriptors() {
    let mut guest = Guest::boot("--time-scale 10000 --trace hfi1_wantpiointr");
    let counters = guest.sh(include_str!("jobs/slow.sh")).counters;
    counters.assert_each_moved(&["pio_packets", "sdma_packets"]);
    assert_eq!(counters.total("rx_dropped") + counters.total("tx_dropped"), 0);
    assert!(guest.events("hfi1_wantpiointr").len() >= 50);
    guest.power_off();
    guest.assert_no_complaints();
    guest.assert_quiet_kernel(&[]);
}
