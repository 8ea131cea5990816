//! A guest whose parts are all in the cache, ready to boot.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hfi1_kernel::{Config, Findings, KernelReport, KernelUse};
use sha2::{Digest, Sha256};

use crate::boot::BootPlan;
use crate::channel::{Channel, KernelState};
use crate::console::Console;
use crate::coverage::{BlockReader, CoverageResult};
use crate::debian::{self, Depot, Tools};
use crate::error::{Error, IoContext, Result};
use crate::gdb::Debugger;
use crate::inspection::{Inspection, Subject};
use crate::kernel::Replacement;
use crate::node::Node;
use crate::outcome::{Ending, LoadedModule, Observations, Outcome};
use crate::process::Interrupt;
use crate::qemu::{Launch, PeerLink, Qemu};
use crate::relay::SharedWriter;
use crate::run::{Job, Run};
use crate::session::Session;
use crate::setup::{PreparedKernel, Setup};
use crate::shares::resolve_shares;
use crate::symbols::Fetching;
use crate::terminal::Terminal;
use crate::verdict::judge;
use crate::{cluster, job_disk};

/// How often a guest is started if its kernel keeps dying at a stray breakpoint before process 1.
const MAX_STARTS: usize = 3;

/// QEMU, a kernel and a root file system. Each run starts from the same state.
pub struct Guest {
    qemu: Qemu,
    tools: Tools,
    prepared: PreparedKernel,
    config: Config,
    root_image: PathBuf,
    inspection: Inspection,
    interrupt: Interrupt,
}

/// What became of one start of QEMU.
struct Boot {
    seen_by_session: Result<Outcome>,
    kernel: KernelState,
    findings: Findings,
    observed: Observations,
}

impl Guest {
    /// Fetches and builds whatever `$XDG_CACHE_HOME/hfi1-sim` lacks, with progress on standard error.
    ///
    /// Once `interrupted` is set, this and [`Guest::run`] stop promptly with [`Error::Interrupted`].
    pub fn prepare(setup: &Setup, interrupted: Arc<AtomicBool>) -> Result<Self> {
        let mut depot = Depot::open(setup.mirror.as_deref(), interrupted)?;
        let interrupt = depot.interrupt.clone();
        let order = setup.read_inputs()?;
        let qemu = Qemu::choose(setup.qemu.as_deref(), &mut depot)?;
        let tools = Tools::fetch(&mut depot)?;
        let prepared = setup.prepare_kernel(order, &mut depot, &tools)?;
        let mut packages = setup.packages.clone();
        if setup.uses.contains(&KernelUse::Nodes) {
            packages.push("openssh-server".parse()?);
        }
        let root_image = debian::root_image(&depot.cache, &mut depot.apt, &tools, &packages)?;
        let PreparedKernel { kernel, origin, modules, built } = &prepared;
        let inspection = Inspection::prepare(
            depot,
            &Subject { kernel, origin, modules, built: built.as_ref() },
            &setup.uses,
        )?;
        Ok(Self { qemu, tools, config: kernel.config()?, prepared, root_image, inspection, interrupt })
    }

    /// Refuses what is wrong with `run`, as far as that can be told from the kernel without a boot.
    pub fn check(&self, run: &Run) -> Result<()> {
        let described = match self.prepared.modules.iter().find(|module| module.name == "hfi1") {
            Some(rebuilt) => rebuilt.parameters.clone(),
            None => self.prepared.kernel.hfi1_parameters()?,
        };
        hfi1_kernel::check_parameters(&run.module_parameters, &described)?;
        resolve_shares(&run.shares).map(drop)
    }

    /// The shell command that attaches gdb, if the guest was prepared for [`KernelUse::Gdb`]. A run waits for it.
    pub fn gdb_command(&self) -> Option<String> {
        self.inspection.debugger.as_ref().map(Debugger::command)
    }

    /// What ran in the guests that were `observed`, if they were prepared for [`KernelUse::Coverage`].
    pub fn coverage(&self, observed: &Observations) -> Option<CoverageResult> {
        self.inspection.covered.as_ref().map(|covered| covered.result(&observed.executed))
    }

