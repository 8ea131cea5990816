//! Guests and their twin, started and ended together.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hfi1_guest::{
    AllowedWarning, CoverageResult, Ending, ExecService, Executable, Fetching, Ftrace, Guest, Hook, HostLine,
    KernelReport, KernelUse, LogFile, Observations, Outcome, PortGoal, Run, Saving, Timebase,
};
use hfi1_model::{Fabric, Fault, HfiId, Identity, Instance};
use hfi1_report::{OutputKind, tell};
use hfi1_vfio_user::Server;

use crate::capacity;
use crate::control::{ControlSocket, SocketFolder, guest_line};
use crate::error::Error;
use crate::guest_options::GuestOptions;
use crate::ranks::{Post, Rank};
use crate::scratch::ScratchTwin;
use crate::serve::Twin;
use crate::signals::interruption;
use crate::sockets::PrivateSockets;
use crate::status_log::StatusLog;
use crate::transport::{self, Transport};
use crate::twin_options::TwinOptions;

/// Where every guest has this program.
const THIS_PROGRAM: &str = "/usr/local/bin/hfi1-sim";

/// A twin on private sockets, and the guests that are to attach to it.
pub struct Machine {
    /// The twin.
    pub twin: Twin,
    /// What was seen in the guests, once they have run.
    pub observed: Observations,
    /// What ran in them, if that was asked for.
    pub coverage: Option<CoverageResult>,
    parts: hfi1_guest::Setup,
    run: Run,
    /// The numbers of the guests that this process starts.
    own_guests: Vec<usize>,
    rank: Option<Rank>,
    transport: Option<Transport>,
    interrupted: Arc<AtomicBool>,
    _sockets: PrivateSockets,
    _exec_socket: Option<ControlSocket>,
}

impl Machine {
    /// Starts the twin listening. Nothing is fetched or replaced yet.
    pub fn new(options: TwinOptions, guests: GuestOptions) -> Result<Self, Error> {
        capacity::make_room(guests.nodes, options.setup.hfis)?;
        Self::assemble(options, guests, None, interruption()?)
    }

    /// The same for this process's share of a run, of which the other ranks of the `post` have the rest.
    pub fn of_rank(options: TwinOptions, guests: GuestOptions, post: &Post) -> Result<Self, Error> {
        let rank = Rank::join(post, &options, &guests)?;
        capacity::make_room(rank.count_guests_of_this_host()?, options.setup.hfis)?;
        Self::assemble(options, guests, Some(rank), post.interrupted())
    }

    fn assemble(
        mut options: TwinOptions,
        guests: GuestOptions,
        rank: Option<Rank>,
        interrupted: Arc<AtomicBool>,
    ) -> Result<Self, Error> {
        if guests.has_virtual_clock {
            options.setup.timing.host_slowdown = NonZeroU32::MIN;
        }
        for (path, kind) in
            [(&options.results.folder, OutputKind::Folder), (&options.recording, OutputKind::Recording)]
        {
            if let Some(path) = path {
                hfi1_report::refuse_link_out_of_shares(path, kind, &guests.shares)
                    .map_err(Error::OutputRefused)?;
            }
        }
        let is_own = |&node: &usize| rank.as_ref().is_none_or(|rank| rank.has_guest(node));
        let own_guests: Vec<_> = (0..guests.nodes).filter(is_own).collect();
        let hfis = options.setup.hfis / guests.nodes;
        let private = PrivateSockets::new(own_guests.len() * hfis)?;
        let mut machines = vec![Vec::new(); guests.nodes];
        for (place, &node) in own_guests.iter().enumerate() {
            machines[node] = guests.hardware.arguments(&private.paths[place * hfis..][..hfis])?;
        }

        let own_hfis = own_guests.iter().flat_map(|node| node * hfis..(node + 1) * hfis).map(HfiId::wrapping);
        let mut twin =
            Twin::of_rank(options.clone(), rank.clone(), || Server::bind_for(own_hfis, &private.paths))?;
        if guests.has_virtual_clock {
            twin.server.use_virtual_clock(&options.setup.timing);
        }
        let mut parts = guests.parts.clone();
        parts.uses.extend(guests.kernel_uses());
        if guests.runs_opa_fm {
            parts.packages.push("opa-fm".parse()?);
        }
        if let Some(results) =
            twin.outputs().folder.as_ref().filter(|_| parts.uses.contains(&KernelUse::Coverage))
        {
            results.check_coverage().map_err(Error::OutputRefused)?;
        }
        // If there is no place for this socket, the twin says so of its control socket.
        let listen = || SocketFolder::of_this_user().and_then(|folder| folder.listen_for_exec()).ok();
        let (listener, exec_socket) = own_guests.contains(&0).then(listen).flatten().unzip();
        let exec =
            listener.map(|listener| ExecService { listener: Arc::new(listener), agent: THIS_PROGRAM.into() });
        let transport = guests.transport;
        let run = Run { exec, ..build_run(&mut twin, &options, guests, machines)? };
        Ok(Self {
            twin,
            observed: Observations::default(),
            coverage: None,
            parts,
            run,
            own_guests,
            rank,
            transport,
            interrupted,
            _sockets: private,
            _exec_socket: exec_socket,
        })
    }

