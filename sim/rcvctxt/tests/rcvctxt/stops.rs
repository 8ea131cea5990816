//! Enables, disables and freezes.

use hfi1_csr::reg::*;

use crate::frames::*;
use crate::rig::*;

/// Context 1 has 31 packets on their way and holds one more, with one for context 0 behind it.
fn congested() -> Rig {
    let mut rig = Rig::new(HOLD_HEADERS);
    for context in [1; 32].into_iter().chain([0]) {
        rig.arrive(&Ib::send(context, 1024).frame());
    }
    rig
}

#[test]
fn a_disable_ends_the_contexts_dma_and_frees_the_port() {
    let mut rig = congested();
    rig.set(RCV_CTXT_CTRL, id(1), DMA_TAIL);
    assert_eq!(rig.fates(), [vec![None; 32], vec![Some(0)]].concat());
    assert_eq!(rig.take_writes(), [(buffer(0, 0), 1024), (queue(0) + 100, 20), (queue(0) + 120, 8)]);
    assert_eq!((rig.bench.backplane.counters.rx_dropped, rig.get(RCV_CTXT_STATUS, 1)), (32, 0));
}

#[test]
fn a_disable_spares_what_is_on_its_way_to_other_contexts() {
    let mut rig = congested();
    rig.set(RCV_CTXT_CTRL, id(0), 0);
    assert_eq!(rig.fates(), [Some(1); 31]);
}

#[test]
fn an_enable_zeroes_the_tails_and_starts_the_sequence_again() {
    let mut rig = congested();
    rig.bench.settle();
    rig.open(1, 0, 32, 32);
    rig.fates();
    assert_eq!([RCV_HDR_TAIL, RCV_EGR_INDEX_TAIL, RCV_EGR_OFFSET_TAIL].map(|tail| rig.get(tail, 1)), [0; 3]);
    assert_eq!(rig.deliver(1, &Ib::send(1, 4).frame()).unwrap().eager, Some((0, 0)));
}

#[test]
fn a_freeze_drops_what_waits_and_leaves_no_hole_in_a_queue() {
    let mut rig = congested();
    rig.bench.backplane.regs.set(CCE_STATUS, (), 0xf);
    rig.bench.call(|unit, bus| unit.receiver.freeze(bus));
    assert_eq!(rig.fates(), [vec![Some(1); 31], vec![None; 2]].concat());
    rig.bench.take_reports();
    rig.assert_drops(&Ib::send(0, 4).frame(), "is off");

    rig.bench.backplane.regs.set(CCE_STATUS, (), 0);
    assert_eq!(std::iter::from_fn(|| rig.poll(1)).count(), 31);
    rig.release(1);
    assert!(rig.deliver(1, &Ib::send(1, 4).frame()).is_some());
}

#[test]
fn a_context_without_a_header_queue_is_reported_and_stays_off() {
    for (register, value, name) in
        [(RCV_HDR_CNT, 0, "RCV_HDR_CNT[1]"), (RCV_HDR_ENT_SIZE, 3, "RCV_HDR_ENT_SIZE[1]")]
    {
        let mut rig = Rig::new(0);
        rig.set(RCV_CTXT_CTRL, id(1), 0);
        rig.set(register, id(1), value);
        rig.set(RCV_CTXT_CTRL, id(1), ENABLE);
        assert!(rig.bench.take_reports().concat().contains(name));
        rig.assert_drops(&Ib::send(1, 4).frame(), "disabled");
    }
}

#[test]
fn a_head_inside_an_entry_or_past_the_queue_is_reported() {
    let mut rig = Rig::new(0);
    for (head, reports) in [(31 * 32, 0), (1, 1), (32 * 32, 1)] {
        rig.set(RCV_HDR_HEAD, id(1), head);
        assert_eq!(rig.bench.take_reports().len(), reports);
    }
}

#[test]
fn a_freeze_gives_back_every_packet_before_a_reset_can_replace_the_unit() {
    let mut rig = congested();
    rig.bench.backplane.regs.set(CCE_STATUS, (), 0xf);
    rig.bench.call(|unit, bus| std::mem::take(&mut unit.receiver).freeze(bus));
    assert_eq!(rig.fates().len(), 33);
}
