//! A guest whose parts are all in the cache, ready to boot.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;

use hfi1_kernel::{Config, Findings, KernelReport, KernelUse, module_contents};
use hfi1_ring::Ring;
use sha2::{Digest, Sha256};

use crate::boot::{BootPlan, Preloaded, Start};
use crate::build::Opx;
use crate::cache::Cache;
use crate::channel::{Channel, KernelState};
use crate::clock::Clock;
use crate::cluster::{Elsewhere, FurtherGuest};
use crate::console::Console;
use crate::coverage::{BlockReader, CoverageResult};
use crate::debian::{self, Depot, Tools};
use crate::error::{Error, IoContext, Result};
use crate::gdb::Debugger;
use crate::inspection::{Inspection, Subject};
use crate::kernel::Replacement;
use crate::node::Node;
use crate::outcome::{Ending, LoadedModule, Observations, Outcome};
use crate::process::{Interrupt, large_pipe};
use crate::qemu::{Accelerator, JobLaunch, Launch, PeerLink, Plugin, Purpose, Qemu, Qtest};
use crate::relay::SharedWriter;
use crate::run::{Job, Run};
use crate::saved::{Recipe, SavedGuest};
use crate::session::Session;
use crate::setup::{PreparedKernel, Setup};
use crate::shares::resolve_shares;
use crate::symbols::Fetching;
use crate::terminal::Terminal;
use crate::verdict::judge;
use crate::{cluster, job_disk, scripts};

/// How often a guest is started if its kernel keeps dying at a stray breakpoint before process 1.
const MAX_STARTS: usize = 3;