    /// Runs the job, and tells the user of a bad end. The job's standard output goes to `output`.
    pub fn boot(&mut self, output: impl Write + Send + 'static) -> Result<Outcome, Error> {
        let Self { twin, parts, run, own_guests, rank, transport, interrupted, .. } = self;
        transport::check(*transport, run)?;
        run.check(&parts.uses)?;
        let guest = Guest::prepare(parts, Arc::clone(interrupted))?;
        guest.check(run)?;
        run.rings = transport::open_rings(*transport, run, own_guests, &guest, twin)?;
        if let Some(command) = guest.gdb_command() {
            tell(format_args!("the guest waits for gdb. Attach it from another terminal with:\n  {command}"));
        }

        let mut log = if run.starts_opa_fm { StatusLog::expecting_manager() } else { StatusLog::default() };
        let on_failure = |error: &Error| match &rank {
            Some(rank) => rank.fail(error),
            None => interrupted.store(true, Ordering::Relaxed),
        };
        if let Some(rank) = &rank {
            rank.agree([("kernels", guest.kernel_identity()?)])?;
        }
        if let Some(rank) = rank.as_ref().filter(|rank| !rank.leads()) {
            let (served, is_time_up) = twin.serve_during(&mut log, on_failure, || rank.follow(&guest, run));
            if is_time_up {
                log.show_last_status();
            }
            return served.and(twin.finish()).map(|()| Outcome::Exited(0));
        }
        let (served, Ending { outcome, observed }) =
            twin.serve_during(&mut log, on_failure, || match &rank {
                Some(rank) => rank.lead(&guest, run, output),
                None => guest.run(run, output, io::stderr()),
            });
        transport::log_use(run);
        let mut outcome = match outcome {
            Err(error) if !twin.outputs().has_started() && !error.is_explained_by_results() => {
                return Err(error.into());
            }
            outcome => outcome,
        };
        let finished = twin.finish();
        served?;
        self.coverage = guest.coverage(&observed).filter(|_| !observed.executed.is_empty());
        self.observed = observed;
        let finished = finished.and(self.save_coverage());
        self.remarks().iter().for_each(tell);
        if let Ok(Outcome::KernelBug(report)) = &mut outcome {
            locate_report(&guest, report);
        }
        show_stacks(&guest, &mut self.observed);
        self.conclude(outcome, finished, &log)
    }

    fn save_coverage(&self) -> Result<(), Error> {
        let Some(CoverageResult { lines, sources, .. }) = &self.coverage else { return Ok(()) };
        tell(lines.totals());
        let Some(folder) = &self.twin.outputs().folder else { return Ok(()) };
        if let Some(file) = lines.files().find(|&file| !sources.contains_key(file)) {
            tell(format_args!("the source of {} was not found, so the results lack it", file.display()));
        }
        folder.write_coverage(&lines.to_string(), sources.iter()).map_err(Error::OutputLost)
    }

    /// What belongs beside the verdict, in the user's words.
    pub fn remarks(&self) -> Vec<String> {
        let Observations { allowed_warnings, oom_kills, unused_modules, lacks_management_network, .. } =
            &self.observed;
        let allowed =
            allowed_warnings.iter().map(|text| format!("an allowed kernel warning does not count: {text}"));
        let killed = oom_kills
            .iter()
            .map(|process| format!("the guest ran out of memory, and its kernel killed process {process}"));
        let unused = unused_modules.iter().map(|name| format!("the rebuilt module {name} was not loaded"));
        let unmanaged = lacks_management_network.then(|| {
            "the guests had no management network, as the kernel lacks CONFIG_VIRTIO_NET".to_owned()
        });
        allowed.chain(killed).chain(unused).chain(unmanaged).collect()
    }

