//! A guest's boot, from its process 1 to the start of the job.
//!
//! The host takes every decision, and the guest only runs commands and the small scripts of `scripts.rs`. Nothing
//! here needs this program to run in the guest, whose C library may be too old for it.

mod opa_fm;
mod ports;
mod shell;
mod start;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use hfi1_kernel::LOG_LOADS_QUERY;

use self::ports::PortState;
use self::shell::{InitShell, words};
use self::start::Stack;
pub(crate) use self::start::{Preloaded, Start};
use crate::channel::Channel;
use crate::control::Report;
use crate::error::{Error, Result};
use crate::ftrace::{self, EventGlob, Ftrace};
use crate::kernel::{Loading, Replacement};
use crate::node::Node;
use crate::qemu::{STREAM_PORTS, share_tag};
use crate::run::{Hook, Job, PortGoal};
use crate::scripts::GuestScript;
use crate::shares::working_folder;
use crate::terminal::Terminal;

/// How long the boot waits for the ports once the driver is loaded, for each guest of the run.
const PORT_WAIT: Duration = Duration::from_secs(60);
/// How long the boot waits for ports that a fault may keep down, for each guest of the run.
const SHORT_PORT_WAIT: Duration = Duration::from_secs(15);

/// kmod's modprobe. Without the path, the guest's shell would take busybox's.
const MODPROBE: &str = "/usr/sbin/modprobe";
const AVAILABLE_EVENTS: &str = "/sys/kernel/tracing/available_events";
/// Modules with events that are often wanted, and whose names cannot be guessed from those events.
const NFS_MODULES: [&str; 3] = ["rpcrdma", "nfsd", "nfsv4"];

/// Open MPI's launcher would try `ib0` first, and wait for minutes on a peer whose link has just gone down.
const LAUNCH_OVER_MANAGEMENT_NETWORK: &str =
    "mkdir -p /root/.prte; echo 'prte_if_include = eth0' > /root/.prte/mca-params.conf";

/// The modules that every job finds loaded, beside the driver and what that needs.
const CORE_MODULES: [&str; 2] = ["ib_uverbs", "ib_umad"];

const DRIVER_STAGE: &str = "Loading hfi1";

/// What a guest boots with, beyond its [`Node`].
pub(crate) struct BootPlan<'a> {
    /// The shared folders, resolved and in the order of their tags.
    pub(crate) shares: &'a [PathBuf],
    pub(crate) modules: &'a [Replacement],
    /// The user's terminal, if the job is an interactive shell.
    pub(crate) terminal: Option<&'a Terminal>,
    /// Whether the kernel must log where it puts each module, as coverage needs.
    pub(crate) logs_loads: bool,
    /// Whether the kernel has a driver for the card of the management network.
    pub(crate) has_network_driver: bool,
}

/// Does all of a boot that no job has a say in, and leaves the guest ready to be saved.
pub(crate) fn boot_for_saving(channel: &mut Channel, node: &Node, preloaded: Preloaded) -> Result<()> {
    let mut boot = Boot { shell: InitShell::connect(channel, node)?, node };
    boot.prepare_root()?;
    boot.preload(preloaded)?;
    boot.shell.enter_stage("Saving the guest for later runs");
    boot.shell.run(words![GuestScript::BEFORE_SAVE.path()]).map(drop)
}

/// Returns once the job has started.
pub(crate) fn boot(channel: &mut Channel, node: &Node, plan: &BootPlan, start: Start) -> Result<()> {
    if start != Start::Cold {
        channel.put_back(Report::Ready);
    }
    let mut boot = Boot { shell: InitShell::connect(channel, node)?, node };
    let folder = working_folder(&std::env::current_dir().unwrap_or_default(), plan.shares);
    match start {
        Start::Cold => boot.prepare_root()?,
        Start::Restored(_) => boot.resume(start.stack())?,
    }
    boot.prepare_job()?;
    if plan.logs_loads {
        boot.log_loads()?;
    }
    let replaced = boot.replace_modules(plan.modules)?;
    boot.mount_shares(plan.shares)?;
    boot.check_interpreter(&folder)?;
    boot.load_driver(plan.modules, start.stack())?;
    if let Some(Hook(on_accepted)) = &node.run.on_accepted {
        on_accepted();
    }
    boot.load_built_modules(plan.modules)?;
    boot.bring_up_network()?;
    if node.run.nodes() > 1 && plan.has_network_driver {
        boot.start_management_network()?;
    }
    boot.join_nodes()?;

    let mut arguments = words![folder, plan.terminal.map_or("dumb", |terminal| &terminal.kind)];
    arguments.extend(replaced);
    boot.shell.start_job(arguments)
}

