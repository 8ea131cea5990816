//! Seeing a started guest through its boot, its job and its power-off, each within a bound.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use tracing::debug;

use crate::boot::{self, BootPlan, Start};
use crate::channel::{Channel, Event};
use crate::control::{Report, Request};
use crate::error::{Error, IoContext, Result};
use crate::exec::Broker;
use crate::ftrace::Collector;
use crate::node::{Node, POWER_OFF_LIMIT};
use crate::outcome::Outcome;
use crate::process::POLL_INTERVAL;
use crate::qemu::Ports;
use crate::relay::{self, Output, SharedWriter};
use crate::run::{HostLine, Job};
use crate::terminal::Terminal;

/// How long a stalled reader can hold up a run that has timed out.
const LAST_OUTPUT_LIMIT: Duration = Duration::from_secs(2);
/// How long a run that has timed out waits for the kernel's events so far.
const LAST_EVENTS_LIMIT: Duration = Duration::from_secs(5);
/// How long the virtual clock waits for the output of a job that has ended. The rest may need the guest to go on.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(2);
/// How long the power stays on for the kernel's last messages.
const LAST_MESSAGES_LIMIT: Duration = Duration::from_secs(10);

/// One guest, from the start of QEMU to its end.
pub(crate) struct Session<'a> {
    node: &'a Node,
    channel: Channel<'a>,
    /// The job's standard input, held open because QEMU drops what it has not yet read once a socket is closed.
    stdin: UnixStream,
    /// The job's standard output and standard error.
    streams: [Stream; 2],
    collector: Option<Collector>,
    broker: Option<Broker>,
}

/// One of the job's output streams.
struct Stream {
    name: &'static str,
    output: Output,
    /// The request that closes the stream in the guest, until it has been sent.
    close: Option<Request>,
}

/// What the host waits for between the end of the job and the end of QEMU, in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaiting {
    /// The guest's count of the job's output.
    ByteCounts,
    /// The arrival of this many bytes of standard output and of standard error.
    Output([u64; 2]),
    /// The kernel's last trace events and messages.
    KernelLogs,
    QemuExit,
}

impl<'a> Session<'a> {
    /// `writers` take the job's standard output and standard error.
    pub(crate) fn new(
        channel: Channel<'a>,
        ports: Ports,
        node: &'a Node,
        writers: [SharedWriter; 2],
    ) -> Result<Self> {
        let Node { name, run, .. } = node;
        let [stdout, stderr] = writers;
        if let Some(HostLine(serve)) = run.host_line.clone() {
            let line = node.attendant().attend(ports.host, None);
            thread::spawn(move || serve(line));
        }
        let events_file = run.ftrace.as_ref().and_then(|ftrace| ftrace.files.get(&name.index()));
        let stream = |name, output, close| Stream { name, output, close: Some(close) };
        Ok(Self {
            node,
            channel,
            stdin: ports.stdin,
            streams: [
                stream(
                    "standard output",
                    Output::start(ports.stdout, stdout, node.attendant()),
                    Request::CloseStdout,
                ),
                stream(
                    "standard error",
                    Output::start(ports.stderr, stderr, node.attendant()),
                    Request::CloseStderr,
                ),
            ],
            collector: events_file.map(|file| Collector::start(ports.ftrace, file.clone())),
            broker: run
                .exec
                .as_ref()
                .map(|exec| Broker::start(Arc::clone(&exec.listener), ports.exec))
                .transpose()?,
        })
    }

    /// Boots, runs the job and powers off. QEMU is gone when this returns.
    pub(crate) fn run(mut self, plan: &BootPlan, start: Start) -> Result<Outcome> {
        boot::boot(&mut self.channel, self.node, plan, start)?;
        self.feed_stdin()?;
        let _raw_mode = plan.terminal.map(Terminal::make_raw).transpose()?;
        let ending = self.await_job(plan).and_then(|outcome| {
            debug!("the job has ended: {outcome:?}");
            match outcome {
                Outcome::Exited(code) => self.power_off(code)?,
                Outcome::TimedOut | Outcome::KernelBug(_) => {
                    self.cut_trace()?;
                    self.channel.ask_for_stacks();
                }
            }
            Ok(outcome)
        });

        drop((self.channel, self.broker));
        let collected = self.collector.map_or(Ok(()), Collector::finish);
        let timed_out = matches!(ending, Ok(Outcome::TimedOut));
        let start = Instant::now();
        while !self.streams.iter().all(|stream| stream.output.is_finished()) {
            self.node.interrupt.check()?;
            if timed_out && start.elapsed() > LAST_OUTPUT_LIMIT {
                break;
            }
            thread::sleep(POLL_INTERVAL);
        }
        for stream in &self.streams {
            if let Some(cause) = stream.output.loss() {
                return Err(Error::OutputLost { stream: stream.name, cause: cause.to_string() });
            }
        }
        ending.and_then(|outcome| collected.map(|()| outcome))
    }

