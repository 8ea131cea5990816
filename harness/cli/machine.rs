//! Guests and their twin, started and ended together.

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use hfi1_guest::{
    Ending, Executable, Guest, Hook, HostLine, Job, KernelChoice, LogFile, Observations, Outcome, PortGoal,
    Run, Slots,
};
use hfi1_model::{Fabric, Fault, Identity, Setup};
use hfi1_status::hatch;
use hfi1_vfio_user::Server;
use tempfile::TempDir;

use crate::args::experiment::ExperimentArgs;
use crate::args::result::ResultArgs;
use crate::commentary::Commentary;
use crate::failure::{Failure, tell};
use crate::outputs::JunitPlace;
use crate::signals::ending_signals;
use crate::twin::Twin;
use crate::verdict;

/// A twin on private sockets, and the guests that are to attach to it.
pub(crate) struct Machine {
    pub(crate) twin: Twin,
    pub(crate) run: Run,
    /// What was seen in the guests, once they have run.
    pub(crate) observed: Observations,
    strict: bool,
    interrupted: Arc<AtomicBool>,
    _sockets: TempDir,
}

impl Machine {
    /// Divides the HFIs of `setup` among `nodes` guests.
    pub(crate) fn new(
        setup: Setup,
        nodes: usize,
        slots: Slots,
        results: &ResultArgs,
        experiment: &ExperimentArgs,
        junit: JunitPlace,
        job: Job,
    ) -> Result<Self, Failure> {
        let interrupted = Arc::<AtomicBool>::default();
        for signal in ending_signals() {
            signal_hook::flag::register(signal, Arc::clone(&interrupted)).map_err(Failure::twin)?;
        }
        let owner_only = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("hfi1-sim.").permissions(owner_only).tempdir();
        let folder = folder.map_err(|error| {
            Failure::twin(format_args!("cannot make a folder for sockets: {error}; check TMPDIR"))
        })?;
        let sockets: Vec<_> = (0..setup.hfis).map(|hfi| folder.path().join(format!("{hfi}.sock"))).collect();

        let hfis = setup.hfis / nodes;
        let arguments = |node: usize| hfi1_guest::machine_arguments(&sockets[node * hfis..][..hfis], slots);
        let mut run = Run::new(arguments(0)?, job);
        run.other_machines = (1..nodes).map(arguments).collect::<Result<_, _>>()?;
        run.hfis = hfis;
        // On the simulator the driver deadlocks when it takes a link down.
        run.abrupt_end = setup.identity == Identity::Simulator;
        run.port_goal = if setup.fabric == Fabric::ManagedSwitch { PortGoal::Active } else { PortGoal::Init };
        // Unlike its path, this link still leads to the program after a rebuild has replaced it.
        let this_program = "/proc/self/exe".into();
        run.executables.push(Executable { host: this_program, guest: "/usr/local/bin/hfi1-sim".into() });
        run.files.push(hfi1_guest::GuestFile::new(hfi1_smoke::PRELUDE_PATH, hfi1_smoke::PRELUDE));

        let twin = Twin::new(setup, || Server::bind(&sockets), results, experiment, junit)?;
        let remote = twin.remote.clone();
        // The line fails only when the guest or the twin has gone.
        let answer = move |line| drop(hatch::answer_guest(line, |request| remote.ask(request)));
        run.host_line = Some(HostLine(Arc::new(answer)));
        run.ports_may_fail = experiment.faults.iter().any(Fault::may_keep_port_down);
        let outputs = twin.outputs.clone();
        // Twin::finish tries again, and reports a failure.
        run.on_accepted = Some(Hook(Arc::new(move || drop(outputs.start()))));

        let observed = Observations::default();
        let mut machine = Self { twin, run, observed, strict: results.strict, interrupted, _sockets: folder };
        machine.run.console_logs = machine.create_logs("console", "log")?;
        Ok(machine)
    }

