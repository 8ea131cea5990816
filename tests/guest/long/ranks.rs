//! Four ranks under opa-fm.

use crate::guest::{Guest, PACKAGES, take_turn};
use crate::ranks::mpirun;

#[test]
fn opa_fm_runs_a_fat_tree_on_four_ranks_and_routes_round_a_dead_spine() {
    let _turn = take_turn();
    let options = format!("{PACKAGES} --nodes 4 --cpus 1 --topology fat-tree:96 --sm opa-fm");
    let mut guest = Guest::boot_with(mpirun(4), &options);
    guest.sh("opafabricinfo").assert_printed(&["Number of HFIs: 4", "Number of Switches: 6"]);

    guest.put("/tmp/all_to_all.py", include_str!("../jobs/all_to_all.py"));
    guest.sh("for node in n1 n2 n3; do scp /tmp/all_to_all.py $node:/tmp; done");
    let all_to_all = "mpi --mca plm_ssh_agent on --host n0,n1,n2,n3 python3 /tmp/all_to_all.py";
    let step = guest.sh(all_to_all);
    step.assert_printed(&["4 ranks agree"]).counters.assert_each_moved(&["pio_packets", "rx_expected"]);
    assert!(step.counters.of_switches("between_switches") > 100);
    guest.assert_no_complaints();

    let step = guest.sh("on n3 hfi1-sim fault link-down,switch=spine1
        timeout 120 sh -c 'until opafabricinfo | grep \"Switches: 5\"; do sleep 1; done'
        for node in n1 n2 n3; do timeout 60 sh -c \"until ping -c 1 -W 2 $node; do :; done\"; done");
    assert_eq!(step.counters.fired("link-down"), 1);
    guest.sh(all_to_all).assert_printed(&["4 ranks agree"]).counters.assert_each_moved(&["rx_expected"]);
    guest.power_off();
}
