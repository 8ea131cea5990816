//! From stores to packets.

use hfi1_bus::testbench::seeded;
use hfi1_time::Span;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::rig::*;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn in_any_order_of_stores_packets_leave_in_ring_order_once_they_are_whole(
        packets in vec((2..70_usize, select(&[1, 4, 8, 16, 32, 64][..]), any::<u8>()), 1..6),
        spare_blocks in 0..3_usize,
        blocks_before in 0..30,
        order in vec(any::<u16>(), 97),
    ) {
        let depth = packets.iter().map(|(dwords, ..)| dwords.div_ceil(16)).sum::<usize>() + spare_blocks;
        let mut rig = Rig::new(depth, 1);
        for _ in 0..blocks_before {
            rig.send(1, 0);
            rig.bench.settle();
        }

        let mut images = Vec::new();
        let mut stores = Vec::new();
        let mut missing = Vec::new();
        for (packet, &(dwords, width, padding)) in packets.iter().enumerate() {
            images.push(image(dwords, 0, packet));
            let pieces = rig.reserve(&images[packet], width, padding);
            missing.push(pieces.len());
            stores.extend(order.iter().cycle().skip(stores.len()).zip(pieces).map(|(rank, piece)| (rank, packet, piece)));
        }
        stores.sort_by_key(|&(rank, ..)| rank);
        for (_, packet, store) in stores {
            rig.store(&store);
            missing[packet] -= 1;
            prop_assert_eq!(rig.queued().len(), missing.iter().take_while(|&&stores| stores == 0).count());
        }
        prop_assert_eq!(rig.drain(), images);
        prop_assert_eq!(rig.bench.take_reports(), [""; 0]);
    }

    #[test]
    fn the_wire_loses_the_pbc_and_only_9b_gains_an_icrc(dwords in 2..4096_usize, bypass: bool) {
        let mut rig = Rig::new(256, 1);
        rig.write(&image(dwords, if bypass { BYPASS } else { 0 }, 0));
        prop_assert_eq!(rig.queued()[0].0.wire_bytes(), 4 * dwords - if bypass { 8 } else { 4 });
    }
}

#[test]
fn a_packet_takes_time_to_reach_the_port() {
    let mut rig = Rig::new(4, 1);
    rig.write(&image(16, 0, 0));
    let latency = rig.bench.world.timing.pio_latency;
    assert_eq!(rig.queued_after(latency).len(), 0);
    assert_eq!(rig.queued_after(Span::nanos(20)).len(), 1);
}

#[test]
fn a_ring_wraps_at_its_depth_even_inside_a_packet() {
    let mut rig = Rig::new(18, 1);
    (0..11).for_each(|_| rig.send(5, 0));
    assert_eq!(rig.bench.backplane.counters.pio_ring_wraps, 3);
}

#[test]
fn neighbouring_rings_keep_their_bytes_apart() {
    let mut rig = Rig::new(2, 1);
    let first = rig.context;
    let slow = image(32, 0, 9);
    let stores = rig.reserve(&slow, 64, 0);
    rig.store(&stores[1]);
    rig.open(3, 3002, 2);
    rig.send(2, 0);

    rig.context = first;
    rig.store(&stores[0]);
    assert_eq!(rig.drain(), [slow]);
}
