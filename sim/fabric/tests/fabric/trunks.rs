//! Several switches: their links, the manager's routes over them, and their faults.

use hfi1_fabric::{End, Topology};
use hfi1_fault::FaultId;
use hfi1_time::Span;

use crate::administrator::{BROADCAST, join};
use crate::manager::activated;
use crate::rig::*;

/// Long enough for a link to train and for the manager to sweep.
const RECOVERY: Span = Span::millis(300);

/// HFIs 0 and 2 are on one edge, and 1 and 3 on the other.
fn tree() -> Topology {
    Topology::fat_tree(48).unwrap()
}

/// Sends a packet, and gives the HFIs that get it.
fn reached(rig: &mut Rig, from: usize, dlid: u16) -> Vec<usize> {
    rig.send(from, dlid, 0, 1, 0);
    rig.settle();
    (0..PORTS).flat_map(|port| vec![port; rig.consume(port).len()]).collect()
}

fn assert_all_reach_all(rig: &mut Rig) {
    for (from, to) in (0..PORTS).flat_map(|from| (0..PORTS).map(move |to| (from, to))) {
        assert_eq!(reached(rig, from, lid(to)), [to]);
    }
}

fn links_up(rig: &Rig) -> usize {
    rig.network.links(rig.world.scheduler.now()).iter().filter(|link| link.is_up).count()
}

#[test]
fn without_a_manager_the_links_train_and_the_switches_have_routes_and_flood_along_a_tree() {
    let mut rig = Rig::on(tree(), false, PORTS);
    assert_eq!((links_up(&rig), reached(&mut rig, 0, lid(1))), (PORTS, vec![]));
    rig.wait(RECOVERY);
    assert_eq!(links_up(&rig), PORTS + 48);
    assert_all_reach_all(&mut rig);
    assert_eq!(reached(&mut rig, 1, 0xc123), [0, 2, 3]);
}

#[test]
fn the_manager_brings_up_the_largest_fat_tree_and_then_falls_silent() {
    let mut rig = activated(Topology::fat_tree(1152).unwrap(), PORTS);
    assert_all_reach_all(&mut rig);
    rig.wait(Span::millis(2000));
    assert_eq!((rig.world.scheduler.next_due(), rig.network.counters().not_modelled), (None, 0));
}

#[test]
fn a_group_reaches_its_members_once_each_and_nobody_else() {
    let mut rig = activated(tree(), PORTS);
    let mlids = [0, 1, 3].map(|port| join(&mut rig, port, BROADCAST));
    assert_eq!((mlids, reached(&mut rig, 0, 0xc003)), ([Ok(0xc003); 3], vec![1, 3]));
    assert_eq!(reached(&mut rig, 0, 0xc002), []);
}

#[test]
fn traffic_goes_round_a_cut_link_and_a_dead_spine_and_comes_back() {
    for fault in
        ["link-down,switch=edge0,port=25", "cable-pull,switch=spine0,port=13", "link-down,switch=Spine 0"]
    {
        let mut rig = activated(tree(), PORTS);
        [0, 1].into_iter().for_each(|port| assert!(join(&mut rig, port, BROADCAST).is_ok()));
        rig.inject(1, fault);
        assert!(
            [(0, 1), (1, 0)].iter().any(|&(from, to)| reached(&mut rig, from, lid(to)).is_empty()),
            "{fault}"
        );
        rig.wait(PAUSE * 3);
        assert_all_reach_all(&mut rig);
        assert_eq!(reached(&mut rig, 0, 0xc003), [1]);
        assert!(links_up(&rig) < PORTS + 48);

        rig.network.lift(&mut rig.world, Some(FaultId(1)));
        rig.wait(RECOVERY);
        assert_eq!(links_up(&rig), PORTS + 48, "{fault}");
        assert_all_reach_all(&mut rig);
    }
}

#[test]
fn a_fault_of_a_port_waits_for_that_ports_packets_and_strikes_only_those() {
    let mut rig = Rig::on(tree(), false, PORTS);
    rig.wait(RECOVERY);
    rig.inject(1, "drop,switch=spine0,port=1,after-packets=2,count=1");
    let arrivals = [(2, 3), (2, 3), (0, 1), (0, 1), (2, 3), (0, 1), (0, 1)]
        .map(|(from, to)| reached(&mut rig, from, lid(to)).len());
    assert_eq!((arrivals, rig.network.counters().dropped), ([1, 1, 1, 1, 1, 0, 1], 1));
}

#[test]
fn a_links_load_has_the_traffic_and_the_wait_behind_a_stalled_receiver() {
    let mut rig = Rig::on(tree(), false, PORTS);
    rig.wait(RECOVERY);
    (0..20).for_each(|_| rig.send(0, lid(1), 0, 64, 0));
    rig.wait(Span::millis(1));
    let links = rig.network.links(rig.world.scheduler.now());
    let loads = links
        .iter()
        .flat_map(|link| link.ends.into_iter().zip(link.sent))
        .filter(|(_, load)| load.packets != 0);
    let (into_hfi, others): (Vec<_>, Vec<_>) = loads.partition(|(_, load)| load.wait > Span::micros(900));
    assert!(
        matches!(into_hfi[..], [(End::Switch(_, 1), load)] if load.packets == rig.cables[1].packets.len() as u64)
    );
    assert_eq!(others.len(), 3);
    assert!(others.iter().any(|&(end, load)| matches!(end, End::Hfi(_)) && load.bytes == 20 * 64 * 64));
}

#[test]
fn under_the_manager_a_jam_of_data_holds_up_no_management_packet_and_ends_with_its_lifetime() {
    let mut rig = activated(tree(), 2);
    // So many fill the HFI's buffer and that of its switch, and wait in the spine too.
    for _ in 0..80 {
        rig.send(0, lid(1), 0, 64, 0);
        rig.wait(Span::micros(1));
    }
    rig.send(0, lid(1), 15, 1, 0);
    rig.settle();
    let vls: Vec<_> = rig.cables[1].packets.iter().map(|packet| packet.vl().into_bits()).collect();
    assert_eq!((vls, rig.network.counters().dropped), ([&[0; 32][..], &[15]].concat(), 0));
    rig.wait(Span::millis(1000));
    assert_eq!(rig.network.counters().dropped, 80 - 32);
}
