//! The same inputs give the same outputs.

use std::sync::mpsc::channel;

use hfi1_csr::Location;
use hfi1_model::{Event, EventKind, EventSet, HfiId, Instance, Node, Span, Time};
use proptest::prelude::*;
use proptest_state_machine::ReferenceStateMachine;

use crate::cards::{Cards, HostAction};
use crate::machine::Machine;
use crate::plan::{Plan, Rng, Shape};

/// Gives the cards after the journal's inputs, and their trace. With a generator, time moves in random steps.
fn replay(
    shape: &Shape,
    journal: &[(Time, usize, HostAction)],
    end: Time,
    traced: EventSet,
    mut rng: Option<Rng>,
) -> (Cards, Vec<(Time, EventKind, String)>) {
    let mut cards = Cards::new(shape.setup());
    let (lines, trace) = channel();
    cards.simulation.trace(traced, move |time: Time, node: Node, event: &Event| {
        lines.send((time, event.kind(), event.text(node).to_string())).unwrap();
    });
    for (at, input) in journal.iter().map(|(at, card, act)| (*at, Some((*card, act)))).chain([(end, None)]) {
        while let Some(rng) = rng.as_mut().filter(|_| cards.simulation.now() < at) {
            let stride = cards.simulation.now() + Span::picos(1 << rng.below(46));
            (0..rng.below(3)).for_each(|_| _ = cards.simulation.step(at));
            cards.simulation.run_until(stride.min(at));
        }
        cards.simulation.run_until(at);
        input.into_iter().for_each(|(card, act)| _ = cards.act(card, act));
    }
    // Reading the registers afterwards would make events for a channel that is closed.
    cards.simulation.select(EventSet::default());
    (cards, trace.try_iter().collect())
}

/// All the counters and registers.
fn final_state(cards: &mut Cards) -> impl PartialEq + use<> {
    let state = |card| {
        let registers: Vec<u64> = Location::all().map(|at| cards.read_bar(card, at.offset())).collect();
        (cards.simulation.counters(HfiId::wrapping(card)).clone(), registers)
    };
    ([0, 1].map(state), cards.simulation.switch_counters().cloned())
}

proptest! {
    #![proptest_config(crate::cases(16))]

    #[test]
    fn a_replay_is_the_same_however_time_is_stepped_and_whatever_is_traced(
        (plan, steps, _) in Plan::sequential_strategy(20..50).no_shrink(),
        seed: u64,
    ) {
        let cards = Cards { journal: Some(vec![]), ..Cards::new(plan.shape.setup()) };
        let mut machine = Machine::new(&plan.shape, cards);
        steps.into_iter().for_each(|step| machine.step(step));
        prop_assume!(machine.finish() != 0);
        let journal = machine.cards().journal.take().unwrap();
        let end = machine.cards().simulation.now();
        let original = final_state(machine.cards());

        let mut rng = Rng(seed);
        let all = EventKind::ALL.iter().copied();
        let some = all.clone().filter(|_| rng.below(2) == 0).collect();
        let runs = [(all.clone().collect(), None), (all.collect(), Some(Rng(seed))), (some, Some(rng))];
        let traces = runs.map(|(traced, rng)| {
            let (mut cards, trace) = replay(&plan.shape, &journal, end, traced, rng);
            assert!(cards.simulation.host().logs == *machine.history(), "the hosts saw something else");
            assert!(final_state(&mut cards) == original, "the registers or counters differ");
            trace
        });
        prop_assert!(!traces[0].is_empty() && traces[0] == traces[1], "the traces differ");
        let kept = traces[0].iter().filter(|(_, kind, _)| some.contains(*kind));
        prop_assert!(kept.eq(&traces[2]), "an event depends on which others are traced");
    }
}
