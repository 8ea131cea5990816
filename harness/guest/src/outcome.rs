//! How a run ended.

use std::fmt;

use hfi1_kernel::{AllowedWarning, Executed, Findings, KernelReport};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::exit_code::{KERNEL_BUG, TIMED_OUT};
use crate::node_name::NodeName;

/// How a run ended, and what else was seen on the way.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ending {
    /// The verdict, or why there is none.
    pub outcome: Result<Outcome>,
    /// What was seen in any of the guests.
    pub observed: Observations,
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        Self { outcome: Err(error), observed: Observations::default() }
    }
}

/// The verdict on a guest that booted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The job ended with this code, and the kernel was healthy.
    Exited(u8),
    /// The first report of a bug that the kernel made. This outranks whatever followed it.
    KernelBug(KernelReport),
    /// The job outlasted its time limit.
    TimedOut,
}

impl Outcome {
    /// The job's own code, 123 for a kernel's report, or 124 for a timeout.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Exited(code) => *code,
            Self::KernelBug(_) => KERNEL_BUG,
            Self::TimedOut => TIMED_OUT,
        }
    }
}

/// What does not decide the verdict, but belongs beside it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observations {
    /// Each text that kept a kernel report from counting.
    pub allowed_warnings: Vec<AllowedWarning>,
    /// The processes that were killed for lack of memory, each as `PID (NAME)`.
    pub oom_kills: Vec<String>,
    /// The rebuilt modules that the kernel had loaded when the job started or ended.
    pub loaded_modules: Vec<LoadedModule>,
    /// The names of the rebuilt modules that were not loaded. There are none unless the job ended.
    pub unused_modules: Vec<String>,
    /// The name of each guest that was stuck, with the stacks of its running CPUs and its blocked tasks.
    pub stacks: Vec<(String, Vec<String>)>,
    /// Whether the guests lacked a management network, as their kernel has no driver for its card.
    pub lacks_management_network: bool,
    /// The code that ran, for [`crate::Guest::coverage`].
    pub executed: Executed,
}

impl Observations {
    /// What the `findings` of one guest's console show, beside their verdict.
    pub(crate) fn take_from(findings: &mut Findings, node: NodeName) -> Self {
        let stacks = findings.stacks.take().filter(|stacks| !stacks.lines.is_empty());
        Self {
            allowed_warnings: findings.allowed.clone(),
            oom_kills: findings.oom_kills.clone(),
            stacks: Vec::from_iter(stacks.map(|stacks| (node.to_string(), stacks.lines))),
            ..Self::default()
        }
    }

    /// Adds what was seen in a further guest.
    pub(crate) fn merge(&mut self, other: Self) {
        extend_distinct(&mut self.allowed_warnings, other.allowed_warnings);
        extend_distinct(&mut self.loaded_modules, other.loaded_modules);
        self.stacks.extend(other.stacks);
        self.executed.merge(other.executed);
        self.oom_kills.extend(other.oom_kills);
        self.unused_modules.retain(|name| self.loaded_modules.iter().all(|module| module.name != *name));
    }
}

fn extend_distinct<T: PartialEq>(items: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !items.contains(&item) {
            items.push(item);
        }
    }
}

/// A rebuilt module that was loaded in place of the kernel's own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadedModule {
    /// The module's name, as in `/sys/module`.
    pub name: String,
    /// The module's `srcversion`. Kbuild gives one only with `MODULE_VERSION` or `CONFIG_MODULE_SRCVERSION_ALL`.
    pub srcversion: Option<String>,
    /// The SHA-256 of the module's file, in hexadecimal.
    pub sha256: String,
}

impl fmt::Display for LoadedModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.srcversion {
            Some(srcversion) => write!(f, "{}.ko (srcversion {srcversion})", self.name),
            None => write!(f, "{}.ko (no srcversion, SHA-256 {:.12})", self.name, self.sha256),
        }
    }
}
