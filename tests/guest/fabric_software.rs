//! OPX, MPICH, two rails and storage, between two guests that have two HFIs each.

use crate::guest::{Counters, Guest, beside_others};

const OPTIONS: &str = "--nodes 2 --hfis 2 --opx --timeout 1500 --package openmpi-bin --package netpipe-openmpi \
    --package mpich --package netpipe-mpich2 --package nvme-cli --package fio";
/// A size above those that go by PIO anyway.
const NETPIPE: &str = "-i -n 1 -p 0 -l 131072 -u 131072 -o /tmp/netpipe";
/// The first HFI of each guest.
const FIRST_RAIL: [usize; 2] = [0, 2];
const OUTAGE: &str = "link-down,hfi=0,after-packets=300,for=2s";

#[test]
fn opx_mpich_two_rails_and_storage_work_between_guests() {
    let mut command = beside_others();
    // No other run could fill the usual cache while OPX is built.
    command.env("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/opx-cache"));
    let mut guest = Guest::boot_with(command, OPTIONS);
    opx_takes_each_path_and_outlasts_faults(&mut guest);

    let mpich = "UCX_TLS=rc_verbs,ud_verbs,self UCX_NET_DEVICES=hfi1_0:1 mpirun.mpich -hosts n0,n1 -iface eth0 NPmpich2";
    assert!(has_moved(&netpipe(&mut guest, mpich), "sdma_packets"));
    let two_rails =
        "mpi --host n0,n1 -x PSM2_MULTIRAIL=1 NPopenmpi -i -n 1 -p 0 -l 1048576 -u 1048576 -o /tmp/netpipe";
    guest
        .sh(two_rails)
        .assert_printed(&["Integrity check passed"])
        .counters
        .assert_each_moved(&["rx_expected"]);

    disks_outlast_an_outage(&mut guest);
    guest.power_off();
    assert_eq!(Counters::read(guest.folder()).total("driver_mistakes"), 0);
}

#[track_caller]
fn netpipe(guest: &mut Guest, launch: &str) -> Counters {
    let step = guest.sh(&format!("{launch} {NETPIPE}"));
    assert_eq!(step.output.matches("Integrity check passed").count(), 1, "{}", step.output);
    step.counters
}

fn has_moved(counters: &Counters, name: &str) -> bool {
    FIRST_RAIL.iter().all(|&hfi| counters.each(name)[hfi] > 0)
}

fn opx_takes_each_path_and_outlasts_faults(guest: &mut Guest) {
    let mpi = |options: &str| format!("mpi_opx --host n0,n1 -x FI_OPX_HFI_SELECT=0 {options} NPopenmpi");
    for (options, path) in [
        ("", [true, true, true]),
        ("-x FI_OPX_TID_DISABLE=1", [true, true, false]),
        ("-x FI_OPX_SDMA_DISABLE=1", [true, false, false]),
    ] {
        let counters = netpipe(guest, &mpi(options));
        // IPoIB may send a few packets by SDMA at any time.
        let is_used = |name| has_moved(&counters, name) && counters.total(name) > 50;
        assert_eq!(["pio_packets", "sdma_packets", "rx_expected"].map(is_used), path, "{counters:?}");
    }
    for (kind, fault) in [("drop", "drop,rate=2%"), ("link-down", OUTAGE)] {
        let counters = netpipe(guest, &format!("hfi1-sim fault {fault}; {}", mpi("")));
        assert!(counters.fired(kind) > 0 && has_moved(&counters, "rx_expected"), "{counters:?}");
        guest.sh("hfi1-sim fault clear; await_ports");
    }
    let fabtest = guest.sh("fabtest fi_rdm_tagged_pingpong -v -I 2 -w 0 -S 262144").counters;
    fabtest.of_first(2).assert_each_moved(&["sdma_packets", "rx_expected"]);
}

fn disks_outlast_an_outage(guest: &mut Guest) {
    guest.sh("on n1 'set -e; . /usr/share/hfi1-sim/prelude.sh; nvme_serve 10.100.0.2'; modprobe nvme-rdma");
    let nvme = "nvme connect -t rdma -a 10.100.0.2 -s 4420 -n ram --reconnect-delay 1 --keep-alive-tmo 120";
    for (attach, disk) in [(nvme, "/dev/nvme0n1"), ("srp_attach n1", "/dev/sda")] {
        guest.sh(&format!("{attach}; await_disk {disk}"));
        let counters =
            guest.sh(&format!("hfi1-sim fault {OUTAGE}; verify_disk {disk}; await_ports")).counters;
        assert_eq!(counters.fired("link-down"), 1);
        assert!(FIRST_RAIL.iter().all(|&hfi| counters.each("rx_bytes")[hfi] > 16 << 20), "{counters:?}");
    }
    // Without its target, an initiator would hold up the power-off.
    guest.sh("nvme disconnect -n ram; rmmod ib_srp");
}
