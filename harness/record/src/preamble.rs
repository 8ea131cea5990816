//! What was simulated. It is JSON, so that a later release can add keys and still read this one's.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use hfi1_model::{Fabric, Identity, Setup, Timing, Topology};
use hfi1_time::{RETIRED_KEYS, Setting, Settings};
use serde::{Deserialize, Serialize};

use crate::error::{Error, damaged};
use crate::format::{MAX_HFIS, RELEASE};

#[derive(Serialize, Deserialize)]
pub(crate) struct Preamble {
    /// The release that made the recording.
    pub(crate) release: String,
    hfis: usize,
    switch: bool,
    manager: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    topology: Option<Topology>,
    extended_lids: bool,
    simulator: bool,
    /// The timing, by the keys of a timing profile. A key that is missing has its default.
    timing: BTreeMap<String, f64>,
    time_scale: NonZeroU32,
    #[serde(default)]
    host_slowdown: Option<NonZeroU32>,
    seed: u64,
}

impl Preamble {
    pub(crate) fn of(setup: &Setup) -> Self {
        Self {
            release: RELEASE.to_owned(),
            hfis: setup.hfis,
            switch: setup.fabric != Fabric::Cable,
            manager: setup.fabric == Fabric::ManagedSwitch,
            topology: setup.topology.clone(),
            extended_lids: setup.extended_lids,
            simulator: setup.identity == Identity::Simulator,
            timing: Timing::ROWS.iter().map(Setting::key).zip(setup.timing.numbers()).collect(),
            time_scale: setup.timing.time_scale,
            host_slowdown: Some(setup.timing.host_slowdown),
            seed: setup.timing.seed,
        }
    }

    fn timing_value(&self, key: &str) -> Option<f64> {
        let former = RETIRED_KEYS.iter().filter(|(_, heir)| *heir == Some(key)).map(|&(former, _)| former);
        [key].into_iter().chain(former).find_map(|key| self.timing.get(key).copied())
    }

    pub(crate) fn setup(&self) -> Result<Setup, Error> {
        if self.hfis > MAX_HFIS {
            return Err(damaged(format_args!("it claims {} HFIs", self.hfis)));
        }
        let mut setup = Setup::new(self.hfis);
        setup.fabric = match (self.switch, self.manager) {
            (true, true) => Fabric::ManagedSwitch,
            (true, false) => Fabric::UnmanagedSwitch,
            (false, _) => Fabric::Cable,
        };
        setup.topology.clone_from(&self.topology);
        setup.extended_lids = self.extended_lids;
        setup.identity = if self.simulator { Identity::Simulator } else { Identity::Silicon };
        // Rounding may have taken a number just beyond its range, and the model relies on the ranges.
        setup.timing = Timing::from_rows(|row| {
            let number = self.timing_value(&row.key());
            number.map_or(row.default, |number| number.clamp(*row.range.start(), *row.range.end()))
        });
        setup.timing.time_scale = self.time_scale;
        // The hosts of a recording without this key followed the wall, and no packet had a lifetime.
        setup.timing.host_slowdown = self.host_slowdown.unwrap_or(NonZeroU32::MAX);
        setup.timing.seed = self.seed;
        setup.check().map(|()| setup).map_err(damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topology_comes_back_exactly_and_a_damaged_one_is_refused() {
        let file = include_bytes!("../../../docs/examples/two-switches.xml");
        for topology in [Topology::from_xml(file), Topology::fat_tree(1152)] {
            let mut setup = Setup::new(3);
            setup.topology = topology.ok();
            let json = serde_json::to_string(&Preamble::of(&setup)).unwrap();
            assert_eq!(
                serde_json::from_str::<Preamble>(&json).unwrap().setup().unwrap().switches(),
                setup.topology
            );
            assert!(
                serde_json::from_str::<Preamble>(&json.replacen(r#""socket":[0,"#, r#""socket":[99,"#, 1))
                    .is_err()
            );
        }
    }

    #[test]
    fn the_first_releases_polling_is_the_short_one() {
        let mut preamble = Preamble::of(&Setup::new(2));
        preamble.timing =
            [("training.polling_ms".into(), 4700.0), ("training.short_polling_ms".into(), 7.0)].into();
        assert_eq!(preamble.setup().unwrap().timing.polling, hfi1_time::Span::millis(7));
    }

    #[test]
    fn any_timing_comes_back_exactly() {
        for step in 0..=1000 {
            let mut setup = Setup::new(3);
            let share = (f64::from(step) / 1000.0).powi(3);
            setup.timing =
                Timing::from_rows(|row| row.range.start() + (row.range.end() - row.range.start()) * share);
            let json = serde_json::to_string(&Preamble::of(&setup)).unwrap();
            assert_eq!(
                serde_json::from_str::<Preamble>(&json).unwrap().setup().unwrap().timing,
                setup.timing
            );
        }
    }
}
