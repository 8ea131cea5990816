//! What the guests of a twin are made of, and what they do.

use std::path::PathBuf;
use std::time::Duration;

use hfi1_guest::{
    Accelerator, AllowedWarning, EnvironmentVariable, EventGlob, GuestFile, Hardware, Job, KernelUse,
    ModuleParameter,
};

use crate::transport::Transport;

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
    /// Whether they boot, and do not start from a saved guest.
    pub is_cold: bool,
    /// What must carry their register accesses. Without one, the ring does if it can.
    pub transport: Option<Transport>,
    /// Whether they share the model's clock, and do not follow the wall.
    pub has_virtual_clock: bool,
    /// Whether the first runs opa-fm, and the job waits for it to activate the ports.
    pub runs_opa_fm: bool,
    /// Whether the HFIs sit behind a translating IOMMU.
    pub iommu: bool,
    /// The parameters of `hfi1`.
    pub module_parameters: Vec<ModuleParameter>,
    /// The `hfi1-sim` that each guest gets.
    pub program: PathBuf,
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
            is_cold: false,
            transport: None,
            has_virtual_clock: false,
            runs_opa_fm: false,
            iommu: false,
            module_parameters: Vec::new(),
            // Unlike its path, this link still leads to the program after a rebuild has replaced it.
            program: "/proc/self/exe".into(),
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
