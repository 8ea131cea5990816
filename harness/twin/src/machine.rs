//! Guests and their twin, started and ended together.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use hfi1_guest::{
    Accelerator, AllowedWarning, Ending, EventGlob, Executable, Ftrace, Guest, GuestFile, Hook, HostLine,
    Job, KernelChoice, KernelUse, LogFile, ModuleParameter, Observations, Outcome, PortGoal, Run, Slots,
};
use hfi1_model::{Fabric, Fault, Identity};
use hfi1_report::{OutputKind, tell};
use hfi1_vfio_user::Server;
use tempfile::TempDir;

use crate::control::guest_line;
use crate::error::Error;
use crate::serve::{Twin, TwinOptions};
use crate::signals::ending_signals;
use crate::status_log::StatusLog;

/// The guests that are to attach to a twin. They divide its HFIs evenly.
#[derive(Clone, Debug)]
pub struct GuestOptions {
    /// What to do on the first guest.
    pub job: Job,
    /// How many guests there are.
    pub nodes: usize,
    /// Where their HFIs are plugged in.
    pub slots: Slots,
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
            slots: Slots::RootPorts,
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

    fn kernel_uses(&self) -> impl Iterator<Item = KernelUse> {
        let uses = [
            (self.nodes > 1).then_some(KernelUse::Nodes),
            (!self.shares.is_empty()).then_some(KernelUse::Share),
            self.iommu.then_some(KernelUse::Iommu),
            (!self.kernel_events.is_empty()).then_some(KernelUse::Ftrace),
        ];
        uses.into_iter().flatten()
    }
}

/// A twin on private sockets, and the guests that are to attach to it.
pub struct Machine {
    /// The twin.
    pub twin: Twin,
    /// What was seen in the guests, once they have run.
    pub observed: Observations,
    parts: hfi1_guest::Setup,
    run: Run,
    interrupted: Arc<AtomicBool>,
    _sockets: TempDir,
}

impl Machine {
    /// Starts the twin listening. Nothing is fetched or replaced yet.
    pub fn new(options: TwinOptions, guests: GuestOptions) -> Result<Self, Error> {
        let interrupted = Arc::<AtomicBool>::default();
        for signal in ending_signals() {
            signal_hook::flag::register(signal, Arc::clone(&interrupted)).map_err(Error::Signals)?;
        }
        for (path, kind) in
            [(&options.results.folder, OutputKind::Folder), (&options.recording, OutputKind::Recording)]
        {
            if let Some(path) = path {
                hfi1_report::refuse_link_out_of_shares(path, kind, &guests.shares)
                    .map_err(Error::OutputRefused)?;
            }
        }
        let owner_only = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("hfi1-sim.").permissions(owner_only).tempdir();
        let folder = folder.map_err(Error::SocketFolder)?;
        let sockets: Vec<_> =
            (0..options.setup.hfis).map(|hfi| folder.path().join(format!("{hfi}.sock"))).collect();
        let hfis = sockets.len() / guests.nodes;
        let arguments =
            |node: usize| hfi1_guest::machine_arguments(&sockets[node * hfis..][..hfis], guests.slots);
        let machines = (0..guests.nodes).map(arguments).collect::<Result<_, _>>()?;

        let twin = Twin::new(options.clone(), || Server::bind(&sockets))?;
        let mut parts = guests.parts.clone();
        parts.uses.extend(guests.kernel_uses());
        let run = build_run(&twin, &options, guests, machines)?;
        Ok(Self { twin, observed: Observations::default(), parts, run, interrupted, _sockets: folder })
    }

    /// Runs the job, and tells the user of a bad end. The job's standard output goes to `output`.
    pub fn boot(&mut self, output: impl Write + Send + 'static) -> Result<Outcome, Error> {
        let Self { twin, parts, run, interrupted, .. } = self;
        run.accelerator.check()?;
        let guest = Guest::prepare(parts, Arc::clone(interrupted))?;
        guest.check(run)?;

        let handle = twin.handle();
        let mut log = StatusLog::default();
        let (served, Ending { outcome, observed }) = thread::scope(|scope| {
            let server = scope
                .spawn(|| twin.serve(&mut log).inspect_err(|_| interrupted.store(true, Ordering::Relaxed)));
            let ending = guest.run(run, output, io::stderr());
            handle.stop();
            (server.join().unwrap_or(Err(Error::Crashed)), ending)
        });
        let outcome = match outcome {
            Err(error) if !twin.outputs().has_started() && !error.is_explained_by_results() => {
                return Err(error.into());
            }
            outcome => outcome,
        };
        let finished = twin.finish();
        served?;
        self.observed = observed;
        self.remarks().iter().for_each(tell);
        self.conclude(outcome, finished, &log)
    }

