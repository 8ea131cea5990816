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
enum Act {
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
fn act() -> impl Strategy<Value = Act> {
    let small_ring =
        (0..9_u64, 0..4_u64, 0..2_u64).prop_map(|(depth, base, on)| depth << 48 | base << 32 | on);
    let block = (0..8_usize, any::<bool>(), prop_oneof![0..70_u64, any::<u64>()])
        .prop_map(|(slot, sop, pbc)| Store { offset: slot * 64, sop, data: pbc.to_le_bytes().repeat(8) });
    prop_oneof![
        2 => prop_oneof![small_ring, any::<u64>()].prop_map(Act::Control),
        1 => any::<u64>().prop_map(Act::CreditControl),
        1 => any::<u64>().prop_map(Act::CreditAddress),
        1 => any::<u64>().prop_map(Act::Init),
        4 => block.prop_map(Act::Store),
        1 => (prop_oneof![0..0x2_0000_u64, any::<u64>()], vec(any::<u8>(), 0..80))
            .prop_map(|(offset, data)| Act::StoreAnywhere(offset, data)),
        8 => (0..70_usize).prop_map(Act::Packet),
        8 => prop::bool::weighted(0.1).prop_map(Act::Depart),
        4 => prop_oneof![4 => Just(Act::Restart), 2 => Just(Act::Force), 1 => Just(Act::Freeze)],
        6 => (0..900_u64).prop_map(Act::Wait),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_abuse_panics_hangs_or_outlasts_a_restart(acts in vec((0..2_usize, act()), 0..200)) {
        let mut rig = Rig::new(1, 1);
        rig.open(0, 0, 8);
        rig.open(1, 2, 7);
        for (context, act) in acts {
            rig.context = SendContext::wrapping(context);
            match act {
                Act::Control(raw) => rig.set(SEND_CTXT_CTRL, raw),
                Act::CreditControl(raw) => rig.set(SEND_CTXT_CREDIT_CTRL, raw),
                Act::CreditAddress(raw) => rig.set(SEND_CTXT_CREDIT_RETURN_ADDR, raw),
                Act::Init(raw) => rig.bench.write(SEND_PIO_INIT_CTXT, (), raw.into()),
                Act::Store(store) => rig.store(&store),
                Act::StoreAnywhere(offset, data) => rig.bench.call(|unit, bus| unit.pio.store(bus, offset, &data)),
                Act::Packet(dwords) => rig.write(&image(dwords, 0, 0)),
                Act::Depart(refused) => drop(rig.depart(if refused { Departure::Refused } else { Departure::Gone })),
                Act::Restart => rig.restart(),
                Act::Force => rig.force(),
                Act::Freeze => rig.bench.call(|unit, bus| unit.pio.freeze(bus)),
                Act::Wait(nanos) => rig.bench.wait(Span::nanos(nanos)),
            }
        }
        rig.bench.settle();
        prop_assert_eq!(rig.bench.world.scheduler.next_due(), None);
        rig.open(0, 0, 8);
        rig.send(8, 0);
    }
}

#[test]
fn a_storm_of_forces_piles_up_no_writes() {
    let mut rig = Rig::new(18, 1);
    (0..10_000).for_each(|_| rig.force());
    assert_eq!(rig.settled_word(), BY_FORCE);
    assert_eq!((rig.bench.backplane.counters.credit_returns, rig.bench.unit.wakes), (1, 1));
}
