//! What is tried, and which of the twin's counters show that it used the device.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::evidence::Counter;

/// Shell functions that make traffic.
pub const PRELUDE: &str = include_str!("../prelude.sh");
/// Where every guest has [`PRELUDE`].
pub const PRELUDE_PATH: &str = "/usr/share/hfi1-sim/prelude.sh";
/// What the job needs beyond a guest's usual packages.
pub const PACKAGE: &str = "nfs-kernel-server";

pub(crate) struct Step {
    pub(crate) name: &'static str,
    /// The step's part of the closing sentence.
    pub(crate) covers: &'static str,
    script: &'static str,
    /// Counters that must rise in every HFI, each with the least rise.
    pub(crate) evidence: &'static [(Counter, u64)],
}

static STEPS: [Step; 6] = [
    Step {
        name: "verbs",
        covers: "RC, UC and UD verbs",
        script: "hfi1-sim verbs-check",
        evidence: &[(Counter::PioPackets, 1), (Counter::SdmaPackets, 1)],
    },
    Step {
        name: "psm2",
        covers: "PSM2",
        script: "psm2 -I 5 -S 64; psm2 -I 1 -S 1048576",
        evidence: &[(Counter::PioPackets, 1), (Counter::RxExpected, 1)],
    },
    Step {
        name: "ipoib",
        covers: "IPoIB",
        script: "need_ipoib; ping -c 3 -i 0.2 -s 4000 10.0.0.2",
        evidence: &[(Counter::RxRsmSteered, 1)],
    },
    Step {
        name: "nfs",
        covers: "NFS over RDMA",
        script: "need_ipoib; nfs_serve --no-nfs-version 4; far nfs_round_trip 3 10.0.0.1:/export; rpc.nfsd 0",
        evidence: &[(Counter::RxBytes, 5_000_000)],
    },
    Step {
        name: "bounce",
        covers: "a link bounce",
        script: "bounce 0; bounce 1; hfi1-sim verbs-check --transport ud",
        evidence: &[(Counter::Freezes, 1), (Counter::RxPackets, 1)],
    },
    Step {
        name: "reload",
        covers: "a reload of hfi1",
        script: "reload; await_ports; hfi1-sim verbs-check --transport ud",
        evidence: &[(Counter::MadPackets, 1), (Counter::RxPackets, 1)],
    },
];

/// Some of the steps, in the order in which they run. They are displayed as a line each.
#[derive(Clone)]
pub struct Steps(pub(crate) Vec<&'static Step>);

/// The word that chooses every step.
const ALL: &str = "all";

/// A list that names no step, or a word that is none.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is no step; give {ALL}, or some of {names} with commas between them", names = names(&Steps::default()))]
pub struct UnknownStep(String);

fn names(steps: &Steps) -> String {
    steps.0.iter().map(|step| step.name).collect::<Vec<_>>().join(", ")
}

impl Default for Steps {
    fn default() -> Self {
        Self(STEPS.iter().collect())
    }
}

impl FromStr for Steps {
    type Err = UnknownStep;

    fn from_str(list: &str) -> Result<Self, UnknownStep> {
        let words: Vec<_> =
            list.split(',').map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty()).collect();
        let is_known = |word: &&String| *word == ALL || STEPS.iter().any(|step| step.name == *word);
        match words.iter().find(|word| !is_known(word)) {
            Some(unknown) => Err(UnknownStep(unknown.clone())),
            None if words.is_empty() => Err(UnknownStep(list.to_owned())),
            None => Ok(Self(
                STEPS
                    .iter()
                    .filter(|step| words.iter().any(|word| word == ALL || word == step.name))
                    .collect(),
            )),
        }
    }
}

impl Steps {
    /// The script to run in the guest.
    pub fn job(&self) -> String {
        let steps: String = self.0.iter().map(|step| format!("step '{}'\n", step.script)).collect();
        format!("{}{steps}", include_str!("../steps.sh"))
    }
}

impl Display for Steps {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> =
            self.0.iter().map(|step| format!("{:8}{:22}{}", step.name, step.covers, step.script)).collect();
        f.write_str(&lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_steps_run_once_each_and_in_their_usual_order() {
        let chosen = |list: &str| list.parse().map(|steps| names(&steps));
        assert_eq!(chosen("Reload, verbs,reload,").unwrap(), "verbs, reload");
        assert_eq!(chosen("all").unwrap(), names(&Steps::default()));
        assert!(chosen("verbs,mpi").is_err() && chosen(",").is_err());
    }
}
