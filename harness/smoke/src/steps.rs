//! What is tried, and which of the twin's counters show that it used the device.

use std::fmt::{self, Display, Formatter};
use std::path::Path;
use std::str::FromStr;

use hfi1_guest::GuestFile;
use include_dir::{Dir, include_dir};

use crate::evidence::Counter::{self, *};

/// Shell functions that make traffic.
pub const PRELUDE: &str = include_str!("../prelude.sh");
/// Where every guest has [`PRELUDE`].
pub const PRELUDE_PATH: &str = "/usr/share/hfi1-sim/prelude.sh";

/// The scripts of the further steps, and their programs.
static STEP_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/steps");
const STEP_FOLDER: &str = "/usr/share/hfi1-sim/steps";

/// What every guest has, so that a job can use the prelude or repeat a step.
pub fn guest_files() -> Vec<GuestFile> {
    let in_guest =
        |file: &include_dir::File| GuestFile::new(Path::new(STEP_FOLDER).join(file.path()), file.contents());
    STEP_FILES.files().map(in_guest).chain([GuestFile::new(PRELUDE_PATH, PRELUDE)]).collect()
}

pub(crate) struct Step {
    pub(crate) name: &'static str,
    /// The step's part of the closing sentence.
    pub(crate) covers: &'static str,
    /// A usual step's commands. A further step has a file of its name.
    script: Option<&'static str>,
    /// Counters that must rise in every HFI, each with the least rise.
    pub(crate) evidence: &'static [(Counter, u64)],
}

impl Step {
    const fn further(name: &'static str, covers: &'static str, evidence: &'static [(Counter, u64)]) -> Self {
        Self { name, covers, script: None, evidence }
    }

    fn script(&self) -> String {
        self.script.map_or_else(|| format!("sh -e {STEP_FOLDER}/{}.sh", self.name), str::to_owned)
    }
}

const BOTH_SENDERS: &[(Counter, u64)] = &[(PioPackets, 1), (SdmaPackets, 1)];

/// Steps that load the driver with the same parameters follow each other, which saves reloads.
static STEPS: [Step; 25] = [
    Step {
        name: "verbs",
        covers: "RC, UC and UD verbs",
        script: Some("hfi1-sim verbs-check"),
        evidence: BOTH_SENDERS,
    },
    Step {
        name: "psm2",
        covers: "PSM2",
        script: Some("psm2 -I 5 -S 64; psm2 -I 1 -S 1048576"),
        evidence: &[(PioPackets, 1), (RxExpected, 1)],
    },
    Step {
        name: "ipoib",
        covers: "IPoIB",
        script: Some("need_ipoib; ping -c 3 -i 0.2 -s 4000 10.0.0.2"),
        evidence: &[(RxRsmSteered, 1)],
    },
    Step {
        name: "nfs",
        covers: "NFS over RDMA",
        script: Some(
            "need_ipoib; nfs_serve --no-nfs-version 4; far nfs_round_trip 3 10.0.0.1:/export; rpc.nfsd 0",
        ),
        evidence: &[(RxBytes, 5_000_000)],
    },
    Step {
        name: "bounce",
        covers: "a link bounce",
        script: Some("bounce 0; bounce 1; hfi1-sim verbs-check --transport ud"),
        evidence: &[(Freezes, 1), (RxPackets, 1)],
    },
    Step {
        name: "reload",
        covers: "a reload of hfi1",
        script: Some("reload; await_ports; hfi1-sim verbs-check --transport ud"),
        evidence: &[(MadPackets, 1), (RxPackets, 1)],
    },
    Step::further("queue-pairs", "the states and errors of queue pairs", BOTH_SENDERS),
    Step::further("recovery", "RC and UC under faults", BOTH_SENDERS),
    Step::further("contexts", "user contexts", &[(RxPackets, 1)]),
    Step::further("management", "the management attributes", &[(MadPackets, 1)]),
    Step::further("counters", "the performance agent", &[(RxPackets, 1)]),
    Step::further("congestion", "congestion control", &[(RxPackets, 1)]),
    Step::further("debugfs", "debugfs and sysfs", &[(RxPackets, 1)]),
    Step::further("errors", "the chip's errors", &[(RxPackets, 1)]),
    Step::further("link", "link widths and training", &[(MadPackets, 1), (RxPackets, 1)]),
    Step::further("cable", "an optical cable", &[(RxPackets, 1)]),
    Step::further("tid-rdma", "TID RDMA", &[(RxExpected, 1)]),
    Step::further("tid-recovery", "TID RDMA under faults", &[(RxExpected, 1)]),
    Step::further("tracing", "the driver's tracepoints", &[(RxExpected, 1)]),
    Step::further("user-sdma", "user SDMA", &[(SdmaPackets, 1), (RxExpected, 1)]),
    Step::further("back-pressure", "back-pressure", BOTH_SENDERS),
    Step::further("pcie", "Gen3 and ASPM", &[(RxPackets, 1)]),
    Step::further("parameters", "module parameters", BOTH_SENDERS),
    Step::further("16b", "16B packets", BOTH_SENDERS),
    Step::further("loopback", "a port in loopback", &[(RxPackets, 1)]),
];