    fn conclude(
        &self,
        outcome: Result<Outcome, hfi1_guest::Error>,
        finished: Result<(), Error>,
        log: &StatusLog,
    ) -> Result<Outcome, Error> {
        let advice = match &self.twin.outputs().folder {
            Some(folder) => {
                let others = if self.run.other_machines.is_empty() {
                    ""
                } else {
                    " of n0, and the others' are beside it"
                };
                format!("{} has the kernel's messages{others}", folder.path_of("console.log").display())
            }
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

fn locate_report(guest: &Guest, report: &mut KernelReport) {
    // Fetching may take minutes, and can be interrupted without harm to the verdict.
    tell("the kernel has reported a bug. Looking up its files and lines");
    if let Err(error) = guest.locate_frames(&mut report.lines, Fetching::Allowed) {
        tell(format_args!("some frames have no file and line: {error}"));
    }
}

fn show_stacks(guest: &Guest, observed: &mut Observations) {
    for (node, stacks) in &mut observed.stacks {
        // The functions' names show where a guest is stuck, so that is worth neither a download nor a complaint.
        let _ = guest.locate_frames(stacks, Fetching::Forbidden);
        tell(format_args!(
            "these are the running CPUs and the blocked tasks of {node}.\n{}\n",
            stacks.join("\n")
        ));
    }
}

/// `machines` has QEMU's arguments for each guest.
fn build_run(
    twin: &mut Twin,
    options: &TwinOptions,
    guests: GuestOptions,
    mut machines: Vec<Vec<String>>,
) -> Result<Run, Error> {
    let hfis = options.setup.hfis / guests.nodes;
    let mut create_logs = |stem, extension| create_logs(twin, guests.nodes, stem, extension);
    let ftrace = match &guests.kernel_events[..] {
        [] => None,
        events => Some(Ftrace { events: events.to_vec(), files: create_logs("guest", "trace")? }),
    };
    let console_logs = create_logs("console", "log")?;
    let ask = twin.asker();
    // The line fails only when the guest or the twin has gone.
    let answer = move |line| drop(guest_line::answer_guest(line, &ask));
    let outputs = twin.outputs().clone();
    let this_program = Executable { host: guests.program, guest: THIS_PROGRAM.into() };
    Ok(Run {
        machine: machines.remove(0),
        other_machines: machines,
        hfis,
        hfi_names: twin
            .simulation
            .hfis()
            .map(|hfi| Some(twin.simulation.topology()?.hfi_name(hfi)?.to_owned()))
            .collect(),
        saving: (!guests.is_cold)
            .then_some(Saving { hardware: guests.hardware, stand_ins: ScratchTwin::stand_ins }),
        rings: None,
        time: if guests.has_virtual_clock {
            Timebase::Virtual { seed: options.setup.timing.seed }
        } else {
            Timebase::Wall
        },
        port_goal: if options.setup.fabric == Fabric::ManagedSwitch || guests.runs_opa_fm {
            PortGoal::Active
        } else {
            PortGoal::Init
        },
        starts_opa_fm: guests.runs_opa_fm,
        ports_may_fail: options.faults.iter().any(Fault::may_keep_port_down),
        // On the simulator the driver deadlocks when it takes a link down.
        abrupt_end: options.setup.identity == Identity::Simulator,
        host_line: Some(HostLine(Arc::new(answer))),
        // Twin::finish tries again, and reports a failure.
        on_accepted: Some(Hook(Arc::new(move || drop(outputs.start())))),
        executables: vec![this_program],
        console_logs,
        ftrace,
        exec: None,
        job: guests.job,
        reads_stdin: guests.reads_stdin,
        environment: guests.environment,
        kernel_arguments: guests.kernel_arguments,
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
fn create_logs(
    twin: &mut Twin,
    nodes: usize,
    stem: &str,
    extension: &str,
) -> Result<BTreeMap<usize, LogFile>, Error> {
    let mut logs = BTreeMap::new();
    for node in 0..nodes {
        let name =
            if node == 0 { format!("{stem}.{extension}") } else { format!("{stem}.n{node}.{extension}") };
        logs.extend(twin.create_log(node, &name).map_err(Error::OutputRefused)?.map(|log| (node, log)));
    }
    Ok(logs)
}
