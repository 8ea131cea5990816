//! Seeing a started guest through its boot, its job and its power-off, each within a bound.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use hfi1_kernel::Taint;
use rustix::process::getpid;

use crate::console::Console;
use crate::control::{Report, Request};
use crate::error::{Error, IoContext, Result};
use crate::ftrace::{self, Collector};
use crate::node::{Node, POWER_OFF_LIMIT};
use crate::node_name::NodeName;
use crate::one_core::OneCore;
use crate::outcome::Outcome;
use crate::process::{self, Child, Interrupt, POLL_INTERVAL};
use crate::progress::Step;
use crate::qemu::Ports;
use crate::relay::{self, Output};
use crate::run::{Hook, HostLine, Job, Run};
use crate::terminal::Terminal;

/// How long the guest waits for the ports once the driver is loaded.
pub(crate) const PORT_WAIT: Duration = Duration::from_secs(60);
/// The same when they may never come up.
pub(crate) const SHORT_PORT_WAIT: Duration = Duration::from_secs(15);
const BOOT_LIMIT: Duration = Duration::from_secs(180);
const BOOT_LIMIT_PER_HFI: Duration = Duration::from_secs(60);
/// How long a stalled reader can hold up a run that has timed out.
const LAST_OUTPUT_LIMIT: Duration = Duration::from_secs(2);
/// How long a run that has timed out waits for the kernel's events so far.
const LAST_EVENTS_LIMIT: Duration = Duration::from_secs(5);
/// How long the power stays on for the kernel's last messages.
const LAST_MESSAGES_LIMIT: Duration = Duration::from_secs(10);
/// A bound on what a guest can make us keep.
const MAX_MODULES: usize = 4096;

/// What the guest said of its kernel.
#[derive(Default)]
pub(crate) struct KernelState {
    pub(crate) taint: Taint,
    /// The rebuilt modules that were loaded, each with its `srcversion`.
    pub(crate) modules: BTreeMap<String, Option<String>>,
}

pub(crate) struct Session<'a> {
    qemu: Child,
    control: UnixStream,
    /// Held open because QEMU drops what it has not yet read once a socket is closed altogether.
    _stdin: UnixStream,
    reports: Receiver<String>,
    /// Standard output and standard error.
    outputs: [Output; 2],
    /// The request that closes each of them, until it has been sent.
    unsent_closes: [Option<Request>; 2],
    collector: Option<Collector>,
    console: &'a Console,
    kernel: &'a mut KernelState,
    interrupt: &'a Interrupt,
}