    fn feed_stdin(&self) -> Result<()> {
        if self.node.run.reads_stdin || matches!(self.node.run.job, Job::Shell) {
            let port = self.stdin.try_clone().trying_to("duplicate a socket")?;
            relay::feed(io::stdin(), port, self.node.attendant().pace());
        } else {
            // This fails only if QEMU has ended, which the next event tells.
            let _ = self.stdin.shutdown(Shutdown::Write);
        }
        Ok(())
    }

    fn await_job(&mut self, plan: &BootPlan) -> Result<Outcome> {
        let Node { run, clock, is_time_up, .. } = self.node;
        let start = clock.timer();
        let mut sent_window = None;
        let mut _pacing_for_exec = None;
        while run.timeout.is_none_or(|limit| start.elapsed() < limit) && !is_time_up.load(Ordering::Relaxed) {
            if self.broker.as_mut().is_some_and(|broker| broker.admit(plan.shares)) {
                _pacing_for_exec = Some(self.node.attendant().pace());
                self.channel.send(&Request::StartAgent)?;
            }
            if let Some(window) = plan.terminal.map(Terminal::window)
                && sent_window != Some(window)
            {
                self.channel.send(&Request::Resize(window))?;
                sent_window = Some(window);
            }
            match self.next_event()? {
                Event::Report(Report::Exited(code)) => return Ok(Outcome::Exited(code)),
                // The guest has rebooted, which the caller's machine may allow. The job starts again.
                Event::Report(Report::Ready) => {
                    self.channel.put_back(Report::Ready);
                    boot::boot(&mut self.channel, self.node, plan, Start::Cold)?;
                }
                Event::Report(Report::AgentEnded) => self.broker.iter().for_each(Broker::note_agents_end),
                Event::Report(Report::Sent(_)) | Event::QemuEnded => return Err(Error::JobLost),
                Event::Report(_) | Event::Output(_) | Event::Quiet => {}
            }
        }
        is_time_up.store(true, Ordering::Relaxed);
        Ok(Outcome::TimedOut)
    }

    /// Ends the guest once all that it has to deliver has arrived. `code` is the job's.
    fn power_off(&mut self, code: u8) -> Result<()> {
        let clock = &self.node.clock;
        let job_end = clock.timer();
        let mut last_progress = clock.timer();
        let mut trace_lines = 0;
        let mut awaiting = Awaiting::ByteCounts;
        while last_progress.elapsed() < POWER_OFF_LIMIT {
            match self.next_event()? {
                Event::Report(Report::Sent(bytes)) => {
                    awaiting = Awaiting::Output(bytes);
                    self.let_output_arrive(bytes);
                }
                Event::QemuEnded => return Ok(()),
                Event::Report(_) | Event::Output(_) | Event::Quiet => {}
            }
            if matches!(awaiting, Awaiting::Output(bytes) if self.has_delivered(bytes)) {
                awaiting = Awaiting::KernelLogs;
                if self.collector.is_some() {
                    self.channel.send(&Request::EndTrace)?;
                }
            }
            let has_all_messages = self.may_leave_messages_to_kernel()
                || self.channel.console.has_end_mark()
                || job_end.elapsed() > LAST_MESSAGES_LIMIT;
            if awaiting == Awaiting::KernelLogs && self.has_all_events() && has_all_messages {
                awaiting = Awaiting::QemuExit;
                let request = if self.node.run.abrupt_end { Request::Reset } else { Request::PowerOff };
                self.channel.send(&request)?;
            }
            // The backlog of events is finite, but may take long to read.
            let lines_so_far = self.collector.as_ref().map_or(0, Collector::lines);
            if awaiting == Awaiting::KernelLogs && lines_so_far > trace_lines {
                trace_lines = lines_so_far;
                last_progress = clock.timer();
            }
            // A slow reader, such as a pager, is not the guest's fault.
            if self.streams.iter().any(|stream| stream.output.is_waiting_for_writer()) {
                last_progress = clock.timer();
            }
        }
        self.channel.ask_for_stacks();
        Err(Error::PowerOff { code })
    }

    /// Waits briefly for the job's output, and not for the guest. So the virtual clock stands still, and the power goes
    /// off at the same time in every run.
    fn let_output_arrive(&self, bytes: [u64; 2]) {
        let start = Instant::now();
        while self.node.run.time.is_virtual()
            && !self.has_delivered(bytes)
            && start.elapsed() < CATCH_UP_LIMIT
        {
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// A kernel that powers off gives its console a second, which on the virtual clock no busy host can use up. To wait
    /// for the messages would make the time of the power-off depend on the host.
    fn may_leave_messages_to_kernel(&self) -> bool {
        self.node.run.time.is_virtual() && !self.node.run.abrupt_end
    }

    fn cut_trace(&mut self) -> Result<()> {
        if self.collector.is_some() {
            self.channel.send(&Request::CutTrace)?;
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
        self.streams.iter().zip(bytes).all(|(stream, sent)| stream.output.delivered() >= sent)
    }

    /// Closes in the guest each stream that has lost its reader, and then waits briefly for the guest.
    fn next_event(&mut self) -> Result<Event> {
        for stream in self.streams.iter_mut().filter(|stream| stream.output.is_closed()) {
            if let Some(request) = stream.close.take() {
                self.channel.send(&request)?;
            }
        }
        self.channel.next_event()
    }
}
