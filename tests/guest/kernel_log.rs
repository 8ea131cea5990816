//! The check that a kernel was quiet. It is stricter than the verdict of `run`, which counts only reports of bugs.

use std::fs;
use std::path::Path;

/// A warning or an error in the kernel's log that says nothing against the twin.
#[derive(Clone, Copy)]
pub(crate) struct Excuse {
    /// Part of the line.
    pub(crate) text: &'static str,
    pub(crate) reason: &'static str,
}

/// What any guest may log.
const IN_ANY_GUEST: [Excuse; 8] = [
    Excuse { text: "hrtimer: interrupt took", reason: "an emulated CPU is slow" },
    Excuse { text: "sched: DL replenish lagged too much", reason: "the host has held up an emulated CPU" },
    Excuse {
        text: "sched: RT throttling activated",
        reason: "an interrupt's thread keeps an emulated CPU busy",
    },
    Excuse { text: "Invalid PCI NUMA node", reason: "QEMU's firmware gives the HFI no NUMA node" },
    Excuse {
        text: "System BIOS may need to be upgraded",
        reason: "a reloaded driver says so of the NUMA node",
    },
    Excuse { text: "too large for completion vector affinity", reason: "the guest has only two CPUs" },
    Excuse {
        text: "Unable to find port agent",
        reason: "ib_core takes a manager's request before it has the agent that answers, and the manager asks again",
    },
    Excuse { text: "SubnSet(OPA_PortInfo) smlid 0x", reason: "the driver warns of every new manager's LID" },
];

/// What a guest with an NFS server logs.
pub(crate) const NFS_SERVER: &[Excuse] = &[
    Excuse {
        text: "as the NFSv4 state recovery directory",
        reason: "nfsd prints this notice without a priority, which makes it a warning",
    },
    Excuse {
        text: "NFSD: Failed to remove expired client state directory",
        reason: "this concerns nfsd's records of its clients in the guest's root, and no transfer",
    },
];

/// Asserts that no kernel with its log in `results` has warned since it last met the driver, unless that is excused.
#[track_caller]
pub(crate) fn assert_quiet_kernel(results: &Path, excuses: &[&[Excuse]]) {
    let excuses = [&IN_ANY_GUEST[..], &excuses.concat()].concat();
    let further_logs = (1..).map(|node| results.join(format!("console.n{node}.log")));
    let logs = [results.join("console.log")].into_iter().chain(further_logs.take_while(|log| log.exists()));
    let mut unexcused = Vec::new();
    for log in logs {
        for line in warnings(&log) {
            match excuses.iter().find(|excuse| line.contains(excuse.text)) {
                Some(excuse) => println!("excused, as {}: {line}", excuse.reason),
                None => unexcused.push(line),
            }
        }
    }
    assert!(unexcused.is_empty(), "{unexcused:#?}");
}

/// The warnings and errors of the last boot in `log`, from the driver's first message on.
#[track_caller]
fn warnings(log: &Path) -> Vec<String> {
    let log = String::from_utf8_lossy(&fs::read(log).unwrap()).into_owned();
    let last_boot = log.rsplit("] Linux version ").next().unwrap();
    assert!(last_boot.contains("hfi1 0000:"), "the driver has logged nothing:\n{last_boot}");
    let lines = last_boot.lines().skip_while(|line| !line.contains("hfi1 0000:"));
    // The stacks that `run` asks for at a timeout come as warnings.
    let lines = lines.take_while(|line| !line.contains("sysrq: Show backtrace"));
    let is_warning =
        |line: &&str| ["<1>", "<2>", "<3>", "<4>"].iter().any(|priority| line.starts_with(priority));
    lines.filter(is_warning).map(String::from).collect()
}