enum Event {
    Report(Report),
    Quiet,
    QemuEnded,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        (qemu, ports): (Child, Ports),
        node: &'a Node,
        stdout: impl Write + Send + 'static,
        stderr: impl Write + Send + 'static,
        console: &'a Console,
        kernel: &'a mut KernelState,
    ) -> Result<Self> {
        let Node { name, run, interrupt } = node;
        let stdin = ports.stdin.try_clone().trying_to("duplicate a socket")?;
        match run.job {
            Job::Shell => relay::feed(io::stdin(), stdin),
            Job::Script(_) | Job::Command(_) => relay::feed(io::empty(), stdin),
        }
        if let Some(HostLine(serve)) = run.host_line.clone() {
            thread::spawn(move || serve(ports.host));
        }
        let events_file = run.ftrace.as_ref().and_then(|ftrace| ftrace.files.get(name.index()));
        Ok(Self {
            qemu,
            reports: process::lines_of(ports.control.try_clone().trying_to("duplicate a socket")?),
            control: ports.control,
            _stdin: ports.stdin,
            outputs: [Output::start(ports.stdout, stdout), Output::start(ports.stderr, stderr)],
            unsent_closes: [Some(Request::CloseStdout), Some(Request::CloseStderr)],
            collector: events_file.map(|file| Collector::start(ports.ftrace, file.clone())),
            console,
            kernel,
            interrupt,
        })
    }

    /// QEMU is gone when this returns.
    pub(crate) fn run(mut self, run: &Run, node: NodeName, terminal: Option<&Terminal>) -> Result<Outcome> {
        self.boot(run, node)?;
        let _raw_mode = terminal.map(Terminal::make_raw).transpose()?;
        let ending = self.await_job(run.timeout, terminal).and_then(|outcome| {
            match outcome {
                Outcome::Exited(code) => self.power_off(code)?,
                Outcome::TimedOut | Outcome::KernelBug(_) => self.cut_trace()?,
            }
            Ok(outcome)
        });

        drop(self.qemu);
        let collected = self.collector.map_or(Ok(()), Collector::finish);
        let (start, timed_out) = (Instant::now(), matches!(ending, Ok(Outcome::TimedOut)));
        while !self.outputs.iter().all(Output::is_finished) {
            self.interrupt.check()?;
            if timed_out && start.elapsed() > LAST_OUTPUT_LIMIT {
                break;
            }
            thread::sleep(POLL_INTERVAL);
        }
        for (output, stream) in self.outputs.iter().zip(["standard output", "standard error"]) {
            if let Some(cause) = output.loss() {
                return Err(Error::OutputLost { stream, cause: cause.to_string() });
            }
        }
        ending.and_then(|outcome| collected.map(|()| outcome))
    }

    fn boot(&mut self, run: &Run, node: NodeName) -> Result<()> {
        let limit = (BOOT_LIMIT + BOOT_LIMIT_PER_HFI * run.hfis as u32) * run.nodes();
        let mut one_core = None;
        let mut stage = "Booting the guest".to_owned();
        let step = node.is_first().then(|| Step::spinner(&stage));
        let start = Instant::now();
        while start.elapsed() < limit {
            match self.next_event()? {
                Event::Report(Report::Started) => return Ok(()),
                Event::Report(Report::Failed(reason)) => return Err(Error::Boot(reason)),
                Event::Report(Report::UnknownEvent { word, known }) => {
                    return Err(ftrace::unknown_event(word, &known));
                }
                Event::Report(Report::NoInterpreter(program)) => return Err(Error::NoInterpreter(program)),
                Event::Report(Report::Stage(next)) => {
                    step.iter().for_each(|step| step.say(&next));
                    stage = next;
                }
                Event::Report(Report::Probing) if run.probes_on_one_core && one_core.is_none() => {
                    one_core = OneCore::confine(vec![getpid(), self.qemu.pid()]);
                }
                Event::Report(Report::Probed) => {
                    one_core = None;
                    run.on_accepted.iter().for_each(|Hook(on_accepted)| on_accepted());
                }
                Event::QemuEnded => return Err(Error::Boot(format!("it stopped at {stage:?}"))),
                Event::Report(_) | Event::Quiet => {}
            }
        }
        Err(Error::Boot(format!("after {} s it was still at {stage:?}", limit.as_secs())))
    }

    fn await_job(&mut self, timeout: Option<Duration>, terminal: Option<&Terminal>) -> Result<Outcome> {
        let (start, mut told) = (Instant::now(), None);
        while timeout.is_none_or(|limit| start.elapsed() < limit) {
            if let Some(window) = terminal.map(Terminal::window).filter(|&now| told.replace(now) != Some(now))
            {
                self.send(Request::Resize(window));
            }
            match self.next_event()? {
                Event::Report(Report::Exited(code)) => return Ok(Outcome::Exited(code)),
                Event::Report(Report::Sent(_)) | Event::QemuEnded => return Err(Error::JobLost),
                Event::Report(_) | Event::Quiet => {}
            }
        }
        Ok(Outcome::TimedOut)
    }

    fn power_off(&mut self, code: u8) -> Result<()> {
        let (mut awaited_bytes, mut awaiting_events, mut events) = (None, false, 0);
        let job_end = Instant::now();
        let mut start = job_end;
        while start.elapsed() < POWER_OFF_LIMIT {
            match self.next_event()? {
                Event::Report(Report::Sent(bytes)) => awaited_bytes = Some(bytes),
                Event::QemuEnded => return Ok(()),
                Event::Report(_) | Event::Quiet => {}
            }
            if awaited_bytes.take_if(|bytes| self.has_delivered(*bytes)).is_some() {
                awaiting_events = true;
                if self.collector.is_some() {
                    self.send(Request::EndTrace);
                }
            }
            let has_all_messages = self.console.has_end_mark() || job_end.elapsed() > LAST_MESSAGES_LIMIT;
            if awaiting_events && self.has_all_events() && has_all_messages {
                awaiting_events = false;
                self.send(Request::PowerOff);
            }
            // The backlog of events is finite, but may take long to read.
            if let Some(lines) = self
                .collector
                .as_ref()
                .map(Collector::lines)
                .filter(|&lines| awaiting_events && lines > events)
            {
                (events, start) = (lines, Instant::now());
            }
            // A slow reader, such as a pager, is not the guest's fault.
            if self.outputs.iter().any(Output::is_waiting_for_writer) {
                start = Instant::now();
            }
        }
        Err(Error::PowerOff { code })
    }

    fn cut_trace(&mut self) -> Result<()> {
        if self.collector.is_some() {
            self.send(Request::CutTrace);
        }
        let start = Instant::now();
        while !self.has_all_events() && start.elapsed() < LAST_EVENTS_LIMIT {
            self.next_event()?;
        }
        Ok(())
    }

    fn has_all_events(&self) -> bool {
        self.collector.as_ref().is_none_or(Collector::is_finished)
    }

    fn has_delivered(&self, bytes: [u64; 2]) -> bool {
        self.outputs.iter().zip(bytes).all(|(output, sent)| output.delivered() >= sent)
    }

    /// Waits briefly. An interrupt or a failure of QEMU itself is an error.
    fn next_event(&mut self) -> Result<Event> {
        self.pass_on_closes();
        let line = self.reports.recv_timeout(POLL_INTERVAL);
        self.interrupt.check()?;
        match line {
            Ok(line) => Ok(Report::parse(&line).map_or(Event::Quiet, |report| self.note(report))),
            Err(RecvTimeoutError::Timeout) => Ok(Event::Quiet),
            Err(RecvTimeoutError::Disconnected) => match self.qemu.try_wait()? {
                Some(status) if status.success() => Ok(Event::QemuEnded),
                Some(status) => Err(Error::Qemu(self.qemu.complaint(status)?)),
                None => {
                    thread::sleep(POLL_INTERVAL);
                    Ok(Event::Quiet)
                }
            },
        }
    }

    /// Keeps what a report says of the kernel, and passes any other on.
    fn note(&mut self, report: Report) -> Event {
        match report {
            Report::Taint(taint) => self.kernel.taint |= taint,
            Report::Module { name, srcversion } if self.kernel.modules.len() < MAX_MODULES => {
                self.kernel.modules.entry(name).or_insert(srcversion);
            }
            report => return Event::Report(report),
        }
        Event::Quiet
    }

    fn pass_on_closes(&mut self) {
        for stream in 0..self.outputs.len() {
            if let Some(request) = self.unsent_closes[stream].take_if(|_| self.outputs[stream].is_closed()) {
                self.send(request);
            }
        }
    }

    fn send(&mut self, request: Request) {
        // This fails only if QEMU has ended, which the next event tells.
        let _ = self.control.write_all(request.line().as_bytes());
    }
}
