//! The software that people run on the card, one row after another in one guest.

use crate::guest::{Guest, PACKAGES};
use crate::kernel_log::{Excuse, NFS_SERVER};
use crate::life_cycle;

const CONNECTED_MODE: &[Excuse] = &[
    Excuse {
        text: "will cause multicast packet drops",
        reason: "IPoIB warns whenever connected mode or its MTU is chosen",
    },
    Excuse {
        text: "Budget exhausted after napi rescheduled",
        reason: "ipoib_rx_poll and ipoib_tx_poll, unlike hfi1's own polls, go on polling after napi_schedule",
    },
];

#[test]
fn the_software_stack_runs_and_survives_its_life_cycle() {
    let mut guest = Guest::boot(&format!("{PACKAGES} --trace ctxt --module-param num_user_contexts=4"));
    tools_report_what_a_card_does(&mut guest);
    hardware_counters_agree_with_the_traffic(&mut guest);
    psm2_moves_checked_data(&mut guest);
    mpi_runs_over_psm2(&mut guest);
    ipoib_spreads_its_flows(&mut guest);
    rdma_cm_and_nfs_work(&mut guest);
    ipoib_works_in_connected_mode(&mut guest);
    guest.assert_quiet_kernel(&[NFS_SERVER, CONNECTED_MODE]);

    life_cycle::a_killed_process_harms_nobody(&mut guest);
    life_cycle::a_link_bounce_under_load_freezes_and_recovers(&mut guest);
    life_cycle::the_driver_binds_again(&mut guest);
    guest.assert_no_complaints();
    life_cycle::a_rogue_process_halts_only_its_own_context(&mut guest);
    guest.power_off();
    guest.assert_quiet_kernel(&[NFS_SERVER, CONNECTED_MODE]);
}

fn tools_report_what_a_card_does(guest: &mut Guest) {
    let port =
        ["Act: 25Gb", "Act: 4 ", "Act: 14-bit", "QSFP Copper,       1m", "P/N MODEL", "Link Quality: 5"];
    guest.sh("opainfo").assert_printed(&port);
    guest.sh("ibv_devinfo").assert_printed(&["1.27.0", "0x1175", "9456", "4096 (5)"]);
    guest.sh("lspci -vvv -d 8086:24f0").assert_printed(&[
        "(rev 11)",
        "pin A",
        "NoSoftRst+",
        "ExtTag+ AttnBtn- AttnInd- PwrInd- RBE+ FLReset+",
        "Speed 8GT/s, Width x16, ASPM L1",
        "Advanced Error Reporting",
        "Secondary PCI Express",
        "Transaction Processing Hints",
    ]);
    let sysfs = guest.sh("cd /sys/class/infiniband/hfi1_0; cat tempsense ports/1/rate ports/1/phys_state");
    sysfs.assert_printed(&["45.00 ", "100 Gb/sec (4X EDR)", "5: LinkUp"]);
}

fn hardware_counters_agree_with_the_traffic(guest: &mut Guest) {
    let names = ["ports/1/hw_counters/TxPkt", "ports/1/hw_counters/TxPktVL0", "hw_counters/DcXmitPkts"];
    let names = [names, ["ports/1/hw_counters/RxPkt", "hw_counters/DcRxPktVl0", "hw_counters/DcRcvPkts"]];
    let show = format!("cd /sys/class/infiniband/hfi1_0; cat {}", names.as_flattened().join(" "));
    let step = guest.sh(&format!("{show}; pair ib_read_bw -F -n 100 -s 20000 > /dev/null 2>&1; {show}"));
    let values: Vec<u64> = step.output.split_whitespace().map(|value| value.parse().unwrap()).collect();
    let moved: Vec<_> = values[6..].iter().zip(&values).map(|(after, before)| after - before).collect();
    let sent = step.counters.each("pio_packets")[0] + step.counters.each("sdma_packets")[0];
    assert_eq!(moved, [[sent; 3], [step.counters.each("rx_packets")[0]; 3]].as_flattened());
    assert!(sent >= 500, "{sent}");
}

