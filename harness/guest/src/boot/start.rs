//! How far a guest has come when a run's boot takes over.

use hfi1_kernel::KernelUse;

use crate::kernel::Replacement;
use crate::run::Run;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    /// Its kernel is booting.
    Cold,
    /// It was saved with these modules.
    Restored(Preloaded),
}

/// The modules that a saved guest has loaded, beyond those that mount its root. An emulated CPU takes seconds over them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Preloaded {
    pub(super) stack: Stack,
    /// Whether it has the NFS server and client, which a step of `smoke` loads.
    pub(super) has_nfs: bool,
}

/// How much of the RDMA stack is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stack {
    #[default]
    Nothing,
    /// All below rdmavt.
    Core,
    /// The driver too, which probes as soon as the kernel finds the HFIs again.
    Driver,
}

impl Start {
    pub(super) fn stack(self) -> Stack {
        match self {
            Self::Cold => Stack::Nothing,
            Self::Restored(preloaded) => preloaded.stack,
        }
    }
}

impl Preloaded {
    /// The most that `run` would load in the same way, given its `uses` of the kernel and its rebuilt `modules`.
    pub(crate) fn choose(run: &Run, uses: &[KernelUse], modules: &[Replacement]) -> Self {
        let replaced: Vec<_> =
            modules.iter().filter(|module| !module.is_new).map(|module| &*module.name).collect();
        // Coverage must see the driver being loaded, and the kernel's events must be on before it probes.
        let needs_own_load =
            !run.module_parameters.is_empty() || uses.contains(&KernelUse::Coverage) || run.ftrace.is_some();
        let stack = Stack::below(&replaced, needs_own_load);
        Self { stack, has_nfs: stack != Stack::Nothing && uses.contains(&KernelUse::Smoke) }
    }
}

impl Stack {
    fn below(replaced: &[&str], needs_own_load: bool) -> Self {
        if !replaced.iter().all(|name| ["hfi1", "rdmavt"].contains(name)) {
            Self::Nothing
        } else if needs_own_load || !replaced.is_empty() {
            Self::Core
        } else {
            Self::Driver
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_module_is_saved_that_a_run_replaces_or_loads_in_its_own_way() {
        assert_eq!(Stack::below(&[], false), Stack::Driver);
        assert_eq!([Stack::below(&[], true), Stack::below(&["rdmavt", "hfi1"], false)], [Stack::Core; 2]);
        assert_eq!(Stack::below(&["hfi1", "ib_core"], false), Stack::Nothing);
    }
}
