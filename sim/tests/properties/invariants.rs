//! The invariants of the queues, with every sender and receiver at work at once.

use proptest::test_runner::TestRunner;
use proptest_state_machine::{ReferenceStateMachine, StateMachineTest};

use crate::cards::Cards;
use crate::machine::Machine;
use crate::model::REACHED;
use crate::plan::{Plan, Step};

/// A search that never gets to one of these has shown nothing about it.
const CORNERS: &[&str] = &[
    "a context stopped with packets queued",
    "a packet across the end of a PIO ring",
    "a PIO ring with no block free",
    "a packet written before an earlier one",
    "a lap of a credit counter",
    "a context held up by the link",
    "a context halted by a check",
    "an engine stopped with packets queued",
    "a full descriptor ring",
    "a packet across the end of a descriptor ring",
    "a header generated with two slots of edits",
    "a lap of the generations",
    "an engine held up by the link",
    "an engine halted by a wrong generation",
    "a packet diverted by FECN",
    "a packet spread by RSM",
    "a drop from a full header queue",
    "a lap of a header queue",
    "a full header queue that holds",
    "a payload lost to a full eager ring",
    "a full eager ring that holds",
    "a lap of an eager ring",
    "an expected packet without a buffer",
    "a payload across a pair of buffers",
    "a stale generation",
    "a sequence error",
    "a lap of a flow's sequence",
    "a suppressed header",
    "a freeze of a busy sender",
    "a freeze of a busy receiver",
    "a link lost by a busy sender",
    "a link lost by a busy receiver",
    "an FLR of a busy sender",
    "an FLR of a busy receiver",
];

impl StateMachineTest for Machine {
    type SystemUnderTest = Self;
    type Reference = Plan;

    fn init_test(plan: &Plan) -> Self {
        Self::new(&plan.shape, Cards::new(plan.shape.setup()))
    }

    fn apply(mut machine: Self, _: &Plan, step: Step) -> Self {
        machine.step(step);
        machine
    }

    fn teardown(mut machine: Self, _: Plan) {
        machine.finish();
    }
}

#[test]
fn the_queues_keep_their_invariants_in_any_interleaving_and_through_any_outage() {
    let config = crate::cases(300);
    let outcome =
        TestRunner::new(config.clone()).run(&Plan::sequential_strategy(1..100), |(plan, steps, seen)| {
            Machine::test_sequential(config.clone(), plan, steps, seen);
            Ok(())
        });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));

    let reached = REACHED.take();
    assert_eq!(
        Vec::from_iter(CORNERS.iter().filter(|&corner| !reached.contains(corner))),
        [&""; 0],
        "not reached"
    );
    assert_eq!(reached.len(), CORNERS.len(), "a corner is missing from the list: {reached:?}");
}