/// QEMU, a kernel and a root file system. Each run starts from the same state.
pub struct Guest {
    cache: Cache,
    qemu: Qemu,
    tools: Tools,
    prepared: PreparedKernel,
    uses: Vec<KernelUse>,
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
        let cache = depot.cache.clone();
        let order = setup.read_inputs()?;
        let qemu = Qemu::choose(setup.qemu.as_deref(), &mut depot)?;
        let tools = Tools::fetch(&mut depot)?;
        let prepared = setup.prepare_kernel(order, &mut depot, &tools)?;
        let mut packages = setup.packages.clone();
        if setup.uses.contains(&KernelUse::Nodes) {
            packages.push("openssh-server".parse()?);
        }
        let opx = setup.has_opx.then(|| Opx::fetch(&mut depot)).transpose()?;
        let root_image = debian::root_image(&depot.cache, &mut depot.apt, &tools, &packages, opx.as_ref())?;
        let PreparedKernel { kernel, origin, modules, built } = &prepared;
        let inspection = Inspection::prepare(
            depot,
            &Subject { kernel, origin, modules, built: built.as_ref() },
            &setup.uses,
        )?;
        Ok(Self {
            cache,
            qemu,
            tools,
            uses: setup.uses.clone(),
            config: kernel.config()?,
            prepared,
            root_image,
            inspection,
            interrupt,
        })
    }

    /// Refuses what is wrong with `run`, as far as that can be told from the kernel without a boot.
    pub fn check(&self, run: &Run) -> Result<()> {
        let described = match self.prepared.modules.iter().find(|module| module.name == "hfi1") {
            Some(rebuilt) => rebuilt.parameters.clone(),
            None => self.prepared.kernel.hfi1_parameters()?,
        };
        Ok(hfi1_kernel::check_parameters(&run.module_parameters, &described)?)
    }

    /// Words for the kernel and its rebuilt modules, which differ if those do.
    pub fn kernel_identity(&self) -> Result<String> {
        let PreparedKernel { kernel, modules, .. } = &self.prepared;
        let read = |file: &Path| fs::read(file).on_file("read", file);
        let mut words = format!("{} ({:.12x})", kernel.release()?, Sha256::digest(read(&kernel.image())?));
        for Replacement { name, file, .. } in modules {
            let file = read(file)?;
            let digest =
                module_contents(&file).into_iter().fold(Sha256::new(), Sha256::chain_update).finalize();
            words += &format!(" with {name}.ko ({digest:.12x})");
        }
        Ok(words)
    }

    /// Starts this guest's QEMU on `machine` with the plugin for `ring`, and with no guest in it.
    pub fn start_qtest(&self, machine: &[String], ring: &Ring) -> Result<Qtest> {
        Qtest::start(&self.qemu, machine, ring, &self.interrupt)
    }

    /// The result of `check`, which runs once for each QEMU. Of its errors only [`Error::NoRing`] is remembered.
    pub fn check_plugin(&self, check: impl Fn() -> Result<Plugin>) -> Result<Plugin> {
        Plugin::checked(&self.qemu, &self.cache, check)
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
        self.run_with(run, None, stdout, stderr)
    }

    /// The same, for a run that may have some of its guests `elsewhere`.
    pub fn run_with(
        &self,
        run: &Run,
        elsewhere: Option<&dyn Elsewhere>,
        stdout: impl Write + Send + 'static,
        stderr: impl Write + Send + 'static,
    ) -> Ending {
        let writers = [SharedWriter::new(stdout), SharedWriter::new(stderr)];
        let saved = match self.saved_guest(run) {
            Ok(saved) => saved,
            Err(ending) => return *ending,
        };
        let ending = cluster::run(
            run,
            &self.interrupt,
            |node, links| self.run_and_unplug(node, links, saved.as_ref(), writers),
            |guest, clock| match elsewhere.filter(|elsewhere| elsewhere.has(guest.number)) {
                Some(elsewhere) => elsewhere.run(guest),
                None => self.run_one_further(run, guest, clock, saved.as_ref()),
            },
        );
        ending.unwrap_or_else(Ending::from)
    }

    /// Runs `guests` of a run whose first guest another process has. `on_end` gets the number and the end of each.
    pub fn run_further(&self, run: &Run, guests: Vec<FurtherGuest>, on_end: impl Fn(usize, Ending) + Sync) {
        match self.saved_guest(run) {
            Ok(saved) => thread::scope(|scope| {
                for guest in guests {
                    scope.spawn(|| {
                        on_end(
                            guest.number,
                            self.run_one_further(run, guest, Clock::running(), saved.as_ref()),
                        )
                    });
                }
            }),
            Err(ending) => {
                let endings =
                    [*ending].into_iter().chain(std::iter::repeat_with(|| Error::Interrupted.into()));
                guests.into_iter().zip(endings).for_each(|(guest, ending)| on_end(guest.number, ending));
            }
        }
    }

    fn run_one_further(
        &self,
        run: &Run,
        guest: FurtherGuest,
        clock: Clock,
        saved: Option<&SavedGuest>,
    ) -> Ending {
        let (node, links) = guest.into_node(run, clock);
        self.run_and_unplug(node, links, saved, [io::sink(), io::sink()].map(SharedWriter::new))
    }

    fn run_and_unplug(
        &self,
        node: Node,
        links: Vec<PeerLink>,
        saved: Option<&SavedGuest>,
        writers: [SharedWriter; 2],
    ) -> Ending {
        let ending = self.run_node(&node, &links, saved, writers).unwrap_or_else(Ending::from);
        drop(links);
        node.attendant().leave();
        ending
    }

    /// The guest to start from, if `run` can have one. If the boot that was to be saved fails, the run ends so.
    fn saved_guest(&self, run: &Run) -> Result<Option<SavedGuest>, Box<Ending>> {
        // gdb is to see the kernel from its first instruction, and under KVM the state belongs to one kind of CPU.
        let can_be_saved = self.inspection.debugger.is_none() && run.accelerator == Accelerator::Tcg;
        let Some(saving) =
            run.saving.as_ref().filter(|saving| can_be_saved && saving.hardware.can_be_saved())
        else {
            return Ok(None);
        };
        let recipe = Recipe {
            qemu: &self.qemu,
            tools: &self.tools,
            kernel: &self.prepared.kernel,
            root_image: &self.root_image,
            preloaded: Preloaded::choose(run, &self.uses, &self.prepared.modules),
            run,
            saving,
            interrupt: &self.interrupt,
        };
        recipe.find_or_make(&self.cache)
    }

    fn run_node(
        &self,
        node: &Node,
        links: &[PeerLink],
        saved: Option<&SavedGuest>,
        writers: [SharedWriter; 2],
    ) -> Result<Ending> {
        let _span = tracing::debug_span!("guest", node = %node.name).entered();
        // Until process 1 runs, nothing has touched the HFIs, so a second start loses nothing.
        let mut boot = match (self.boot(node, links, saved, writers.clone()), saved) {
            (Err(cause @ Error::Qemu(_)), Some(saved)) => {
                saved.discard(&self.cache, &cause);
                self.boot(node, links, None, writers.clone())?
            }
            (boot, _) => boot?,
        };
        for _ in 1..MAX_STARTS {
            if !boot.kernel.has_booted
                && boot.findings.report.as_ref().is_some_and(KernelReport::is_stray_breakpoint)
            {
                tracing::debug!("the kernel met a stray breakpoint, and is started again");
                boot = self.boot(node, links, None, writers.clone())?;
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

    /// An [`Error::Qemu`] means that QEMU has not taken the `saved` guest. Any later failure is part of the result.
    fn boot(
        &self,
        node: &Node,
        links: &[PeerLink],
        saved: Option<&SavedGuest>,
        writers: [SharedWriter; 2],
    ) -> Result<Boot> {
        let Node { name, run, .. } = node;
        let Inspection { covered, debugger, .. } = &self.inspection;
        let modules = &self.prepared.modules;
        let terminal = if matches!(run.job, Job::Shell) { Terminal::on_stdin() } else { None };
        let shares = resolve_shares(&run.shares)?;
        let blocks = covered.as_ref().map(|covered| BlockReader::start(covered, &self.config)).transpose()?;
        let (block_reader, block_log) = blocks.unzip();
        let tracker = block_reader.as_ref().map(|reader| reader.tracker.clone());
        let scripts_image = match saved {
            Some(saved) => &saved.scripts_image,
            None => &scripts::disk_image(&self.tools)?,
        };
        let job = JobLaunch {
            saved_state: saved.map(|saved| &saved.state),
            image: self
                .tools
                .make_passing_image(|tree| job_disk::fill(tree, node, modules, terminal.as_ref()))?,
            shares: &shares,
            links,
            block_log,
            gdb: debugger.as_ref().filter(|_| name.is_first()).map(|debugger| &debugger.listener),
        };
        let (console_output, console_input) = large_pipe()?;
        let launch = Launch {
            qemu: &self.qemu,
            kernel: &self.prepared.kernel,
            root_image: &self.root_image,
            scripts_image,
            console: console_input,
            purpose: Purpose::Job(job),
            uptime: saved.map(|saved| saved.uptime).unwrap_or_default(),
        };
        let plan = BootPlan {
            shares: &shares,
            modules,
            terminal: terminal.as_ref(),
            logs_loads: covered.is_some(),
            has_network_driver: self.config.is_enabled("CONFIG_VIRTIO_NET"),
        };
        let mut kernel = KernelState::default();
        node.await_predecessor()?;
        let (mut running, ports) = launch.start(node)?;
        let (start, messages_before) = match saved {
            Some(saved) => {
                running.restore().map(|()| (Start::Restored(saved.preloaded), &saved.console[..]))?
            }
            None => (Start::Cold, &[][..]),
        };
        let log = run.console_logs.get(&name.index()).cloned();
        let console = Console::start(messages_before, console_output, log, &run.allowed_warnings, tracker)?;
        let channel = Channel::new(running, &console, &mut kernel, &node.interrupt);
        let seen_by_session = Session::new(channel, ports, node, writers)?.run(&plan, start);

        let (mut findings, logged) = console.finish();
        let observed = Observations {
            lacks_management_network: !links.is_empty() && !plan.has_network_driver,
            executed: block_reader.map(BlockReader::finish).transpose()?.unwrap_or_default(),
            ..Observations::take_from(&mut findings, *name)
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
