//! A guest whose parts are all in the cache, ready to boot.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hfi1_kernel::{BuildTree, Findings, KernelChoice, KernelUse};
use sha2::{Digest, Sha256};

use crate::boot::BootPlan;
use crate::cache::Cache;
use crate::channel::KernelState;
use crate::cluster::{self, SerialLines};
use crate::console::Console;
use crate::debian::{self, Apt, Mirror, PackageName, Tools};
use crate::error::{Error, IoContext, Result};
use crate::job_disk;
use crate::kernel::{self, Kernel, Replacement};
use crate::node::Node;
use crate::outcome::{Ending, LoadedModule, Observations, Outcome};
use crate::process::Interrupt;
use crate::qemu::{Launch, Qemu};
use crate::run::{Job, Run};
use crate::session::Session;
use crate::terminal::Terminal;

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

        // A build tree is checked first, so that its faults show before anything is fetched.
        if let KernelChoice::Tree(folder) = &setup.kernel {
            BuildTree::open(folder, &setup.uses)?;
        }
        let qemu = Qemu::choose(setup.qemu.as_deref(), &cache, &mut apt, &interrupt)?;
        let tools = Tools::fetch(&cache, &mut apt, interrupt.clone())?;
        let kernel = kernel::fetch(&cache, &mut apt, &tools, &setup.kernel)?;
        kernel.config()?.check(&setup.uses)?;
        let modules = setup.modules.iter().map(|file| Replacement::inspect(file, &kernel, &tools));
        let modules = modules.collect::<Result<_>>()?;
        let mut packages = setup.packages.clone();
        if setup.uses.contains(&KernelUse::Nodes) {
            packages.push("openssh-server".parse()?);
        }
        let root_image = debian::root_image(&cache, &mut apt, &tools, &packages)?;
        Ok(Self { qemu, tools, kernel, modules, root_image, interrupt })
    }

    /// Refuses what is wrong with `run`, as far as that can be told without a boot.
    pub fn check(&self, run: &Run) -> Result<()> {
        let described = match self.modules.iter().rfind(|module| module.name == "hfi1") {
            Some(rebuilt) => rebuilt.parameters.clone(),
            None => self.kernel.hfi1_parameters()?,
        };
        hfi1_kernel::check_parameters(&run.module_parameters, &described)?;
        job_disk::resolve_shares(&run.shares).map(drop)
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
    ) -> Ending {
        let ending = cluster::run(
            run,
            &self.interrupt,
            |node, lines| self.run_node(&node, lines, stdout, stderr).unwrap_or_else(Ending::from),
            |node, lines| self.run_node(&node, lines, io::sink(), io::sink()).unwrap_or_else(Ending::from),
        );
        ending.unwrap_or_else(Ending::from)
    }

    fn run_node(
        &self,
        node: &Node,
        lines: SerialLines,
        stdout: impl Write + Send + 'static,
        stderr: impl Write + Send + 'static,
    ) -> Result<Ending> {
        let Node { name, run, .. } = node;
        let _span = tracing::debug_span!("guest", node = %name).entered();
        let terminal = if matches!(run.job, Job::Shell) { Terminal::on_stdin() } else { None };
        let shares = job_disk::resolve_shares(&run.shares)?;
        let log = run.console_logs.get(name.index()).cloned();
        let (console, console_pipe) = Console::start(log, &run.allowed_warnings)?;
        let launch = Launch {
            qemu: &self.qemu,
            machine: &run.machine,
            accelerator: run.accelerator,
            iommu: run.iommu,
            kernel: &self.kernel,
            root_image: &self.root_image,
            job_image: job_disk::build(node, &self.modules, terminal.as_ref(), &self.tools)?,
            shares: &shares,
            console: console_pipe,
            lines,
        };
        let mut kernel = KernelState::default();
        let session = Session::new(launch.start()?, node, stdout, stderr, &console, &mut kernel)?;
        let plan = BootPlan { shares: &shares, modules: &self.modules, terminal: terminal.as_ref() };
        let seen_by_session = session.run(&plan);

        let (mut findings, logged) = console.finish();
        self.interrupt.check()?;
        findings.add_taint(kernel.taint);
        let mut observed = Observations {
            allowed_warnings: findings.allowed.clone(),
            oom_kills: findings.oom_kills.clone(),
            ..Observations::default()
        };
        if matches!(seen_by_session, Ok(Outcome::Exited(_))) {
            self.observe_modules(kernel, &mut observed)?;
        }
        let outcome = judge(seen_by_session.and_then(|outcome| logged.map(|()| outcome)), findings);
        Ok(Ending { outcome, observed })
    }

    fn observe_modules(&self, mut kernel: KernelState, observed: &mut Observations) -> Result<()> {
        // Of two files for one module, the guest gets the later.
        let files: BTreeMap<_, _> = self.modules.iter().map(|module| (&module.name, &module.file)).collect();
        for (name, file) in files {
            let Some(srcversion) = kernel.modules.remove(name) else {
                observed.unused_modules.push(name.clone());
                continue;
            };
            let sha256 = format!("{:x}", Sha256::digest(fs::read(file).on_file("read", file)?));
            observed.loaded_modules.push(LoadedModule { name: name.clone(), srcversion, sha256 });
        }
        Ok(())
    }
}