fn psm2_moves_checked_data(guest: &mut Guest) {
    let small = guest.sh("psm2 -I 10 -S 1").counters;
    small.assert_each_moved(&["pio_packets", "rx_packets"]);
    guest.sh("psm2 -I 4 -S 40001").counters.assert_each_moved(&["sdma_packets"]);
    guest.sh("psm2 -I 1 -S 4194304").counters.assert_each_moved(&[
        "sdma_packets",
        "rx_expected",
        "rx_suppressed",
    ]);
}

fn mpi_runs_over_psm2(guest: &mut Guest) {
    let netpipe = guest.sh("mpi_on_both_hfis 2 NPopenmpi -i -n 1 -p 0 -u 1048576 -o /tmp/netpipe");
    assert_eq!(netpipe.output.matches("Integrity check passed").count(), 36, "{}", netpipe.output);
    netpipe.counters.assert_each_moved(&["pio_packets", "rx_expected"]);

    guest.put("/tmp/all_to_all.py", include_str!("jobs/all_to_all.py"));
    // One process compiles Python's modules much sooner than four at once.
    guest.sh("python3 -c 'import random, mpi4py'");
    let opened = |guest: &Guest| guest.events("hfi1_uctxtdata").len();
    for (sharing, contexts) in [("", 4), ("export PSM2_MAX_CONTEXTS_PER_JOB=2 PSM2_RANKS_PER_CONTEXT=2", 2)] {
        let before = opened(guest);
        let step = guest.sh(&format!("{sharing}\nmpi_on_both_hfis 4 python3 /tmp/all_to_all.py"));
        step.assert_printed(&["4 ranks agree"]).counters.assert_each_moved(&["pio_packets", "rx_expected"]);
        assert_eq!(opened(guest) - before, contexts);
    }
}

fn ipoib_spreads_its_flows(guest: &mut Guest) {
    guest.sh("ipoib_up; far iperf3 -s -D; far await_listener 5201");
    let step = guest.sh("ping -c 2 -i 0.2 -s 4000 10.0.0.2; iperf3 -c 10.0.0.2 -P 16 -n 2M -l 16K");
    step.counters.assert_each_moved(&["sdma_packets", "rx_rsm_steered"]);
    let histogram = guest.events("ctxt_rsm_hist").pop().unwrap();
    assert_eq!(histogram.matches('(').count(), 2, "a guest of two CPUs has two netdev contexts: {histogram}");
}

fn rdma_cm_and_nfs_work(guest: &mut Guest) {
    let rping = "far rping -s -a 10.0.0.2 -C 5 -V -S 4000 & server=$!
        for _ in $(seq 30); do sleep 0.5; rping -c -a 10.0.0.2 -C 5 -V -v -S 4000 && break; done; wait $server";
    guest
        .sh(rping)
        .assert_printed(&["rdma-ping-4"])
        .counters
        .assert_each_moved(&["sdma_packets", "mad_packets"]);

    guest.sh("nfs_serve");
    for (version, path) in [("3", "/export"), ("4.2", "/")] {
        let counters = guest.sh(&format!("far nfs_round_trip {version} 10.0.0.1:{path}")).counters;
        assert!(counters.each("rx_bytes").iter().all(|&bytes| bytes > 5_000_000), "{counters:?}");
        assert!(counters.total("rx_rsm_steered") < 200, "the file went over IPoIB: {counters:?}");
    }
    guest.sh("rpc.nfsd 0");
}

fn ipoib_works_in_connected_mode(guest: &mut Guest) {
    guest.sh("echo connected > /sys/class/net/ib0/mode; far sh -c 'echo connected > /sys/class/net/ib1/mode'
        ip link set ib0 mtu 65520; far ip link set ib1 mtu 65520; ping -c 2 -w 30 10.0.0.2");
    let counters = guest.sh("ping -c 2 -i 0.2 -s 60000 10.0.0.2; iperf3 -c 10.0.0.2 -n 4M").counters;
    assert!(counters.each("rx_bytes")[1] > 2_000_000, "{counters:?}");
    assert!(counters.total("rx_rsm_steered") < 20, "it went in datagrams: {counters:?}");
    guest.sh("killall iperf3; far ip link set ib1 down; ip link set ib0 down");
}
