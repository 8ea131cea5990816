//! Several guests in one run.
//!
//! The first runs the job. Each other one runs `sshd` on a serial line from the first, so `on` needs no network
//! and works whatever state the fabric is in. When the first has gone, the line closes and the others power off.
//!
//! Beside each serial line runs an Ethernet cable of the management network, whose hub is in the first guest's QEMU.

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::clock::Clock;
use crate::error::{Error, IoContext, Result};
use crate::node::{Node, POWER_OFF_LIMIT};
use crate::node_name::NodeName;
use crate::outcome::{Ending, Outcome};
use crate::process::{Interrupt, POLL_INTERVAL};
use crate::qemu::PeerLink;
use crate::run::{Job, Run};
use crate::script::Script;

/// The job of every guest but the first. `prepare-sshd.sh` sets sshd up.
const SSHD_JOB: &str = "exec /usr/sbin/sshd -i -e 0<> /.hfi1-sim/ports/n0 >&0 2> /dev/kmsg";

/// A guest other than the first, with all that ties it to that one.
pub struct FurtherGuest {
    /// The number in the guest's name.
    pub number: usize,
    /// The guest's end of the serial line to the first.
    pub serial: UnixStream,
    /// The guest's end of its cable on the management network.
    pub ethernet: UnixStream,
    /// Is set when the guest is to be killed.
    pub stop: Arc<AtomicBool>,
    /// Is set when the job's time is up, so that the guest shows where it is.
    pub is_time_up: Arc<AtomicBool>,
}

/// Runs those guests of a run that other processes start, each with [`crate::Guest::run_further`].
pub trait Elsewhere: Sync {
    /// Whether the guest with this number is one of them.
    fn has(&self, number: usize) -> bool;

    /// Returns when the `guest` has ended.
    fn run(&self, guest: FurtherGuest) -> Ending;
}

impl FurtherGuest {
    pub(crate) fn into_node(self, run: &Run, clock: Clock) -> (Node, Vec<PeerLink>) {
        let Self { number, serial, ethernet, stop, is_time_up } = self;
        let run = Run {
            machine: run.other_machines[number - 1].clone(),
            job: Job::Script(Script::for_sh(SSHD_JOB)),
            reads_stdin: false,
            exec: None,
            timeout: None,
            on_accepted: None,
            ..run.clone()
        };
        let node = Node { name: NodeName(number), run, interrupt: Interrupt(stop), clock, is_time_up };
        (node, vec![PeerLink { far_end: NodeName(0), serial, ethernet }])
    }
}

/// Runs the first guest on this thread and each other one on its own.
pub(crate) fn run(
    run: &Run,
    interrupt: &Interrupt,
    run_first: impl FnOnce(Node, Vec<PeerLink>) -> Ending,
    run_other: impl Fn(FurtherGuest, Clock) -> Ending + Sync,
) -> Result<Ending> {
    let stop_others = Interrupt::default();
    let first = Node::first(run.clone(), interrupt.clone());
    let clock = first.clock.clone();
    let mut links_of_first = Vec::new();
    let mut others = Vec::new();
    for name in run.node_names().skip(1) {
        let cable = || UnixStream::pair().trying_to("create a socket pair");
        let (serial, ethernet) = (cable()?, cable()?);
        links_of_first.push(PeerLink { far_end: name, serial: serial.0, ethernet: ethernet.0 });
        others.push(FurtherGuest {
            number: name.index(),
            serial: serial.1,
            ethernet: ethernet.1,
            stop: Arc::clone(&stop_others.0),
            is_time_up: Arc::clone(&first.is_time_up),
        });
    }

    thread::scope(|scope| {
        let threads: Vec<_> = others
            .into_iter()
            .map(|guest| (NodeName(guest.number), scope.spawn(|| run_other(guest, clock.clone()))))
            .collect();
        let Ending { mut outcome, mut observed } = run_first(first, links_of_first);
        let start = clock.timer();
        while matches!(outcome, Ok(Outcome::Exited(_) | Outcome::TimedOut))
            && threads.iter().any(|(_, thread)| !thread.is_finished())
            && start.elapsed() < POWER_OFF_LIMIT
            && interrupt.check().is_ok()
        {
            thread::sleep(POLL_INTERVAL);
        }
        stop_others.0.store(true, Ordering::Relaxed);
        for (name, thread) in threads {
            let mut other = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            other.observed.oom_kills.iter_mut().for_each(|process| *process += &format!(" on {name}"));
            observed.merge(other.observed);
            outcome = combine(outcome, name, other.outcome);
        }
        Ok(Ending { outcome: interrupt.check().and(outcome), observed })
    })
}

/// The verdict so far, in the light of how another guest ended.
fn combine(ending: Result<Outcome>, node: NodeName, other: Result<Outcome>) -> Result<Outcome> {
    let on_node = |cause| Err(Error::OnNode { node: node.to_string(), cause: Box::new(cause) });
    match (ending, other) {
        (ending @ Ok(Outcome::KernelBug(_)), _) => ending,
        (Err(error @ (Error::Interrupted | Error::UnknownEvent { .. } | Error::NoInterpreter(_))), _) => {
            Err(error)
        }
        (_, Ok(Outcome::KernelBug(mut report))) => {
            report.headline = format!("{node}: {}", report.headline);
            Ok(Outcome::KernelBug(report))
        }
        (Ok(Outcome::Exited(code)), Err(Error::Interrupted)) => on_node(Error::PowerOff { code }),
        // A job may switch another guest off, to see what its peers make of that.
        (ending, Ok(_) | Err(Error::Interrupted | Error::JobLost)) => ending,
        (_, Err(cause)) => on_node(cause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn code(first: Result<Outcome>, other: Result<Outcome>) -> u8 {
        combine(first, NodeName(1), other)
            .map_or_else(|error| error.exit_code(), |outcome| outcome.exit_code())
    }

    #[test]
    fn the_job_decides_unless_another_guest_broke() {
        let fault = || Ok(Outcome::KernelBug(Default::default()));
        assert_eq!(code(Ok(Outcome::Exited(7)), Ok(Outcome::Exited(255))), 7);
        assert_eq!(code(Ok(Outcome::Exited(0)), Err(Error::JobLost)), 0);
        assert_eq!(code(Ok(Outcome::TimedOut), Err(Error::Interrupted)), 124);
        assert_eq!(code(Ok(Outcome::TimedOut), fault()), 123);
        assert_eq!(code(Err(Error::Interrupted), fault()), 130);
        assert_eq!(
            code(Ok(Outcome::Exited(0)), Err(Error::Interrupted)),
            125,
            "it hung instead of powering off"
        );
        assert_eq!(
            code(Err(Error::Boot("no n1".to_owned())), Err(Error::RefusedParameter("cu".to_owned()))),
            2
        );
    }
}
