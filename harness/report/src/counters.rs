//! The contents of `counters.json`.

use std::collections::BTreeMap;

use hfi1_model::{Counters, Host, Simulation, SwitchCounters};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct CountersFile<'a> {
    hfis: Vec<&'a Counters>,
    #[serde(skip_serializing_if = "Option::is_none")]
    switch: Option<&'a SwitchCounters>,
    /// How often the faults of each name have fired.
    faults: BTreeMap<&'static str, u64>,
    /// Events that are missing from a trace, because they could not be written.
    events_lost: u64,
}

impl<'a> CountersFile<'a> {
    pub(crate) fn of(simulation: &'a Simulation<impl Host>, events_lost: u64) -> Self {
        let mut faults = BTreeMap::new();
        for report in simulation.faults() {
            *faults.entry(report.fault.name()).or_default() += report.fired;
        }
        Self {
            hfis: simulation.hfis().map(|hfi| simulation.counters(hfi)).collect(),
            switch: simulation.switch_counters(),
            faults,
            events_lost,
        }
    }
}