/// The verdict on one guest. The kernel's messages often hold the cause of what the session saw. Only a run with all of
/// them can pass.
fn judge(seen_by_session: Result<Outcome>, findings: Findings) -> Result<Outcome> {
    if let Some(report) = findings.report {
        let is_failed_boot = matches!(seen_by_session, Err(Error::Boot(_)))
            && (report.is_about_init() || report.is_stray_breakpoint());
        return if is_failed_boot {
            Err(Error::Boot(report.headline))
        } else {
            Ok(Outcome::KernelBug(report))
        };
    }
    let unfinished =
        (!findings.has_end_mark).then(|| "the console fell silent before the job ended".to_owned());
    match (seen_by_session, findings.refused_parameter, findings.loss.or(unfinished)) {
        (Err(Error::Boot(_)), Some(refusal), _) => Err(Error::RefusedParameter(refusal)),
        (Ok(Outcome::Exited(code)), _, Some(cause)) => Err(Error::MessagesLost { code, cause }),
        (seen_by_session, _, _) => seen_by_session,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exit_code(seen_by_session: Result<Outcome>, change: impl Fn(&mut Findings)) -> u8 {
        let mut findings = Findings::default();
        findings.has_end_mark = true;
        change(&mut findings);
        judge(seen_by_session, findings).map_or_else(|error| error.exit_code(), |outcome| outcome.exit_code())
    }

    #[test]
    fn a_kernel_report_outranks_all_else() {
        for seen in [Ok(Outcome::Exited(0)), Ok(Outcome::TimedOut), Err(Error::JobLost)] {
            assert_eq!(exit_code(seen, |findings| findings.report = Some(Default::default())), 123);
        }
    }

    #[test]
    fn a_boot_that_loses_its_init_or_meets_a_stray_breakpoint_has_no_verdict() {
        for (headline, code) in [
            ("Kernel panic - not syncing: Attempted to kill init! exitcode=0x00000100", 125),
            ("Oops: int3: 0000 [#1] PREEMPT SMP NOPTI", 125),
            ("Oops: divide error: 0000 [#1] PREEMPT SMP NOPTI", 123),
        ] {
            let report = crate::KernelReport { headline: headline.to_owned(), lines: Vec::new() };
            let panic = |findings: &mut Findings| findings.report = Some(report.clone());
            assert_eq!(exit_code(Err(Error::Boot("it stopped".to_owned())), panic), code);
            assert_eq!(exit_code(Err(Error::JobLost), panic), 123);
        }
    }

    #[test]
    fn a_refused_parameter_counts_only_if_it_stopped_the_boot() {
        let refuse = |findings: &mut Findings| findings.refused_parameter = Some("invalid".to_owned());
        assert_eq!(exit_code(Err(Error::Boot("modprobe".to_owned())), refuse), 2);
        assert_eq!(exit_code(Ok(Outcome::Exited(7)), refuse), 7);
    }

    #[test]
    fn a_run_that_may_have_lost_messages_does_not_pass() {
        assert_eq!(exit_code(Ok(Outcome::Exited(0)), |_| {}), 0);
        assert_eq!(exit_code(Ok(Outcome::Exited(0)), |findings| findings.loss = Some(String::new())), 125);
        assert_eq!(exit_code(Ok(Outcome::Exited(0)), |findings| findings.has_end_mark = false), 125);
        assert_eq!(exit_code(Ok(Outcome::TimedOut), |findings| findings.has_end_mark = false), 124);
    }
}
