//! The driver's state machine, as the engine sees it.

use hfi1_csr::reg::*;
use hfi1_time::Span;

use crate::rig::*;

#[test]
fn start_up_is_a_halt_with_its_error_then_a_clean_up_then_the_enable() {
    let mut rig = Rig::configured(64);
    rig.set(SEND_DMA_CTRL, HALT);
    assert_eq!((rig.get(SEND_DMA_STATUS), rig.get(SEND_DMA_ENG_ERR_STATUS)), (HALTED, 1 << 6));
    assert!(rig.raised(ERROR_SOURCE));
    rig.set(SEND_DMA_ENG_ERR_CLEAR, 1 << 6);
    rig.bench.settle();
    assert_eq!(rig.get(SEND_DMA_ENG_ERR_STATUS), 0, "the driver masks an error that comes back");

    rig.set(SEND_DMA_CTRL, CLEAN_UP | INTERRUPTS);
    assert_eq!(rig.get(SEND_DMA_STATUS), CLEANED_UP);
    rig.resume();
    rig.send(1);
    assert_eq!((rig.get(SEND_DMA_STATUS), rig.bench.take_reports()), (0, vec![]));
}

#[test]
fn a_disable_at_any_moment_stops_the_engine_and_an_enable_goes_on_from_the_head() {
    for nanos in (0..1500).step_by(50) {
        let mut rig = Rig::running(64);
        rig.send(62);
        let posted: Vec<_> = (0..5).map(|_| rig.post(0)).collect();
        let launched = rig.queued_after(Span::nanos(nanos));
        rig.set(SEND_DMA_CTRL, INTERRUPTS);
        assert_eq!(rig.queued_after(Span::millis(1)), launched);
        rig.set(SEND_DMA_CTRL, ENABLE | INTERRUPTS);
        assert_eq!(rig.drain(), posted);
    }
}

/// An engine with three packets sent, one in the port and one whose descriptor is on its way.
fn busy() -> Rig {
    let mut rig = Rig::running(64);
    rig.send(3);
    rig.post(0);
    rig.bench.settle();
    rig.post(0);
    rig
}

#[test]
fn a_halt_keeps_the_head_until_the_clean_up() {
    let mut rig = busy();
    for control in [HALT, 0, ENABLE] {
        rig.set(SEND_DMA_CTRL, control);
        assert_eq!((rig.queued_after(Span::millis(1)), rig.head(), rig.get(SEND_DMA_STATUS)), (1, 4, HALTED));
    }
    rig.set(SEND_DMA_CTRL, CLEAN_UP);
    assert_eq!((rig.queued_after(Span::millis(1)), rig.head(), rig.get(SEND_DMA_STATUS)), (0, 0, CLEANED_UP));
    rig.resume();
    rig.send(1);
}

#[test]
fn a_freeze_keeps_the_head_and_the_unfreeze_zeroes_it_without_a_clean_up() {
    let mut rig = busy();
    rig.bench.backplane.regs.set(CCE_STATUS, (), 0xf);
    rig.bench.call(|unit, bus| unit.0.freeze(bus));
    rig.post(0);
    assert_eq!((rig.drain().len(), rig.head(), rig.get(SEND_DMA_ENG_ERR_STATUS)), (0, 4, 0));

    rig.set(SEND_DMA_CTRL, 0);
    rig.bench.backplane.regs.set(CCE_STATUS, (), 0);
    rig.bench.call(|unit, bus| unit.0.unfreeze(bus));
    assert_eq!(rig.head(), 0);
    rig.resume();
    rig.send(1);
}

#[test]
fn a_restart_in_a_later_lap_begins_with_generation_0() {
    let mut rig = Rig::running(64);
    rig.send(70);
    rig.start();
    rig.send(1);
    assert_eq!(rig.head(), 1);
}

#[test]
fn a_clean_up_frees_the_packet_memory() {
    let mut rig = busy();
    rig.set(SEND_DMA_MEMORY, 1 << 16);
    rig.start();
    rig.post(0);
    assert_eq!(rig.queued_after(Span::millis(1)), 1);
}
