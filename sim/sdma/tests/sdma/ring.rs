//! Gathering, the head, and generations.

use std::collections::VecDeque;

use hfi1_bus::testbench::seeded;
use hfi1_csr::reg::*;
use hfi1_time::Span;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::rig::*;

/// Overwrites the packets that the head has passed, as a driver may, and checks where the head stands.
fn reclaim(rig: &mut Rig, pending: &mut VecDeque<Vec<u128>>) {
    let mut retired = rig.filled - pending.iter().map(Vec::len).sum::<usize>();
    while retired % rig.slots != rig.head() {
        for descriptor in pending.pop_front().expect("a head between two packets, and not past the tail") {
            let address = descriptor as u32 as usize;
            let bytes = (descriptor >> 48) as usize & 0x3fff;
            rig.bench.host.memory[address..][..bytes].fill(0xee);
            rig.bench.host.memory[RING + retired % rig.slots * 16..][..16].fill(0xee);
            retired += 1;
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_split_into_descriptors_gives_the_same_packet(
        dwords in prop_oneof![2..30_usize, 2..4096_usize],
        cuts in vec(prop_oneof![0..12_usize, any::<usize>()], 0..64),
        sent_before in 0..128_usize,
    ) {
        let mut rig = Rig::running(128);
        rig.send(sent_before);
        let descriptors = rig.scatter(&image(dwords, 0), &cuts);
        rig.submit(&descriptors);
        prop_assert_eq!(rig.drain(), [image(dwords, 0)]);
    }

    #[test]
    fn the_head_moves_forward_and_only_past_memory_that_has_been_read(
        slots in prop_oneof![Just(64_usize), Just(192)],
        memory_blocks in 0..40_u64,
        steps in vec((2..200_usize, vec(any::<usize>(), 0..12), 0..500_u64, any::<bool>()), 0..150),
    ) {
        let mut rig = Rig::running(slots);
        rig.set(SEND_DMA_MEMORY, memory_blocks << 16);
        let mut pending = VecDeque::new();
        let mut submitted = Vec::new();
        let mut sent = Vec::new();
        for (dwords, cuts, nanos, port_is_free) in steps {
            if pending.iter().map(Vec::len).sum::<usize>() + cuts.len() + 1 < slots {
                let image = image(dwords, submitted.len());
                let descriptors = rig.scatter(&image, &cuts);
                rig.submit(&descriptors);
                pending.push_back(descriptors);
                submitted.push(image);
            }
            rig.bench.wait(Span::nanos(nanos));
            sent.extend(port_is_free.then(|| rig.depart_after(Span::ZERO)).flatten());
            reclaim(&mut rig, &mut pending);
        }
        sent.extend(rig.drain());
        prop_assert_eq!(sent, submitted);
        prop_assert_eq!(rig.head(), rig.filled % slots);
        prop_assert_eq!(rig.bench.backplane.counters.sdma_ring_wraps as usize, rig.filled / slots);
    }

    #[test]
    fn a_descriptor_passes_only_with_the_generation_of_its_lap(
        lap in 0..6_usize,
        slot in 59..64_usize,
        culprit in 0..4_usize,
        flipped_bits in 0..4_u128,
    ) {
        let mut rig = Rig::running(64);
        rig.send(lap * 64 + slot);
        let mut descriptors = rig.scatter(&image(16, 0), &[10, 20, 30]);
        descriptors[culprit] |= flipped_bits << GENERATION_SHIFT;
        rig.submit(&descriptors);
        let outcome = (rig.drain().len(), rig.get(SEND_DMA_ENG_ERR_STATUS), rig.head());
        prop_assert_eq!(outcome, if flipped_bits == 0 { (1, 0, (slot + 4) % 64) } else { (0, 1 << 1, slot) });
    }
}

#[test]
fn generations_count_once_checking_is_on_and_start_from_the_loaded_one() {
    let mut rig = Rig::running(64);
    for (len_gen, generation, sent) in [(0, 3, 1), (6, 2, 1), (4, 2, 1), (4, 0, 0)] {
        rig.set(SEND_DMA_LEN_GEN, 64 | len_gen << 16);
        rig.post(generation << GENERATION_SHIFT);
        assert_eq!(rig.drain().len(), sent, "generation {generation} after {len_gen} in LenGen");
    }
}

#[test]
fn a_packet_waits_for_its_last_descriptor() {
    let mut rig = Rig::running(64);
    let descriptors = rig.scatter(&image(16, 0), &[20]);
    rig.submit(&descriptors[..1]);
    assert_eq!((rig.drain().len(), rig.head()), (0, 0));
    rig.submit(&descriptors[1..]);
    assert_eq!(rig.drain(), [image(16, 0)]);
}

#[test]
fn a_packet_takes_one_read_for_its_descriptors_and_one_for_its_data() {
    let mut rig = Rig::running(64);
    rig.post(0);
    let latency = rig.bench.world.timing.dma_read_latency;
    assert_eq!(rig.queued_after(latency * 2), 0);
    assert_eq!(rig.queued_after(Span::nanos(50)), 1);
}

#[test]
fn a_stalled_port_stops_the_head_once_the_engines_memory_is_full() {
    let mut rig = Rig::running(512);
    rig.set(SEND_DMA_MEMORY, 3 << 16);
    let posted: Vec<_> = (0..511).map(|_| rig.post(0)).collect();
    assert_eq!((rig.queued_after(Span::millis(1)), rig.head()), (3, 3));
    assert!(rig.get(SEND_DMA_DESC_FETCHED_CNT) < 200, "the engine reads only so far ahead");
    assert_eq!(rig.drain(), posted);
}

#[test]
fn descriptors_are_fetched_in_one_read_of_sixteen_bytes_each() {
    let mut rig = Rig::running(64);
    let descriptors = rig.scatter(&image(16, 0), &[8, 16, 24, 32]);
    rig.submit(&descriptors);
    let like_read = Rig::running(64).bench.call(|_, bus| bus.start_read(5 * 16));
    assert_eq!(rig.bench.world.scheduler.next_due(), Some(like_read));
}
