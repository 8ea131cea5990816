//! More guests than one serial controller has ports for.

use crate::guest::Guest;

#[test]
fn twenty_six_guests_come_up_on_a_fat_tree() {
    let mut guest = Guest::boot("--nodes 26 --cpus 1 --topology fat-tree:96");
    let step = guest.sh("for node in $(seq 25); do on n$node hostname; ping -c 1 -W 30 n$node; done");
    step.assert_printed(&["n25\n"]).counters.assert_each_moved(&["sdma_packets", "rx_packets"]);
    guest.power_off();
}
