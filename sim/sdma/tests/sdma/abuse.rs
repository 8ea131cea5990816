//! A guest that does anything at all.

use hfi1_bus::testbench::seeded;
use hfi1_csr::reg::*;
use hfi1_time::Span;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::rig::*;

#[derive(Clone, Debug)]
enum Action {
    Register(usize, u64),
    Submit(Vec<u128>),
    Post(u128),
    Depart(u64),
    Start,
    Freeze,
    Unfreeze,
}

/// Mostly values that are nearly right, or nothing would get past the first check.
fn action() -> impl Strategy<Value = Action> {
    let value =
        prop_oneof![0..16_u64, 0..200_u64, any::<u64>().prop_map(|bits| bits & 0x7_00c0), any::<u64>()];
    let flags = any::<u128>().prop_map(|bits| bits >> 64 << 64 & !(3 << GENERATION_SHIFT));
    let piece = (0..MEMORY, prop_oneof![0..20_usize, 0..4096_usize], flags.clone())
        .prop_map(|(address, dwords, flags)| descriptor(address & !3, dwords * 4) | flags);
    prop_oneof![
        5 => (0..8_usize, value).prop_map(|(register, raw)| Action::Register(register, raw)),
        3 => vec(piece, 1..5).prop_map(framed).prop_map(Action::Submit),
        1 => vec(any::<u128>(), 1..70).prop_map(Action::Submit),
        8 => prop_oneof![4 => Just(0), 1 => flags].prop_map(Action::Post),
        8 => (0..1500_u64).prop_map(Action::Depart),
        4 => prop_oneof![6 => Just(Action::Start), 1 => Just(Action::Freeze), 1 => Just(Action::Unfreeze)],
    ]
}

fn write(rig: &mut Rig, register: usize, raw: u64) {
    let engine = rig.engine;
    let locations = [
        SEND_DMA_CTRL.at(engine),
        SEND_DMA_BASE_ADDR.at(engine),
        SEND_DMA_LEN_GEN.at(engine),
        SEND_DMA_TAIL.at(engine),
        SEND_DMA_HEAD_ADDR.at(engine),
        SEND_DMA_RELOAD_CNT.at(engine),
        SEND_DMA_DESC_CNT.at(engine),
        SEND_DMA_MEMORY.at(engine),
    ];
    rig.bench.call(|unit, bus| {
        let write = bus.regs.host_write(locations[register], raw, u64::MAX);
        unit.0.written(bus, &write);
    });
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_abuse_panics_hangs_or_survives_a_clean_up(actions in vec(action(), 0..200)) {
        let mut rig = Rig::running(64);
        for action in actions {
            match action {
                Action::Register(register, raw) => write(&mut rig, register, raw),
                Action::Submit(descriptors) => rig.submit(&descriptors),
                Action::Post(flags) => drop(rig.post(flags)),
                Action::Depart(nanos) => drop(rig.depart_after(Span::nanos(nanos))),
                Action::Start => {
                    rig.configure();
                    rig.start();
                }
                Action::Freeze => rig.bench.call(|unit, bus| unit.0.freeze(bus)),
                Action::Unfreeze => rig.bench.call(|unit, bus| unit.0.unfreeze(bus)),
            }
        }
        rig.drain();
        rig.bench.wait(Span::millis(6000));
        prop_assert_eq!(rig.bench.world.scheduler.next_due(), None, "even the longest idle count has run");
        rig.configure();
        rig.start();
        rig.send(2);
    }
}

#[test]
fn an_engine_that_claims_more_than_the_packet_memory_gets_no_more() {
    let mut rig = Rig::running(128);
    rig.set(SEND_DMA_MEMORY, u64::MAX);
    let descriptors = rig.scatter(&image(2048, 0), &[]);
    rig.submit(&descriptors.repeat(100));
    assert_eq!(rig.queued_after(Span::millis(1)), 401_408 / 8192);
}
