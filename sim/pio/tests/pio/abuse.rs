//! A guest that does anything at all.

use hfi1_bus::Departure;
use hfi1_bus::testbench::seeded;
use hfi1_csr::reg::*;
use hfi1_csr::{Instance, SendContext};
use hfi1_time::Span;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::rig::*;

#[derive(Clone, Debug)]
enum Action {
    Control(u64),
    CreditControl(u64),
    CreditAddress(u64),
    Init(u64),
    Store(Store),
    StoreAnywhere(u64, Vec<u8>),
    Packet(usize),
    Depart(bool),
    Restart,
    Force,
    Freeze,
    Wait(u64),
}

/// Mostly small and overlapping rings and whole blocks, or nothing would get past the first check.
fn act() -> impl Strategy<Value = Action> {
    let small_ring =
        (0..9_u64, 0..4_u64, 0..2_u64).prop_map(|(depth, base, on)| depth << 48 | base << 32 | on);
    let block = (0..8_usize, any::<bool>(), prop_oneof![0..70_u64, any::<u64>()])
        .prop_map(|(slot, sop, pbc)| Store { offset: slot * 64, sop, data: pbc.to_le_bytes().repeat(8) });
    prop_oneof![
        2 => prop_oneof![small_ring, any::<u64>()].prop_map(Action::Control),
        1 => any::<u64>().prop_map(Action::CreditControl),
        1 => any::<u64>().prop_map(Action::CreditAddress),
        1 => any::<u64>().prop_map(Action::Init),
        4 => block.prop_map(Action::Store),
        1 => (prop_oneof![0..0x2_0000_u64, any::<u64>()], vec(any::<u8>(), 0..80))
            .prop_map(|(offset, data)| Action::StoreAnywhere(offset, data)),
        8 => (0..70_usize).prop_map(Action::Packet),
        8 => prop::bool::weighted(0.1).prop_map(Action::Depart),
        4 => prop_oneof![4 => Just(Action::Restart), 2 => Just(Action::Force), 1 => Just(Action::Freeze)],
        6 => (0..900_u64).prop_map(Action::Wait),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_abuse_panics_hangs_or_survives_a_restart(acts in vec((0..2_usize, act()), 0..200)) {
        let mut rig = Rig::new(1, 1);
        rig.open(0, 0, 8);
        rig.open(1, 2, 7);
        for (context, act) in acts {
            rig.context = SendContext::wrapping(context);
            match act {
                Action::Control(raw) => rig.set(SEND_CTXT_CTRL, raw),
                Action::CreditControl(raw) => rig.set(SEND_CTXT_CREDIT_CTRL, raw),
                Action::CreditAddress(raw) => rig.set(SEND_CTXT_CREDIT_RETURN_ADDR, raw),
                Action::Init(raw) => rig.bench.write(SEND_PIO_INIT_CTXT, (), raw.into()),
                Action::Store(store) => rig.store(&store),
                Action::StoreAnywhere(offset, data) => rig.bench.call(|unit, bus| unit.pio.store(bus, offset, &data)),
                Action::Packet(dwords) => rig.write(&image(dwords, 0, 0)),
                Action::Depart(refused) => drop(rig.depart(if refused { Departure::Refused } else { Departure::Gone })),
                Action::Restart => rig.restart(),
                Action::Force => rig.force(),
                Action::Freeze => rig.bench.call(|unit, bus| unit.pio.freeze(bus)),
                Action::Wait(nanos) => rig.bench.wait(Span::nanos(nanos)),
            }
        }
        rig.bench.settle();
        prop_assert_eq!(rig.bench.world.scheduler.next_due(), None);
        rig.open(0, 0, 8);
        rig.send(8, 0);
    }
}

#[test]
fn a_storm_of_forces_queues_no_extra_writes() {
    let mut rig = Rig::new(18, 1);
    (0..10_000).for_each(|_| rig.force());
    assert_eq!(rig.settled_word(), BY_FORCE);
    assert_eq!((rig.bench.backplane.counters.credit_returns, rig.bench.unit.wakes), (1, 1));
}
