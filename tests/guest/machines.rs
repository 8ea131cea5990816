//! Other fabrics and other machines.

use crate::guest::{Guest, PACKAGES};

#[test]
fn a_simulator_on_the_root_bus_speaks_16b_and_a_kernel_warning_gives_123() {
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

    // Mapping RAM outside its image as if it were a device makes the kernel warn.
    guest.send("modprobe phram phram=x,0x20000000,1Mi; exit 7");
    assert_eq!(guest.exit_code(), 123);
}

#[test]
fn two_guests_run_mpi_and_nfs() {
    let mut guest = Guest::boot(&format!("{PACKAGES} --nodes 2"));
    let on = "on n0 hostname; echo piped | on n1 'hostname; cat; echo $0 >&2; exit 3' || echo code $?; on n2 true || echo $?";
    guest.sh(on).assert_printed(&["n0\nn1\npiped\n", "code 3", "cannot reach 'n2'", "255"]);
    guest.sh("ping -c 2 -i 0.2 n1").counters.assert_each_moved(&["rx_rsm_steered"]);

    let netpipe =
        guest.sh("mpi --mca plm_ssh_agent on --host n0,n1 NPopenmpi -i -n 1 -p 0 -u 262144 -o /tmp/netpipe");
    assert_eq!(netpipe.output.matches("Integrity check passed").count(), 32, "{}", netpipe.output);
    netpipe.counters.assert_each_moved(&["pio_packets", "rx_expected"]);

    guest.sh("mpirun --allow-run-as-root --host n0,n1 hostname").assert_printed(&["n0\n", "n1\n"]);
    guest.sh("scp /tmp/prelude.sh n1:/tmp; on n1 '. /tmp/prelude.sh; nfs_serve'");
    let counters = guest.sh("nfs_round_trip 3 n1:/export").counters;
    assert!(counters.each("rx_bytes").iter().all(|&bytes| bytes > 5_000_000), "{counters:?}");

    guest.power_off();
    assert!(guest.file("console.n1.log").contains("reboot: Power down"));
    guest.assert_no_complaints();
}
