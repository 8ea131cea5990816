//! What is worth saying of a simulation that has ended.

use hfi1_model::{Host, Progress, Simulation};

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

/// Why it fails under `--strict`, if it does.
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