    /// What belongs beside the verdict, in the user's words.
    pub fn remarks(&self) -> Vec<String> {
        let Observations { allowed_warnings, oom_kills, unused_modules, .. } = &self.observed;
        let allowed =
            allowed_warnings.iter().map(|text| format!("an allowed kernel warning does not count: {text}"));
        let killed = oom_kills
            .iter()
            .map(|process| format!("the guest ran out of memory, and its kernel killed process {process}"));
        let unused = unused_modules.iter().map(|name| format!("the rebuilt module {name} was not loaded"));
        allowed.chain(killed).chain(unused).collect()
    }

    fn conclude(
        &self,
        outcome: Result<Outcome, hfi1_guest::Error>,
        finished: Result<(), Error>,
        log: &StatusLog,
    ) -> Result<Outcome, Error> {
        let advice = match self.run.console_logs.first() {
            Some(log) => format!("{} has the kernel's messages", log.path.display()),
            None => "--out DIR keeps the kernel's messages".to_owned(),
        };
        match &outcome {
            // The report outranks a result that could not be written.
            Ok(Outcome::KernelBug(report)) => {
                finished.unwrap_or_else(tell);
                tell(format_args!("this is the kernel's report.\n{report}\n"));
                tell(format_args!("the kernel logged {:?}; {advice}", report.headline));
                return Ok(outcome?);
            }
            Ok(Outcome::TimedOut) => {
                log.show_last_status();
                tell(format_args!("the job ran out of time; {advice}"));
            }
            Err(hfi1_guest::Error::Boot(_) | hfi1_guest::Error::OnNode { .. }) => log.explain_ports(),
            Ok(Outcome::Exited(_)) | Err(_) => {}
        }
        finished?;
        let outcome = outcome?;
        if outcome == Outcome::Exited(0) {
            self.twin.check_strictly()?;
        }
        Ok(outcome)
    }
}

/// `machines` has QEMU's arguments for each guest.
fn build_run(
    twin: &Twin,
    options: &TwinOptions,
    guests: GuestOptions,
    mut machines: Vec<Vec<String>>,
) -> Result<Run, Error> {
    let hfis = options.setup.hfis / guests.nodes;
    let create_logs = |stem, extension| create_logs(twin, guests.nodes, stem, extension);
    let ftrace = match &guests.kernel_events[..] {
        [] => None,
        events => Some(Ftrace { events: events.to_vec(), files: create_logs("guest", "trace")? }),
    };
    let handle = twin.handle();
    // The line fails only when the guest or the twin has gone.
    let answer = move |line| drop(guest_line::answer_guest(line, |request| handle.ask(request)));
    let outputs = twin.outputs().clone();
    // Unlike its path, this link still leads to the program after a rebuild has replaced it.
    let this_program = Executable { host: "/proc/self/exe".into(), guest: "/usr/local/bin/hfi1-sim".into() };
    Ok(Run {
        machine: machines.remove(0),
        other_machines: machines,
        hfis,
        probes_on_one_core: hfis > 0 && gains_from_one_core(&guests),
        port_goal: if options.setup.fabric == Fabric::ManagedSwitch {
            PortGoal::Active
        } else {
            PortGoal::Init
        },
        ports_may_fail: options.faults.iter().any(Fault::may_keep_port_down),
        // On the simulator the driver deadlocks when it takes a link down.
        abrupt_end: options.setup.identity == Identity::Simulator,
        host_line: Some(HostLine(Arc::new(answer))),
        // Twin::finish tries again, and reports a failure.
        on_accepted: Some(Hook(Arc::new(move || drop(outputs.start())))),
        executables: vec![this_program],
        console_logs: create_logs("console", "log")?,
        ftrace,
        job: guests.job,
        accelerator: guests.accelerator,
        iommu: guests.iommu,
        module_parameters: guests.module_parameters,
        files: guests.files,
        shares: guests.shares,
        allowed_warnings: [AllowedWarning::built_in(), guests.allowed_warnings].concat(),
        timeout: guests.timeout,
    })
}

/// Creates a result for each guest: `STEM.EXTENSION`, `STEM.n1.EXTENSION` and so on. Without `--out` there are none.
fn create_logs(twin: &Twin, nodes: usize, stem: &str, extension: &str) -> Result<Vec<LogFile>, Error> {
    let Some(folder) = &twin.outputs().folder else { return Ok(Vec::new()) };
    let create = |node| {
        let name =
            if node == 0 { format!("{stem}.{extension}") } else { format!("{stem}.n{node}.{extension}") };
        let file = folder.create(&name).map_err(Error::OutputRefused)?;
        Ok(LogFile { path: folder.path_of(&name), file: Arc::new(file) })
    };
    (0..nodes).map(create).collect()
}

/// Whether the probe is faster with QEMU and the twin on one core.
///
/// Several guests probe side by side. And on one core a guest's CPU that waits for the other spins for a whole time
/// slice, which enabling ftrace's events does thousands of times, and a kernel with debugging options may.
fn gains_from_one_core(guests: &GuestOptions) -> bool {
    guests.nodes == 1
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
