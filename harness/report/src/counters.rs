//! The contents of `counters.json`.

use std::collections::BTreeMap;

use hfi1_model::{Counters, Host, Simulation, SwitchCounters};
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct CountersFile<'a> {
    hfis: Vec<&'a Counters>,
    #[serde(skip_serializing_if = "Option::is_none")]
    switch: Option<&'a SwitchCounters>,
    /// How often each injected fault fired.
    faults: BTreeMap<String, u64>,
    /// Events that are missing from a trace, because they could not be written.
    events_lost: u64,
}

impl<'a> CountersFile<'a> {
    pub(crate) fn of(simulation: &'a Simulation<impl Host>, events_lost: u64) -> Self {
        Self {
            hfis: simulation.hfis().map(|hfi| simulation.counters(hfi)).collect(),
            switch: simulation.switch_counters(),
            faults: BTreeMap::new(),
            events_lost,
        }
    }
}