    /// Adds `file:line` to as many frames among a kernel's `lines` as it can. The error tells why some have none.
    pub fn locate_frames(&self, lines: &mut Vec<String>, fetching: Fetching) -> Result<()> {
        self.inspection.locate_frames(lines, fetching)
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
        let writers = [SharedWriter::new(stdout), SharedWriter::new(stderr)];
        let sinks = || [io::sink(), io::sink()].map(SharedWriter::new);
        let ending = cluster::run(
            run,
            &self.interrupt,
            |node, links| self.run_node(&node, &links, writers).unwrap_or_else(Ending::from),
            |node, links| self.run_node(&node, &links, sinks()).unwrap_or_else(Ending::from),
        );
        ending.unwrap_or_else(Ending::from)
    }

    fn run_node(&self, node: &Node, links: &[PeerLink], writers: [SharedWriter; 2]) -> Result<Ending> {
        let _span = tracing::debug_span!("guest", node = %node.name).entered();
        let mut boot = self.boot(node, links, writers.clone())?;
        for _ in 1..MAX_STARTS {
            // Nothing has touched the HFIs yet, so a second start loses nothing.
            if !boot.kernel.has_booted
                && boot.findings.report.as_ref().is_some_and(KernelReport::is_stray_breakpoint)
            {
                tracing::debug!("the kernel met a stray breakpoint, and is started again");
                boot = self.boot(node, links, writers.clone())?;
            }
        }

        let Boot { mut seen_by_session, kernel, mut findings, mut observed } = boot;
        findings.add_taint(kernel.taint);
        if matches!(seen_by_session, Ok(Outcome::Exited(_))) {
            self.observe_modules(kernel, &mut observed)?;
            if self.inspection.covered.is_some() && observed.executed.is_empty() {
                seen_by_session = Err(Error::CoverageLost);
            }
        }
        Ok(Ending {
            outcome: self.interrupt.check().and_then(|()| judge(seen_by_session, findings)),
            observed,
        })
    }

    fn boot(&self, node: &Node, links: &[PeerLink], writers: [SharedWriter; 2]) -> Result<Boot> {
        let Node { name, run, .. } = node;
        let Inspection { covered, debugger, .. } = &self.inspection;
        let modules = &self.prepared.modules;
        let terminal = if matches!(run.job, Job::Shell) { Terminal::on_stdin() } else { None };
        let shares = resolve_shares(&run.shares)?;
        let blocks = covered.as_ref().map(|covered| BlockReader::start(covered, &self.config)).transpose()?;
        let (block_reader, block_log) = blocks.unzip();
        let tracker = block_reader.as_ref().map(|reader| reader.tracker.clone());
        let log = run.console_logs.get(name.index()).cloned();
        let (console, console_pipe) = Console::start(log, &run.allowed_warnings, tracker)?;
        let launch = Launch {
            qemu: &self.qemu,
            machine: &run.machine,
            accelerator: run.accelerator,
            iommu: run.iommu,
            kernel: &self.prepared.kernel,
            root_image: &self.root_image,
            job_image: job_disk::build(node, modules, terminal.as_ref(), &self.tools)?,
            shares: &shares,
            kernel_arguments: &run.kernel_arguments,
            console: console_pipe,
            name: *name,
            links,
            block_log,
            gdb: debugger.as_ref().filter(|_| name.is_first()).map(|debugger| &debugger.listener),
            clock: &node.clock,
        };
        let plan = BootPlan {
            shares: &shares,
            modules,
            terminal: terminal.as_ref(),
            logs_loads: covered.is_some(),
            has_network_driver: self.config.is_enabled("CONFIG_VIRTIO_NET"),
        };
        let mut kernel = KernelState::default();
        let (running, ports) = launch.start()?;
        let channel = Channel::new(running, &console, &mut kernel, &node.interrupt)?;
        let seen_by_session = Session::new(channel, ports, node, writers)?.run(&plan);

        let (mut findings, logged) = console.finish();
        let stacks = findings.stacks.take().filter(|stacks| !stacks.lines.is_empty());
        let observed = Observations {
            allowed_warnings: findings.allowed.clone(),
            oom_kills: findings.oom_kills.clone(),
            stacks: Vec::from_iter(stacks.map(|stacks| (name.to_string(), stacks.lines))),
            lacks_management_network: !links.is_empty() && !plan.has_network_driver,
            executed: block_reader.map(BlockReader::finish).transpose()?.unwrap_or_default(),
            ..Observations::default()
        };
        let seen_by_session = seen_by_session.and_then(|outcome| logged.map(|()| outcome));
        Ok(Boot { seen_by_session, kernel, findings, observed })
    }

    fn observe_modules(&self, mut kernel: KernelState, observed: &mut Observations) -> Result<()> {
        for Replacement { name, file, .. } in &self.prepared.modules {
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