/// Some of the steps, in the order in which they run. They are displayed as a line each.
#[derive(Clone)]
pub struct Steps(pub(crate) Vec<&'static Step>);

/// The word that chooses every step.
const ALL: &str = "all";

/// A list that names no step, or a word that is none.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is no step; give {ALL}, or some of {names} with commas between them", names = names(&Steps::all()))]
pub struct UnknownStep(String);

fn names(steps: &Steps) -> String {
    steps.names().collect::<Vec<_>>().join(", ")
}

/// The usual steps, which take half a minute.
impl Default for Steps {
    fn default() -> Self {
        Self(STEPS.iter().filter(|step| step.script.is_some()).collect())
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
    /// The whole suite.
    pub fn all() -> Self {
        Self(STEPS.iter().collect())
    }

    /// The steps' names.
    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|step| step.name)
    }

    /// Whether any step is more than a usual one.
    pub fn has_further(&self) -> bool {
        self.0.iter().any(|step| step.script.is_none())
    }

    /// What the job needs beyond a guest's usual packages.
    pub fn packages(&self) -> impl Iterator<Item = &'static str> {
        ["nfs-kernel-server"].into_iter().chain(self.has_further().then_some("python3-pyverbs"))
    }

    /// The script to run in the guest.
    pub fn job(&self) -> String {
        let steps: String = self.0.iter().map(|step| format!("step '{}'\n", step.script())).collect();
        format!("{}{steps}scan_for_leaks\n", include_str!("../steps.sh"))
    }
}

impl Display for Steps {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self
            .0
            .iter()
            .map(|step| format!("{:15}{:38}{}", step.name, step.covers, step.script()))
            .collect();
        f.write_str(&lines.join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn chosen_steps_run_once_each_and_in_their_usual_order() {
        let chosen = |list: &str| list.parse().map(|steps| names(&steps));
        assert_eq!(chosen("Reload, verbs,reload,").unwrap(), "verbs, reload");
        assert_eq!(chosen("all").unwrap(), names(&Steps::all()));
        assert_eq!(names(&Steps::default()), "verbs, psm2, ipoib, nfs, bounce, reload");
        assert!(chosen("verbs,mpi").is_err() && chosen(",").is_err());
    }

    #[test]
    fn the_further_steps_are_the_scripts_that_guests_get() {
        let further = STEPS.iter().filter(|step| step.script.is_none()).map(|step| step.name);
        let names = STEP_FILES.files().filter_map(|file| file.path().to_str()?.strip_suffix(".sh"));
        assert_eq!(BTreeSet::from_iter(names), BTreeSet::from_iter(further.chain(["common"])));
    }
}
