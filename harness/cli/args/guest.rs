//! The options that say what a guest is made of.

use std::path::PathBuf;
use std::time::Duration;

use hfi1_guest::{
    Accelerator, AllowedWarning, EnvironmentVariable, EventGlob, Job, KernelUse, ModuleParameter,
    PackageName, Setup,
};
use hfi1_model::EventKind;
use hfi1_twin::{GuestOptions, Transport};

use crate::args::hardware::HardwareArgs;
use crate::args::model::ModelArgs;
use crate::args::parts::{KernelArgs, QemuArgs};
use crate::args::result::ResultArgs;
use crate::exit::Failure;

/// Each HFI's driver takes about 100 MiB of the guest's memory.
pub(crate) const MAX_HFIS: i64 = 8;

/// What every command that boots a guest takes.
#[derive(clap::Args)]
pub(crate) struct BootArgs {
    #[command(flatten)]
    kernel: KernelArgs,

    /// A kernel report that contains this text does not count, and the verdict names it. Repeatable
    #[arg(long = "allow-warning", value_name = "TEXT", allow_hyphen_values = true)]
    allowed_warnings: Vec<AllowedWarning>,

    /// What runs the guest's instructions
    #[arg(long, value_enum, default_value_t = Accel::Tcg, ignore_case = true)]
    accel: Accel,

    /// Boot, instead of starting from a saved guest
    #[arg(long)]
    cold: bool,

    /// Insist on one way for register accesses [default: the ring, if this QEMU can use it]
    #[arg(long, value_enum, ignore_case = true)]
    transport: Option<TransportArg>,

    /// What the guest's time follows
    #[arg(long, value_enum, default_value_t = Clock::Wall, ignore_case = true)]
    clock: Clock,

    #[command(flatten)]
    qemu: QemuArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Accel {
    /// QEMU emulates the CPU
    Tcg,
    /// The host's CPU. On most hosts PSM2 then dies with SIGILL
    Kvm,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Clock {
    /// The host's time
    Wall,
    /// The model's time, so that benchmarks report a card's figures and runs repeat
    Virtual,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TransportArg {
    /// A vfio-user message for each
    Socket,
    /// Shared memory, through a plugin in QEMU
    Ring,
}

impl BootArgs {
    pub(crate) fn options(&self, job: Job) -> GuestOptions {
        let parts = Setup { qemu: self.qemu.qemu.clone(), ..self.kernel.setup(&self.qemu.mirror) };
        GuestOptions {
            parts,
            accelerator: match self.accel {
                Accel::Tcg => Accelerator::Tcg,
                Accel::Kvm => Accelerator::Kvm,
            },
            is_cold: self.cold,
            has_virtual_clock: self.clock == Clock::Virtual,
            transport: self.transport.map(|transport| match transport {
                TransportArg::Socket => Transport::Socket,
                TransportArg::Ring => Transport::Ring,
            }),
            allowed_warnings: self.allowed_warnings.clone(),
            files: hfi1_smoke::guest_files(),
            ..GuestOptions::new(job)
        }
    }
}

/// What `run` and `smoke` both take.
#[derive(clap::Args)]
pub(crate) struct GuestArgs {
    #[command(flatten)]
    boot: BootArgs,

    /// A limit on the job, after which the exit code is 124
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,

    /// Another Debian package to have in the guest. Repeatable
    #[arg(long = "package", value_name = "NAME")]
    packages: Vec<PackageName>,

    /// Build libfabric with its OPX provider, and fabtests, and put them into the guest's /opt/opx
    #[arg(long)]
    opx: bool,

    /// A parameter for the hfi1 module. Repeatable
    #[arg(long = "module-param", value_name = "KEY=VALUE")]
    module_parameters: Vec<ModuleParameter>,

    /// Put the HFIs behind a translating IOMMU
    #[arg(long)]
    iommu: bool,

    /// Find out which lines of hfi1, rdmavt and the rebuilt modules run, and write coverage.info under --out
    #[arg(long)]
    coverage: bool,

    /// Wait for gdb, and print the command that attaches it with symbols and source
    #[arg(long)]
    gdb: bool,

    /// A folder of the host that the guest reads and writes at the same path. Repeatable
    #[arg(long = "share", value_name = "DIR")]
    pub(crate) shares: Vec<PathBuf>,

    /// Guest kernel events to collect into guest.trace under --out: comma-separated globs, with or without
    /// `subsystem:`, and the groups of --trace
    #[arg(long, value_name = "EVENTS", value_parser = kernel_events)]
    ftrace: Vec<KernelEvents>,

    #[command(flatten)]
    hardware: HardwareArgs,

    /// Text to add to the kernel's command line. Repeatable
    #[arg(long = "append", value_name = "TEXT", allow_hyphen_values = true)]
    kernel_arguments: Vec<String>,

    /// One more argument for QEMU, so that an option and its value take two. Repeatable
    #[arg(long = "qemu-arg", value_name = "ARG", allow_hyphen_values = true)]
    qemu_arguments: Vec<String>,

    /// A variable for the job's environment. Repeatable
    #[arg(long = "env", value_name = "KEY=VALUE")]
    environment: Vec<EnvironmentVariable>,
}

impl GuestArgs {
    pub(crate) fn options(
        &self,
        job: Job,
        model: &ModelArgs,
        results: &ResultArgs,
    ) -> Result<GuestOptions, Failure> {
        if !self.ftrace.is_empty() && results.out.is_none() {
            return Err(Failure::input("--ftrace needs a folder for guest.trace; add --out DIR"));
        }
        let options = self.boot.options(job);
        let uses = [self.coverage.then_some(KernelUse::Coverage), self.gdb.then_some(KernelUse::Gdb)];
        Ok(GuestOptions {
            parts: Setup {
                packages: self.packages.clone(),
                has_opx: self.opx,
                uses: uses.into_iter().flatten().collect(),
                ..options.parts
            },
            hardware: self.hardware.hardware(model.slots(), &self.qemu_arguments),
            kernel_arguments: self.kernel_arguments.clone(),
            environment: self.environment.clone(),
            module_parameters: self.module_parameters.clone(),
            shares: self.shares.clone(),
            kernel_events: self.ftrace.iter().flat_map(|list| list.0.clone()).collect(),
            runs_opa_fm: model.wants_opa_fm(),
            iommu: self.iommu,
            timeout: self.timeout,
            ..options
        })
    }
}

#[derive(Clone)]
struct KernelEvents(Vec<EventGlob>);

/// A group of `--trace` stands for the kernel events that it mirrors, so that one list serves both options.
fn kernel_events(list: &str) -> Result<KernelEvents, hfi1_guest::Error> {
    let mut words = Vec::new();
    for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
        let group = EventKind::ALL.iter().filter(|kind| word.eq_ignore_ascii_case(kind.group()));
        let mirrored: Vec<_> =
            group.filter(|kind| kind.kernel_subsystem().is_some()).map(|kind| kind.name()).collect();
        words.extend(if mirrored.is_empty() { vec![word] } else { mirrored });
    }
    if words.is_empty() {
        return Err(hfi1_guest::Error::EventSyntax(list.to_owned()));
    }
    words.into_iter().map(str::parse).collect::<Result<_, _>>().map(KernelEvents)
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= YEAR);
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0 and below a year")
}
