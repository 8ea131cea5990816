//! What halts an engine.

use hfi1_csr::reg::*;

use crate::rig::*;

/// Between two good packets, `provoke` sets just this error bit. The first goes out, and a restart mends all.
#[track_caller]
fn assert_halts(errors: u64, provoke: impl FnOnce(&mut Rig)) {
    let mut rig = Rig::running(128);
    let before = rig.post(0);
    provoke(&mut rig);
    assert_eq!(rig.drain(), [before]);
    rig.post(0);
    assert_eq!((rig.drain().len(), rig.head()), (0, 1));
    assert_eq!((rig.get(SEND_DMA_STATUS), rig.get(SEND_DMA_ENG_ERR_STATUS)), (HALTED, errors));
    assert!(rig.raised(ERROR_SOURCE));
    assert_eq!(rig.bench.backplane.counters.driver_mistakes, 1);

    rig.start();
    rig.send(2);
    assert_eq!(rig.get(SEND_DMA_ENG_ERR_STATUS), 0);
}

/// Where the first packet of a rig lies. Its PBC says 64 bytes.
const PACKET: usize = HEAP + 4;

#[track_caller]
fn assert_refused(errors: u64, descriptors: &[u128]) {
    assert_halts(errors, |rig| rig.submit(descriptors));
}

fn whole(address: usize, bytes: usize) -> u128 {
    descriptor(address, bytes) | FIRST | LAST
}

#[test]
fn a_packet_must_be_whole_dwords_within_the_limit_and_as_long_as_its_pbc_says() {
    for bytes in [63, 16_383] {
        assert_refused(1, &[whole(PACKET, bytes)]);
    }
    assert_refused(1 << 2, &framed(vec![descriptor(PACKET, 8192); 2]));
    for bytes in [0, 4, 60, 68] {
        assert_refused(1 << 7, &[whole(PACKET, bytes)]);
    }
}

#[test]
fn a_descriptor_must_be_of_this_lap() {
    assert_refused(1 << 1, &[whole(PACKET, 64) | 1 << GENERATION_SHIFT]);
}

#[test]
fn the_tail_must_lie_in_the_ring() {
    assert_halts(1 << 3, |rig| {
        rig.bench.settle();
        rig.set(SEND_DMA_TAIL, 128);
    });
}

#[test]
fn a_ring_must_not_shrink_from_under_its_head() {
    let mut rig = Rig::running(128);
    rig.send(70);
    rig.set(SEND_DMA_LEN_GEN, 64);
    rig.set(SEND_DMA_TAIL, 1);
    assert_eq!((rig.drain().len(), rig.get(SEND_DMA_ENG_ERR_STATUS)), (0, 1 << 3));
}

#[test]
fn the_first_flag_must_be_on_the_first_descriptor_only() {
    assert_refused(1 << 4, &[descriptor(PACKET, 64) | LAST]);
    assert_refused(1 << 4, &[descriptor(PACKET, 32) | FIRST, whole(PACKET, 32)]);
}

#[test]
fn data_and_descriptors_must_be_mapped() {
    assert_refused(0x21, &framed(vec![descriptor(PACKET, 32), descriptor(MEMORY - 31, 32)]));
    assert_halts(0x21, |rig| {
        rig.bench.settle();
        rig.set(SEND_DMA_BASE_ADDR, u64::MAX - 64);
        rig.post(0);
        rig.bench.settle();
        assert_eq!(rig.bench.backplane.counters.dma_faults, 1);
        rig.configure();
    });
}

#[test]
fn a_packet_has_at_most_64_descriptors() {
    let pieces = |count| framed((0..count).map(|at| descriptor(PACKET + at, usize::from(at < 64))).collect());
    assert_refused(1 << 8, &pieces(65));

    let mut rig = Rig::running(128);
    let packet = rig.post(0);
    rig.submit(&pieces(64));
    assert_eq!(rig.drain(), [packet.clone(), packet]);
}

#[test]
fn ahg_needs_a_known_mode_and_an_aligned_header_of_2_to_16_dwords() {
    assert_refused(1 << 10, &[whole(PACKET, 64) | ahg(5, 0, 0)]);
    assert_refused(1 << 11, &[whole(PACKET + 2, 64) | ahg(1, 0, 0)]);
    assert_refused(1 << 12, &[whole(PACKET, 68) | ahg(1, 0, 0)]);
    assert_refused(1 << 12, &[whole(0, 0) | ahg(2, 0, 1)]);
}