    /// Creates a result for each guest: `STEM.EXTENSION`, `STEM.n1.EXTENSION` and so on. Without `--out` there are none.
    pub(crate) fn create_logs(&self, stem: &str, extension: &str) -> Result<Vec<LogFile>, Failure> {
        let Some(folder) = &self.twin.outputs.folder else { return Ok(Vec::new()) };
        let create = |node| {
            let name =
                if node == 0 { format!("{stem}.{extension}") } else { format!("{stem}.n{node}.{extension}") };
            let file = folder.create(&name).map_err(Failure::input)?;
            Ok(LogFile { path: folder.path_of(&name), file: Arc::new(file) })
        };
        (0..=self.run.other_machines.len()).map(create).collect()
    }

    /// Runs the job, and tells the user of a bad end.
    pub(crate) fn boot(
        &mut self,
        parts: &hfi1_guest::Setup,
        output: impl Write + Send + 'static,
    ) -> Result<Outcome, Failure> {
        let Self { twin, run, interrupted, .. } = self;
        run.probes_on_one_core = gains_from_one_core(run, &parts.kernel);
        run.accelerator.check()?;
        let guest = Guest::prepare(parts, Arc::clone(interrupted))?;
        guest.check(run)?;

        let remote = twin.remote.clone();
        let mut commentary = Commentary::default();
        let (served, Ending { outcome, observed }) = thread::scope(|scope| {
            let server = scope.spawn(|| {
                twin.serve(&mut commentary).inspect_err(|_| interrupted.store(true, Ordering::Relaxed))
            });
            let ending = guest.run(run, output, io::stderr());
            remote.stop();
            (server.join().unwrap_or_else(|_| Err(Failure::twin("the twin crashed"))), ending)
        });
        let outcome = match outcome {
            Err(error) if !twin.outputs.has_started() && !error.is_explained_by_results() => {
                return Err(error.into());
            }
            outcome => outcome,
        };
        let finished = twin.finish();
        served?;
        self.observed = observed;
        self.remarks().iter().for_each(tell);
        self.conclude(outcome, finished, &commentary)
    }

    /// What belongs beside the verdict, in the user's words.
    pub(crate) fn remarks(&self) -> Vec<String> {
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
        finished: Result<(), Failure>,
        commentary: &Commentary,
    ) -> Result<Outcome, Failure> {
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
                commentary.show_last_status();
                tell(format_args!("the job ran out of time; {advice}"));
            }
            Err(hfi1_guest::Error::Boot(_) | hfi1_guest::Error::OnNode { .. }) => commentary.explain_ports(),
            Ok(Outcome::Exited(_)) | Err(_) => {}
        }
        finished?;
        let outcome = outcome?;
        if self.strict && outcome == Outcome::Exited(0) {
            verdict::check_strictly(&self.twin.simulation)?;
        }
        Ok(outcome)
    }
}

/// Several guests probe side by side. And on one core a guest's CPU that waits for the other spins for a whole time
/// slice, which enabling ftrace's events does thousands of times, and a kernel with debugging options may.
fn gains_from_one_core(run: &Run, kernel: &KernelChoice) -> bool {
    let is_lone = run.hfis > 0 && run.other_machines.is_empty();
    is_lone && run.ftrace.is_none() && matches!(kernel, KernelChoice::Debian(_))
}

#[cfg(test)]
mod tests {
    use hfi1_guest::Ftrace;

    use super::*;

    #[test]
    fn only_a_lone_untraced_guest_with_debians_kernel_probes_on_one_core() {
        let (plain, debian) = (Run { hfis: 2, ..Run::new(Vec::new(), Job::Shell) }, KernelChoice::default());
        assert!(gains_from_one_core(&plain, &debian));
        assert!(!gains_from_one_core(&plain, &KernelChoice::Package("own.deb".into())));
        let ftrace = Some(Ftrace { events: Vec::new(), files: Vec::new() });
        assert!(!gains_from_one_core(&Run { ftrace, ..plain.clone() }, &debian));
        assert!(!gains_from_one_core(&Run { other_machines: vec![Vec::new()], ..plain }, &debian));
    }
}
