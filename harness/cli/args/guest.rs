//! The options that say what a guest is made of.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use hfi1_guest::{
    Accelerator, AllowedWarning, GuestFile, Job, KernelChoice, ModuleParameter, PackageName, Setup,
};
use hfi1_twin::GuestOptions;

/// What every command that boots a guest takes.
#[derive(clap::Args)]
pub(crate) struct BootArgs {
    /// The guest's kernel: one of Debian's series, such as 7.3; a release, such as 6.12.107+deb13-amd64; a .deb; or a
    /// build tree [default: 6.12]
    #[arg(long, value_name = "K", value_parser = PathBufValueParser::new().try_map(|word| KernelChoice::named(&word)))]
    kernel: Option<KernelChoice>,

    /// A rebuilt module, such as hfi1.ko or rdmavt.ko, to load in place of the kernel's own. Repeatable
    #[arg(long = "module", value_name = "FILE")]
    modules: Vec<PathBuf>,

    /// A kernel report that contains this text does not count, and the verdict names it. Repeatable
    #[arg(long = "allow-warning", value_name = "TEXT", allow_hyphen_values = true)]
    allowed_warnings: Vec<AllowedWarning>,

    /// What runs the guest's instructions
    #[arg(long, value_enum, default_value_t = Accel::Tcg, ignore_case = true)]
    accel: Accel,

    /// The QEMU to use [default: a suitable one on the PATH, or else Debian's]
    #[arg(long, value_name = "PROGRAM")]
    qemu: Option<PathBuf>,

    /// The Debian mirror to fetch from [default: the one in this machine's apt sources]
    #[arg(long, value_name = "URI", env = "HFI1_SIM_MIRROR", hide_env_values = true)]
    mirror: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Accel {
    /// QEMU emulates the CPU
    Tcg,
    /// The host's CPU. On most hosts PSM2 then dies with SIGILL
    Kvm,
}

impl BootArgs {
    pub(crate) fn options(&self, job: Job) -> GuestOptions {
        let parts = Setup {
            kernel: self.kernel.clone().unwrap_or_default(),
            modules: self.modules.clone(),
            qemu: self.qemu.clone(),
            mirror: self.mirror.clone().filter(|uri| !uri.is_empty()),
            ..Setup::default()
        };
        GuestOptions {
            parts,
            accelerator: match self.accel {
                Accel::Tcg => Accelerator::Tcg,
                Accel::Kvm => Accelerator::Kvm,
            },
            allowed_warnings: self.allowed_warnings.clone(),
            files: vec![GuestFile::new(hfi1_smoke::PRELUDE_PATH, hfi1_smoke::PRELUDE)],
            ..GuestOptions::new(job)
        }
    }
}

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

    /// A parameter for the hfi1 module. Repeatable
    #[arg(long = "module-param", value_name = "KEY=VALUE")]
    module_parameters: Vec<ModuleParameter>,

    /// Put the HFIs behind a translating IOMMU
    #[arg(long)]
    iommu: bool,
}

impl GuestArgs {
    pub(crate) fn options(&self, job: Job) -> GuestOptions {
        let options = self.boot.options(job);
        GuestOptions {
            parts: Setup { packages: self.packages.clone(), ..options.parts },
            module_parameters: self.module_parameters.clone(),
            iommu: self.iommu,
            timeout: self.timeout,
            ..options
        }
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= YEAR);
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds above 0 and below a year")
}
