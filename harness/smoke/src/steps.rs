//! What is tried, and which of the twin's counters show that it used the device.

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

pub(crate) const STEPS: [Step; 6] = [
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
        script: "ipoib_up; ping -c 3 -i 0.2 -s 4000 10.0.0.2",
        evidence: &[(Counter::RxRsmSteered, 1)],
    },
    Step {
        name: "nfs",
        covers: "NFS over RDMA",
        script: "nfs_serve; far nfs_round_trip 3 10.0.0.1:/export; rpc.nfsd 0",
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

/// The script to run in the guest.
pub fn job() -> String {
    let steps: String = STEPS.iter().map(|step| format!("step '{}'\n", step.script)).collect();
    format!("{}{steps}", include_str!("../steps.sh"))
}
