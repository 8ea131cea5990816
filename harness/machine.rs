//! Guests and their twin, started and ended together.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use hfi1_guest::{Executable, Guest, HostLine, Job, KernelChoice, Outcome, PortGoal, Run, Slots};
use hfi1_model::{Fabric, Fault, Identity, Setup};
use hfi1_status::hatch;
use hfi1_vfio_user::Server;
use tempfile::TempDir;

use crate::commands::ENDING_SIGNALS;
use crate::commentary::Commentary;
use crate::experiment_args::ExperimentArgs;
use crate::failure::{Failure, tell};
use crate::result_args::ResultArgs;
use crate::twin::Twin;
use crate::verdict;

/// A twin on private sockets, and the guests that are to attach to it.
pub(crate) struct Machine {
    pub(crate) twin: Twin,
    pub(crate) run: Run,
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
        job: Job,
    ) -> Result<Self, Failure> {
        let interrupted = Arc::<AtomicBool>::default();
        for signal in ENDING_SIGNALS {
            signal_hook::flag::register(signal, Arc::clone(&interrupted)).map_err(Failure::twin)?;
        }
        let folder = TempDir::with_prefix("hfi1-sim.").map_err(|error| {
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

        let twin = Twin::new(setup, || Server::bind(&sockets), results, experiment)?;
        let remote = twin.remote.clone();
        // The line fails only when the guest or the twin has gone.
        let answer = move |line| drop(hatch::answer_guest(line, |request| remote.ask(request)));
        run.host_line = Some(HostLine(Arc::new(answer)));
        run.ports_may_fail = experiment.faults.iter().any(Fault::may_keep_port_down);
        run.console_log = twin.results.console_log();
        Ok(Self { twin, run, strict: results.strict, interrupted, _sockets: folder })
    }

    /// Runs the job, and tells the user of a bad end.
    pub(crate) fn boot(
        &mut self,
        parts: &hfi1_guest::Setup,
        output: impl Write + Send + 'static,
    ) -> Result<Outcome, Failure> {
        let Self { twin, run, strict, interrupted, .. } = self;
        run.probes_on_one_core = gains_from_one_core(run, &parts.kernel);
        let guest = Guest::prepare(parts, Arc::clone(interrupted))?;
        let (remote, mut commentary) = (twin.remote.clone(), Commentary::default());
        let outcome = thread::scope(|scope| {
            let server = scope.spawn(|| {
                twin.serve(&mut commentary).inspect_err(|_| interrupted.store(true, Ordering::Relaxed))
            });
            let outcome = guest.run(run, output, io::stderr());
            remote.stop();
            server.join().unwrap_or_else(|_| Err(Failure::twin("the twin crashed")))?;
            Ok::<_, Failure>(outcome)
        })?;
        if let Err(hfi1_guest::Error::Boot(_) | hfi1_guest::Error::OnNode { .. }) = outcome {
            commentary.explain_ports();
        }
        let outcome = outcome?;

        let advice = match &run.console_log {
            Some(log) => format!("{} has the kernel's messages", log.display()),
            None => "--out DIR keeps the kernel's messages".to_owned(),
        };
        match &outcome {
            Outcome::KernelFault { headline, report } => {
                tell(format_args!("this is the kernel's report.\n{headline}\n{}\n", report.join("\n")));
                tell(format_args!("the kernel logged {headline:?}; {advice}"))
            }
            Outcome::TimedOut => {
                commentary.show_last_status();
                tell(format_args!("the job ran out of time; {advice}"));
            }
            Outcome::Exited(0) if *strict => verdict::require_no_mistake(&twin.simulation)?,
            Outcome::Exited(_) => {}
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
        let ftrace = Some(Ftrace { events: Vec::new(), file: "guest.trace".into() });
        assert!(!gains_from_one_core(&Run { ftrace, ..plain.clone() }, &debian));
        assert!(!gains_from_one_core(&Run { other_machines: vec![Vec::new()], ..plain }, &debian));
    }
}