struct Boot<'a, 'b> {
    shell: InitShell<'a, 'b>,
    node: &'a Node,
}

impl Boot<'_, '_> {
    fn prepare_root(&mut self) -> Result<()> {
        let mut command = words![GuestScript::PREPARE.path()];
        command.extend(STREAM_PORTS.map(OsString::from));
        self.shell.run(command).map(drop)
    }

    fn preload(&mut self, Preloaded { stack, has_nfs }: Preloaded) -> Result<()> {
        if stack >= Stack::Core {
            self.load_modules(CORE_MODULES)?;
            // If a kernel lacks any of these, that is for the driver or the step to find out.
            self.shell.try_run(words![MODPROBE, "i2c_algo_bit"])?;
        }
        if has_nfs {
            self.shell.try_run(words![MODPROBE, "-a", "nfsd", "nfsv3"])?;
        }
        if stack == Stack::Driver {
            // The driver counts the cards when it is loaded, so they must still be there.
            let load = format!(
                "cd /sys/bus/pci; echo 0 > drivers_autoprobe; {MODPROBE} hfi1; echo 1 > drivers_autoprobe"
            );
            self.shell.run(words!["sh", "-ec", load])?;
        }
        Ok(())
    }

    fn resume(&mut self, loaded: Stack) -> Result<()> {
        if loaded == Stack::Driver {
            self.shell.enter_stage(DRIVER_STAGE);
        }
        let conditions = self.node.start_conditions();
        let (seed, now) = (conditions.entropy()?, conditions.date());
        let [seconds, microseconds] =
            [now.as_secs(), now.subsec_micros().into()].map(|number| number.to_string());
        self.shell.run(words![GuestScript::RESUME.path(), seconds, microseconds, seed]).map(drop)
    }

    fn prepare_job(&mut self) -> Result<()> {
        let mut command = words![GuestScript::PREPARE_JOB.path(), self.node.name.to_string()];
        command.extend(self.node.peers().map(|peer| peer.to_string().into()));
        self.shell.run(command).map(drop)
    }

