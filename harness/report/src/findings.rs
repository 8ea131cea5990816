//! What the user must hear of a simulation without having asked: mistakes, gaps and faults that never fired.

use std::collections::BTreeSet;

use hfi1_model::{Event, EventKind, EventSet, Host, Node, Progress, Simulation, Time};

use crate::tell;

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

/// Tells the counts of all that went wrong in a simulation that has ended.
pub fn tell_findings(simulation: &Simulation<impl Host>) {
    const NOT_MODELLED: &str = "uses of something that is not modelled";
    let tell_count = |node: &str, what: &str, count: u64, event: EventKind| {
        if count != 0 {
            tell(format_args!("{node}: {what}: {count}; --trace {} shows each", event.name()));
        }
    };
    for hfi in simulation.hfis() {
        let counters = simulation.counters(hfi);
        let name = hfi.to_string();
        tell_count(&name, "failed DMAs", counters.dma_faults, EventKind::DmaFault);
        tell_count(&name, "wrong uses of the chip", counters.driver_mistakes, EventKind::DriverMistake);
        tell_count(&name, NOT_MODELLED, counters.not_modelled, EventKind::NotModelled);
    }
    if let Some(switch) = simulation.switch_counters() {
        tell_count("the switch", NOT_MODELLED, switch.not_modelled, EventKind::NotModelled);
        if switch.refused_queries != 0 {
            tell(
                "the built-in manager answers only what IPoIB and rdma_cm ask; for other queries, add --sm opa-fm",
            );
        }
    }
    idle_faults(simulation).for_each(tell);
}

/// A line for each fault that never fired. A test that relied on it has proved nothing.
pub fn idle_faults(simulation: &Simulation<impl Host>) -> impl Iterator<Item = String> {
    simulation.faults().into_iter().filter(|report| report.fired == 0).map(|report| {
        let cause = match report.progress {
            Progress::Over => "it ended before it met anything to strike".to_owned(),
            Progress::InForce => "it met nothing to strike".to_owned(),
            progress => format!("it was still {progress}"),
        };
        format!("fault {} ({}) never fired: {cause}", report.id, report.fault)
    })
}

/// Why a simulation fails under `--strict`, if it does.
pub fn strict_objection(simulation: &Simulation<impl Host>) -> Option<String> {
    let mistakes: u64 = simulation.hfis().map(|hfi| simulation.counters(hfi).driver_mistakes).sum();
    let mut objections = Vec::new();
    if mistakes != 0 {
        objections.push(format!(
            "--strict allows no report of the checker, which made {mistakes}; --trace driver_mistake shows each"
        ));
    }
    objections.extend(
        idle_faults(simulation).map(|fault| format!("--strict wants every fault to fire, but {fault}")),
    );
    (!objections.is_empty()).then(|| objections.join("\n"))
}
