//! What the guests of a twin are made of, and what they do.

use std::path::PathBuf;
use std::time::Duration;

use hfi1_guest::{
    Accelerator, AllowedWarning, EnvironmentVariable, EventGlob, GuestFile, Hardware, Job, KernelChoice,
    KernelUse, ModuleParameter,
};

/// The guests that are to attach to a twin. They divide its HFIs evenly.
#[derive(Clone, Debug)]
pub struct GuestOptions {
    /// What to do on the first guest.
    pub job: Job,
    /// How many guests there are.
    pub nodes: usize,
    /// The machine that each has.
    pub hardware: Hardware,
    /// Additions to their kernel's command line.
    pub kernel_arguments: Vec<String>,
    /// What the job's environment has beyond the usual variables.
    pub environment: Vec<EnvironmentVariable>,
    /// Whether a command or a script reads this process's standard input.
    pub reads_stdin: bool,
    /// What they are made of. The uses of the kernel that the other options imply are added.
    pub parts: hfi1_guest::Setup,
    /// What runs their instructions.
    pub accelerator: Accelerator,
    /// Whether the HFIs sit behind a translating IOMMU.
    pub iommu: bool,
    /// The parameters of `hfi1`.
    pub module_parameters: Vec<ModuleParameter>,
    /// Files to create in each guest.
    pub files: Vec<GuestFile>,
    /// Folders of the host that the guests can write to.
    pub shares: Vec<PathBuf>,
    /// The kernel's events to collect under `--out`.
    pub kernel_events: Vec<EventGlob>,
    /// Texts that keep a kernel report from counting, beyond the built-in ones.
    pub allowed_warnings: Vec<AllowedWarning>,
    /// A limit on the job.
    pub timeout: Option<Duration>,
}

impl GuestOptions {
    /// One default guest that runs `job`.
    pub fn new(job: Job) -> Self {
        Self {
            job,
            nodes: 1,
            hardware: Hardware::default(),
            kernel_arguments: Vec::new(),
            environment: Vec::new(),
            reads_stdin: false,
            parts: hfi1_guest::Setup::default(),
            accelerator: Accelerator::default(),
            iommu: false,
            module_parameters: Vec::new(),
            files: Vec::new(),
            shares: Vec::new(),
            kernel_events: Vec::new(),
            allowed_warnings: Vec::new(),
            timeout: None,
        }
    }

    pub(crate) fn kernel_uses(&self) -> impl Iterator<Item = KernelUse> {
        let uses = [
            (self.nodes > 1).then_some(KernelUse::Nodes),
            (!self.shares.is_empty()).then_some(KernelUse::Share),
            self.iommu.then_some(KernelUse::Iommu),
            (!self.kernel_events.is_empty()).then_some(KernelUse::Ftrace),
        ];
        uses.into_iter().flatten()
    }
}

/// Whether the probe is faster with QEMU and the twin on one core.
///
/// Several guests probe side by side. And on one core a guest's CPU that waits for the other spins for a whole time
/// slice, which enabling ftrace's events does thousands of times, and more CPUs or a kernel with debugging options may.
pub(crate) fn gains_from_one_core(guests: &GuestOptions) -> bool {
    guests.nodes == 1
        && guests.hardware.cpu_count() <= 2
        && guests.kernel_events.is_empty()
        && matches!(guests.parts.kernel, KernelChoice::Debian(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lone_untraced_guest_with_debians_kernel_probes_on_one_core() {
        let plain = GuestOptions::new(Job::Shell);
        assert!(gains_from_one_core(&plain));
        let parts =
            hfi1_guest::Setup { kernel: KernelChoice::Package("own.deb".into()), ..Default::default() };
        assert!(!gains_from_one_core(&GuestOptions { parts, ..plain.clone() }));
        let kernel_events = vec!["hfi1_tx".parse().unwrap()];
        assert!(!gains_from_one_core(&GuestOptions { kernel_events, ..plain.clone() }));
        assert!(!gains_from_one_core(&GuestOptions { nodes: 2, ..plain }));
    }
}