    fn load_modules<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) -> Result<()> {
        let names: Vec<_> = names.into_iter().map(OsString::from).collect();
        if !names.is_empty() {
            self.shell.run([words![MODPROBE, "-a"], names].concat())?;
        }
        Ok(())
    }

    fn log_loads(&mut self) -> Result<()> {
        self.shell
            .run(words!["sh", "-c", r#"echo "$0" > /proc/dynamic_debug/control"#, LOG_LOADS_QUERY])
            .map(drop)
    }

    /// Returns the names of the modules that were replaced before anything loaded the kernel's own.
    fn replace_modules(&mut self, modules: &[Replacement]) -> Result<Vec<OsString>> {
        let mut replaced = Vec::new();
        for Replacement { name, is_new, loading, .. } in modules {
            let is_too_late =
                !is_new && self.shell.run(words![GuestScript::REPLACE_MODULE.path(), name])? == ["loaded"];
            match (is_too_late, loading) {
                (false, _) => replaced.push(name.into()),
                (true, Loading::OnDemand) => {}
                (true, Loading::AtBoot) => return Err(Error::ModuleOfInitramfs(name.clone())),
            }
        }
        Ok(replaced)
    }

    fn load_built_modules(&mut self, modules: &[Replacement]) -> Result<()> {
        let mut built =
            modules.iter().filter(|module| module.loading == Loading::AtBoot && module.name != "hfi1");
        built.try_for_each(|module| self.shell.run(words![MODPROBE, module.name]).map(drop))
    }

    fn mount_shares(&mut self, shares: &[PathBuf]) -> Result<()> {
        if !shares.is_empty() {
            self.load_modules(["9pnet_virtio", "9p"])?;
        }
        let options = "trans=virtio,version=9p2000.L,msize=512000";
        for (index, folder) in shares.iter().enumerate() {
            self.shell.run(words!["mkdir", "-p", folder])?;
            self.shell.run(words!["mount", "-t", "9p", "-o", options, share_tag(index), folder])?;
        }
        Ok(())
    }

    fn check_interpreter(&mut self, folder: &Path) -> Result<()> {
        let Job::Script(script) = &self.node.run.job else { return Ok(()) };
        match self.shell.try_run(words![GuestScript::FIND_PROGRAM.path(), folder, script.interpreter])?.code {
            0 => Ok(()),
            _ => Err(Error::NoInterpreter(script.interpreter.display().to_string())),
        }
    }

    /// Returns when every probe has, so no HFI turns up later.
    fn load_driver(&mut self, modules: &[Replacement], loaded: Stack) -> Result<()> {
        if loaded == Stack::Driver {
            return Ok(());
        }
        self.shell.enter_stage(DRIVER_STAGE);
        let replacements = modules.iter().filter(|module| !module.is_new);
        let unlisted =
            replacements.flat_map(|module| &module.unlisted_dependencies).filter(|name| *name != "hfi1");
        let core = CORE_MODULES.into_iter().filter(|_| loaded < Stack::Core);
        self.load_modules(unlisted.map(String::as_str).chain(core))?;
        match &self.node.run.ftrace {
            Some(ftrace) => self.load_driver_traced(ftrace),
            None => self.shell.run(words![MODPROBE, "hfi1"]).map(drop),
        }
    }

    /// Enables the events between the loading of the driver and its first probe.
    fn load_driver_traced(&mut self, ftrace: &Ftrace) -> Result<()> {
        let script = GuestScript::FTRACE.path();
        self.shell.run(words![script, "create"])?;
        let mut available = self.shell.read(AVAILABLE_EVENTS)?;
        let mut chosen = BTreeSet::new();
        for glob in &ftrace.events {
            self.load_events_of(glob, &mut available)?;
            chosen.extend(available.iter().filter(|event| glob.matches(event)).map(OsString::from));
        }
        let mut enable = words![script, "enable"];
        enable.extend(chosen);
        let enabled = self.shell.try_run(enable)?.output;
        ftrace.write_header(self.node.name, self.node.run.hfis, &enabled)?;
        // A probe that fails is noticed later, as a missing HFI.
        self.shell.try_run(words![script, "start"]).map(drop)
    }

    /// Loads modules until `glob` matches one of the `available` events, and keeps that list up to date.
    fn load_events_of(&mut self, glob: &EventGlob, available: &mut Vec<String>) -> Result<()> {
        let mut guesses = [glob.likely_modules().collect(), NFS_MODULES.to_vec()].into_iter();
        while !available.iter().any(|event| glob.matches(event)) {
            let modules = guesses.next().ok_or_else(|| ftrace::unknown_event(glob.to_string(), available))?;
            for module in modules {
                self.shell.try_run(words![MODPROBE, "-q", module])?;
            }
            *available = self.shell.read(AVAILABLE_EVENTS)?;
        }
        Ok(())
    }

    /// Waits for the ports, and gives each guest of several its IPoIB address.
    fn bring_up_network(&mut self) -> Result<()> {
        let hfis = self.node.run.hfis;
        if hfis == 0 {
            return Ok(());
        }
        self.describe_hfis()?;
        let goal = self.port_goal()?;
        let mut ports = port_states(&mut self.shell)?;
        let found = ports.len();
        if found < hfis {
            self.fail_unless_faulty(format!("hfi1 took {found} of the {hfis} HFIs"))?;
        }
        if self.node.run.starts_opa_fm && self.node.name.is_first() {
            self.await_ports(PortGoal::Init, ports)?;
            self.shell.enter_stage("Starting opa-fm");
            self.shell.run(words![GuestScript::START_OPA_FM.path()])?;
            ports = port_states(&mut self.shell)?;
        }
        self.await_ports(goal, ports).map_err(|error| self.with_managers_log(error))?;
        if self.node.run.starts_opa_fm && self.node.name.is_first() {
            self.await_administrator().map_err(|error| self.with_managers_log(error))?;
        }
        if found > 0 && self.node.run.nodes() > 1 {
            self.start_ipoib(goal)?;
        }
        Ok(())
    }

    fn describe_hfis(&mut self) -> Result<()> {
        let Node { name, run, .. } = self.node;
        let mut command = words![GuestScript::DESCRIBE_HFIS.path()];
        command.extend((0..run.hfis).map(|unit| {
            let given = run.hfi_names.get(name.index() * run.hfis + unit).cloned().flatten();
            given.unwrap_or_else(|| format!("{name} hfi1_{unit}")).into()
        }));
        self.shell.run(command).map(drop)
    }

    fn port_goal(&mut self) -> Result<PortGoal> {
        // A port that is its own neighbour, in SerDes or LCB loopback, is out of the built-in manager's reach.
        let loopback = self.shell.read("/sys/module/hfi1/parameters/loopback")?;
        let is_looped = loopback == ["1"] || loopback == ["2"];
        Ok(if is_looped { PortGoal::Init } else { self.node.run.port_goal })
    }

    /// `ports` holds the latest states.
    fn await_ports(&mut self, goal: PortGoal, mut ports: Vec<PortState>) -> Result<()> {
        self.shell.enter_stage(format!("Waiting for the ports to reach {goal}"));
        let are_up = |ports: &[PortState]| ports.iter().all(|port| port.has_reached(goal));
        let found = ports.len();
        let limit = self.port_wait();
        let look_again = |shell: &mut InitShell| {
            ports = port_states(shell)?;
            Ok(ports.len() >= found && are_up(&ports))
        };
        if self.shell.poll(limit, look_again)? {
            return Ok(());
        }
        let states: Vec<_> = ports.iter().map(ToString::to_string).collect();
        let seconds = limit.as_secs();
        self.fail_unless_faulty(format!(
            "the ports did not reach {goal} in {seconds} s: {}",
            states.join(", ")
        ))
    }

    fn start_ipoib(&mut self, goal: PortGoal) -> Result<()> {
        self.shell.enter_stage("Starting IPoIB");
        let address = format!("{}/16", self.node.name.address());
        self.shell.run(words![MODPROBE, "ib_ipoib"])?;
        self.shell.run(words!["ip", "address", "add", address, "dev", "ib0"])?;
        self.shell.run(words!["ip", "link", "set", "ib0", "up"])?;
        let limit = self.port_wait();
        let has_carrier = |shell: &mut InitShell| Ok(shell.read("/sys/class/net/ib0/carrier")? != ["0"]);
        // Only an Active port can get a carrier.
        if goal == PortGoal::Active && !self.shell.poll(limit, has_carrier)? {
            return self.fail_unless_faulty(format!("ib0 got no carrier in {} s", limit.as_secs()));
        }
        Ok(())
    }

    fn start_management_network(&mut self) -> Result<()> {
        let address = format!("{}/16", self.node.name.management_address());
        self.shell.run(words![MODPROBE, "virtio_net"])?;
        self.shell.run(words!["sh", "-ec", LAUNCH_OVER_MANAGEMENT_NETWORK])?;
        self.shell.run(words!["ip", "address", "add", address, "dev", "eth0"])?;
        self.shell.run(words!["ip", "link", "set", "eth0", "up"]).map(drop)
    }

    fn port_wait(&self) -> Duration {
        let run = &self.node.run;
        let for_each_guest = if run.ports_may_fail { SHORT_PORT_WAIT } else { PORT_WAIT };
        for_each_guest * run.nodes()
    }

    /// Fails the boot for `reason`, unless an injected fault may be the cause.
    fn fail_unless_faulty(&mut self, reason: String) -> Result<()> {
        if !self.node.run.ports_may_fail {
            return Err(Error::Boot(reason));
        }
        self.shell.enter_stage(format!("Starting the job although {reason}"));
        Ok(())
    }

    /// Gives the first guest of several its way into the others.
    fn join_nodes(&mut self) -> Result<()> {
        if !self.node.name.is_first() {
            return self.shell.run(words![GuestScript::PREPARE_SSHD.path()]).map(drop);
        }
        if self.node.run.nodes() > 1 {
            self.shell.enter_stage("Waiting for the other guests");
        }
        for peer in self.node.peers() {
            let connected = self.shell.try_run(words![GuestScript::CONNECT_NODE.path(), peer.to_string()])?;
            if connected.code != 0 {
                return Err(Error::Boot(format!("{peer} did not come up: {}", connected.output.join(" "))));
            }
        }
        Ok(())
    }
}

fn port_states(shell: &mut InitShell) -> Result<Vec<PortState>> {
    let output = shell.try_run(words![GuestScript::PORT_STATES.path()])?.output;
    Ok(output.iter().filter_map(|line| PortState::parse(line)).collect())
}
