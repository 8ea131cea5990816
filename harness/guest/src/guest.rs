//! A guest whose parts are all in the cache, ready to boot.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::cache::Cache;
use crate::cluster::{self, Node};
use crate::debian::{self, Apt, Mirror, Tools};
use crate::error::{Error, IoContext, Result};
use crate::kernel::{BuildTree, Kernel, Replacement};
use crate::kernel_log::{self, Findings};
use crate::process::Interrupt;
use crate::qemu::{Launch, Qemu};
use crate::session::Session;
use crate::terminal::Terminal;
use crate::{Job, KernelChoice, KernelUse, Outcome, PackageName, Run, job_disk};

/// What a guest is made of, and where that comes from.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Debian packages beyond the usual ones.
    pub packages: Vec<PackageName>,
    /// The kernel.
    pub kernel: KernelChoice,
    /// Rebuilt modules to load in place of the kernel's own.
    pub modules: Vec<PathBuf>,
    /// What the runs will ask of the guest.
    pub uses: Vec<KernelUse>,
    /// The QEMU to use. Otherwise a suitable one on the PATH, or else Debian's backport.
    pub qemu: Option<PathBuf>,
    /// The URI of a Debian mirror. Otherwise the one in the host's apt sources.
    pub mirror: Option<String>,
}

/// QEMU, a kernel and a root file system. Each run starts from the same state.
#[derive(Debug)]
pub struct Guest {
    qemu: Qemu,
    tools: Tools,
    kernel: Kernel,
    modules: Vec<Replacement>,
    root_image: PathBuf,
    interrupt: Interrupt,
}

impl Guest {
    /// Fetches and builds whatever `$XDG_CACHE_HOME/hfi1-sim` lacks, with progress on standard error.
    ///
    /// Once `interrupted` is set, this and [`Guest::run`] stop promptly with [`Error::Interrupted`].
    pub fn prepare(setup: &Setup, interrupted: Arc<AtomicBool>) -> Result<Self> {
        let interrupt = Interrupt(Arc::clone(&interrupted));
        let mirror = setup.mirror.as_deref().map(Mirror::new).transpose()?;
        let cache = Cache::of_this_user(interrupted)?;
        let mut apt = Apt::new(cache.folder().join("apt"), mirror, interrupt.clone());

        // What the user can get wrong comes early.
        if let KernelChoice::Tree(folder) = &setup.kernel {
            BuildTree::open(folder, &setup.uses)?;
        }
        let qemu = Qemu::choose(setup.qemu.as_deref(), &cache, &mut apt, &interrupt)?;
        let tools = Tools::fetch(&cache, &mut apt, interrupt.clone())?;
        let kernel = Kernel::fetch(&cache, &mut apt, &tools, &setup.kernel)?;
        kernel.check_config(&setup.uses)?;
        let modules = setup.modules.iter().map(|file| Replacement::examine(file, &kernel, &tools));
        let modules = modules.collect::<Result<_>>()?;
        let mut packages = setup.packages.clone();
        if setup.uses.contains(&KernelUse::Nodes) {
            packages.push("openssh-server".parse()?);
        }
        let root_image = debian::root_image(&cache, &mut apt, &tools, &packages)?;
        Ok(Self { qemu, tools, kernel, modules, root_image, interrupt })
    }

    /// Boots, runs the job and powers off. The job's output goes to the two writers as it appears; if one
    /// fails, the job finds a broken pipe there.
    ///
    /// The vfio-user servers must be listening already. QEMU never outlives this call or its thread.
    pub fn run(
        &self,
        run: &Run,
        stdout: impl Write + Send + 'static,
        stderr: impl Write + Send + 'static,
    ) -> Result<Outcome> {
        self.kernel.check_parameters(&run.module_parameters, &self.modules)?;
        let shares = job_disk::resolve_shares(&run.shares)?;
        cluster::run(
            run,
            &self.interrupt,
            |node| self.run_node(node, &shares, stdout, stderr),
            |node| self.run_node(node, &shares, io::sink(), io::sink()),
        )
    }

    fn run_node(
        &self,
        Node { name, run, lines, interrupt }: Node,
        shares: &[PathBuf],
        stdout: impl Write + Send + 'static,
        stderr: impl Write + Send + 'static,
    ) -> Result<Outcome> {
        let terminal = if matches!(run.job, Job::Shell) { Terminal::on_stdin() } else { None };
        let console_log = create_log(run.console_log.as_deref())?;
        let launch = Launch {
            qemu: &self.qemu,
            machine: &run.machine,
            iommu: run.iommu,
            kernel: &self.kernel,
            root_image: &self.root_image,
            job_image: job_disk::build(&run, name, shares, &self.modules, terminal.as_ref(), &self.tools)?,
            shares,
            console_log: console_log.try_clone().trying_to("duplicate a file descriptor")?,
            lines,
        };
        let (qemu, ports) = launch.start()?;
        let session = Session::new(qemu, ports, &run, stdout, stderr, &interrupt)?;
        let ending = session.run(&run, name, terminal.as_ref());
        self.interrupt.check()?;
        let findings =
            kernel_log::examine(BufReader::new(console_log)).trying_to("read the kernel's messages")?;
        if let Some(warning) = findings.excused.as_ref().filter(|_| name.is_first()) {
            let _ = writeln!(io::stderr(), "Not counted, as this kernel warns so at every boot: {warning}");
        }
        judge(ending, findings)
    }
}

fn create_log(path: Option<&Path>) -> Result<File> {
    match path {
        Some(path) => File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(true)
            .open(path)
            .on_file("create", path),
        None => tempfile::tempfile().on_file("create a file in", std::env::temp_dir()),
    }
}

/// The kernel's log often holds the cause of what the session saw.
fn judge(ending: Result<Outcome>, findings: Findings) -> Result<Outcome> {
    match (ending, findings.first_fault, findings.refused_parameter) {
        (_, Some(headline), _) => Ok(Outcome::KernelFault { headline, report: findings.report }),
        (Err(Error::Boot(_)), _, Some(refusal)) => Err(Error::RefusedParameter(refusal)),
        (ending, _, _) => ending,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exit_code(ending: Result<Outcome>, findings: Findings) -> u8 {
        judge(ending, findings).map_or_else(|error| error.exit_code(), |outcome| outcome.exit_code())
    }

    #[test]
    fn a_kernel_fault_outranks_all_else() {
        let fault = || Findings { first_fault: Some("BUG:".to_owned()), ..Findings::default() };
        for ending in [Ok(Outcome::Exited(0)), Ok(Outcome::TimedOut), Err(Error::JobLost)] {
            assert_eq!(exit_code(ending, fault()), 123);
        }
    }

    #[test]
    fn a_refused_parameter_counts_only_if_it_stopped_the_boot() {
        let refusal = || Findings { refused_parameter: Some("invalid".to_owned()), ..Findings::default() };
        assert_eq!(exit_code(Err(Error::Boot("modprobe".to_owned())), refusal()), 2);
        assert_eq!(exit_code(Ok(Outcome::Exited(7)), refusal()), 7);
    }
}
