//! What the user must hear of a simulation without having asked: mistakes, gaps and faults that never fired.

use std::collections::BTreeSet;

use hfi1_model::{Event, EventKind, EventSet, Host, Node, Simulation, Time};

use crate::failure::{Failure, tell};

/// Tells the checker's first report under each rule, for each HFI, as it is made.
pub(crate) fn announce_mistakes(simulation: &mut Simulation<impl Host>) {
    let mut told = BTreeSet::new();
    simulation.add_sink(
        EventSet::of(&[EventKind::DriverMistake]),
        move |time: Time, node: Node, event: &Event| {
            if matches!(event, Event::DriverMistake(mistake) if told.insert((node, mistake.rule()))) {
                tell(format_args!("checker, at {time} s: {}", event.text(node)));
            }
        },
    );
}

pub(crate) fn sum_up(simulation: &Simulation<impl Host>) {
    for hfi in simulation.hfis() {
        let counters = simulation.counters(hfi);
        for (count, what, event) in [
            (counters.dma_faults, "failed DMAs", "dma_fault"),
            (counters.driver_mistakes, "wrong uses of the chip", "driver_mistake"),
            (counters.not_modelled, "uses of something that is not modelled", "not_modelled"),
        ] {
            if count != 0 {
                tell(format_args!("{hfi}: {what}: {count}; --trace {event} shows each"));
            }
        }
    }
    if let Some(count) =
        simulation.switch_counters().map(|switch| switch.not_modelled).filter(|&count| count != 0)
    {
        tell(format_args!(
            "the switch: uses of something that is not modelled: {count}; --trace not_modelled shows each"
        ));
    }
    hfi1_report::idle_faults(simulation).for_each(tell);
}

/// What `--strict` asks.
pub(crate) fn check_strictly(simulation: &Simulation<impl Host>) -> Result<(), Failure> {
    hfi1_report::strict_objection(simulation).map(Failure::check).map_or(Ok(()), Err)
}
