//! Several guests in one run.
//!
//! The first runs the job. Each other one runs `sshd` on a serial line from the first, so `on` needs no network
//! and works whatever state the fabric is in. When the first has gone, the line closes and the others power off.

use std::fmt;
use std::os::unix::net::UnixStream;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Instant;

use crate::error::{Error, IoContext, Result};
use crate::process::{Interrupt, POLL_INTERVAL};
use crate::session::POWER_OFF_LIMIT;
use crate::{Ftrace, Job, Outcome, Run};

/// The job of every guest but the first. `join-nodes.sh` prepares it.
const SERVE_FIRST: &str = "exec /usr/sbin/sshd -i -e 0<> /dev/n0 >&0 2> /dev/kmsg";

/// `n0`, `n1` and so on.
#[derive(Clone, Copy)]
pub(crate) struct NodeName(usize);

impl NodeName {
    pub(crate) fn is_first(self) -> bool {
        self.0 == 0
    }
}

impl fmt::Display for NodeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "n{}", self.0)
    }
}

/// One guest's part of a run.
pub(crate) struct Node {
    pub(crate) name: NodeName,
    /// With its own machine, job and log.
    pub(crate) run: Run,
    /// Serial lines, each with the name of its far end.
    pub(crate) lines: Vec<(NodeName, UnixStream)>,
    pub(crate) interrupt: Interrupt,
}

/// Runs the first guest on this thread and each other one on its own.
pub(crate) fn run(
    run: &Run,
    interrupt: &Interrupt,
    run_first: impl FnOnce(Node) -> Result<Outcome>,
    run_other: impl Fn(Node) -> Result<Outcome> + Sync,
) -> Result<Outcome> {
    let stop_others = Interrupt::default();
    let mut first =
        Node { name: NodeName(0), run: run.clone(), lines: Vec::new(), interrupt: interrupt.clone() };
    let mut others = Vec::new();
    for (name, machine) in (1..).map(NodeName).zip(&run.other_machines) {
        let (near, far) = UnixStream::pair().trying_to("create a socket pair")?;
        first.lines.push((name, near));
        let run = Run {
            machine: machine.clone(),
            job: Job::Script(SERVE_FIRST.into()),
            timeout: None,
            console_log: run.console_log.as_ref().map(|log| log.with_extension(format!("{name}.log"))),
            ftrace: run
                .ftrace
                .clone()
                .map(|ftrace| Ftrace { file: ftrace.file.with_extension(format!("{name}.trace")), ..ftrace }),
            ..run.clone()
        };
        others.push(Node { name, run, lines: vec![(first.name, far)], interrupt: stop_others.clone() });
    }

    thread::scope(|scope| {
        let threads: Vec<_> =
            others.into_iter().map(|node| (node.name, scope.spawn(|| run_other(node)))).collect();
        let ending = run_first(first);
        let start = Instant::now();
        while matches!(ending, Ok(Outcome::Exited(_)))
            && threads.iter().any(|(_, thread)| !thread.is_finished())
            && start.elapsed() < POWER_OFF_LIMIT
            && interrupt.check().is_ok()
        {
            thread::sleep(POLL_INTERVAL);
        }
        stop_others.0.store(true, Ordering::Relaxed);
        threads.into_iter().fold(ending, |ending, (name, thread)| {
            combine(ending, name, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    })
    .and_then(|outcome| interrupt.check().map(|()| outcome))
}

/// The verdict so far, in the light of how another guest ended.
fn combine(ending: Result<Outcome>, node: NodeName, other: Result<Outcome>) -> Result<Outcome> {
    let blame = |cause| Err(Error::OnNode { node: node.to_string(), cause: Box::new(cause) });
    match (ending, other) {
        (
            ending @ (Ok(Outcome::KernelFault { .. }) | Err(Error::Interrupted | Error::UnknownEvent { .. })),
            _,
        ) => ending,
        (_, Ok(Outcome::KernelFault { headline, report })) => {
            Ok(Outcome::KernelFault { headline: format!("{node}: {headline}"), report })
        }
        (Ok(Outcome::Exited(code)), Err(Error::Interrupted)) => blame(Error::PowerOff { code }),
        // A job may switch another guest off, to see what its peers make of that.
        (ending, Ok(_) | Err(Error::Interrupted | Error::JobLost)) => ending,
        (_, Err(cause)) => blame(cause),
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
        let fault = || Ok(Outcome::KernelFault { headline: "BUG:".to_owned(), report: Vec::new() });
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
