//! The options that say which kernel and which QEMU are used, and where they come from.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use hfi1_guest::{KernelChoice, Setup};

#[derive(clap::Args)]
pub(crate) struct KernelArgs {
    /// The guest's kernel: one of Debian's series, such as 7.3; a release, such as 6.12.107+deb13-amd64; a .deb; or a
    /// build tree [default: 6.12]
    #[arg(long, value_name = "K", value_parser = PathBufValueParser::new().try_map(|word| KernelChoice::named(&word)))]
    kernel: Option<KernelChoice>,

    /// Patches to the source of a Debian kernel: diffs, mails, mailboxes or folders of .patch files. The modules that
    /// they affect are built and loaded. Repeatable
    #[arg(long = "patch", value_name = "FILE", num_args = 1..)]
    patches: Vec<PathBuf>,

    /// A rebuilt module, such as hfi1.ko, to load in place of the kernel's own; or a folder of source to build and
    /// load. Repeatable
    #[arg(long = "module", value_name = "FILE|DIR")]
    modules: Vec<PathBuf>,
}

impl KernelArgs {
    pub(crate) fn setup(&self, mirror: &MirrorArgs) -> Setup {
        Setup {
            kernel: self.kernel.clone().unwrap_or_default(),
            patches: self.patches.clone(),
            modules: self.modules.clone(),
            mirror: mirror.uri().map(String::from),
            ..Setup::default()
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct MirrorArgs {
    /// The Debian mirror to fetch from [default: the one in this machine's apt sources]
    #[arg(long, value_name = "URI", env = "HFI1_SIM_MIRROR", hide_env_values = true)]
    mirror: Option<String>,
}

impl MirrorArgs {
    pub(crate) fn uri(&self) -> Option<&str> {
        self.mirror.as_deref().filter(|uri| !uri.is_empty())
    }
}

#[derive(clap::Args)]
pub(crate) struct QemuArgs {
    /// The QEMU to use [default: a suitable one on the PATH, or else Debian's]
    #[arg(long, value_name = "PROGRAM")]
    pub(crate) qemu: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) mirror: MirrorArgs,
}
