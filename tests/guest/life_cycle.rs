//! Things that happen to a running card. Traffic must flow again after each.

use crate::guest::Guest;

/// Starts a transfer that would go on for a minute, with its processes in `$load`, and waits until it runs.
const START_LOAD: &str = "
    sent() { cat /sys/class/infiniband/hfi1_1/ports/1/hw_counters/TxPkt; }
    enough=$(($(sent) + 1000))
    $tool $server > /dev/null & load=$!
    await_listener $port
    HFI_UNIT=1 $tool $client 127.0.0.1 > /dev/null & load=\"$load $!\"
    while [ $(sent) -lt $enough ]; do kill -0 $load; sleep 0.2; done";
const VERBS: &str = "tool='ib_write_bw -F -D 60 -s 65536' server='-d hfi1_0' client='-d hfi1_1' port=18515";
const PSM2: &str = "export PSM2_DEVICES=self,hfi HFI_NO_CPUAFFINITY=1 HFI_UNIT=0
    tool='fi_pingpong -p psm2 -e rdm -I 10000 -S 1048576' server= client= port=47592";
const KILL_LOAD: &str = "kill -9 $load 2> /dev/null || true; wait";

pub(crate) fn a_killed_process_harms_nobody(guest: &mut Guest) {
    guest.sh(&format!("{VERBS}{START_LOAD}\n{KILL_LOAD}")).counters.assert_each_moved(&["rx_packets"]);
    guest.sh(&format!("{PSM2}{START_LOAD}\n{KILL_LOAD}")).counters.assert_each_moved(&["rx_expected"]);
    guest.assert_traffic_flows();
    guest.sh("psm2 -I 1 -S 1048576").counters.assert_each_moved(&["rx_expected"]);
}

pub(crate) fn a_link_bounce_under_load_freezes_and_recovers(guest: &mut Guest) {
    let counters = guest.sh(&format!("{VERBS}{START_LOAD}\nbounce 1; bounce 0\n{KILL_LOAD}")).counters;
    assert_eq!(counters.each("freezes"), [1, 1]);
    guest.assert_traffic_flows();
}

pub(crate) fn the_driver_binds_again(guest: &mut Guest) {
    let step = guest.sh(
        "cd /sys/bus/pci/drivers/hfi1; function=$(basename $(realpath /sys/class/infiniband/hfi1_1/device))
        echo $function > unbind; test ! -e /sys/class/infiniband/hfi1_1; echo $function > bind; await_ports",
    );
    assert_ne!(step.counters.each("mad_packets")[1], 0);
    guest.assert_traffic_flows();
}

pub(crate) fn a_rogue_process_halts_only_its_own_context(guest: &mut Guest) {
    guest.put("/tmp/rogue.py", include_str!("jobs/rogue.py"));
    let step = guest.sh("psm2 -I 2000 -S 64 & neighbour=$!; python3 /tmp/rogue.py; wait $neighbour");
    step.assert_printed(&["survived"]).counters.assert_each_moved(&["pio_packets"]);
    let context = step.output.split("send context ").nth(1).unwrap().split_whitespace().next().unwrap();
    let halts: Vec<_> =
        guest.events("driver_mistake").into_iter().filter(|line| line.contains("halted")).collect();
    assert!(halts.len() >= 2, "{halts:?}");
    assert!(
        halts.iter().all(|line| line.starts_with(&format!("[hfi1_0] send context {context} "))),
        "{halts:?}"
    );
    assert!(guest.events("packet_dropped").iter().any(|line| line.ends_with("refused it: JOB_KEY")));
    guest.assert_traffic_flows();
}
