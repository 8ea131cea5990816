//! Running the commands of a boot in the guest, stage by stage and within one time limit.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use tracing::span::EnteredSpan;
use tracing::{debug, debug_span};

use crate::channel::{Channel, Event};
use crate::clock::{Clock, Timer};
use crate::control::{Report, Request};
use crate::error::{Error, Result};
use crate::node::Node;
use crate::progress::Step;
use crate::shell;
use crate::timebase::Timebase;

const BOOT_LIMIT: Duration = Duration::from_secs(180);
const BOOT_LIMIT_PER_HFI: Duration = Duration::from_secs(60);
/// The pause between two looks at something that the boot waits for.
const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// The same under the virtual clock, where a look takes longer than the pause.
const VIRTUAL_RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A bound on the output that is kept of one command. The longest lists all of a kernel's trace events.
const MAX_OUTPUT_LINES: usize = 1 << 16;
const FIRST_STAGE: &str = "Booting the guest";

/// A program and its arguments, from values of any types that are `AsRef<OsStr>`.
macro_rules! words {
    ($($word:expr),+ $(,)?) => {
        vec![$(std::ffi::OsString::from(&$word)),+]
    };
}
pub(super) use words;

/// How a command in the guest ended.
pub(super) struct Finished {
    pub(super) code: u8,
    /// The lines of its standard output and standard error, except empty ones.
    pub(super) output: Vec<String>,
}

/// The shell that is process 1 of a booting guest.
pub(super) struct InitShell<'a, 'b> {
    channel: &'a mut Channel<'b>,
    clock: Clock,
    time: Timebase,
    start: Timer,
    limit: Duration,
    /// The boot's current stage, in words for the user.
    stage: String,
    stage_span: Option<EnteredSpan>,
    /// Only the first guest of a run shows its progress.
    progress: Option<Step>,
}

impl<'a, 'b> InitShell<'a, 'b> {
    /// Waits until the kernel has booted and process 1 takes requests.
    pub(super) fn connect(channel: &'a mut Channel<'b>, node: &Node) -> Result<Self> {
        let mut shell = Self {
            channel,
            clock: node.clock.clone(),
            time: node.run.time,
            start: node.clock.timer(),
            limit: (BOOT_LIMIT + BOOT_LIMIT_PER_HFI * node.run.hfis as u32) * node.run.nodes(),
            stage: FIRST_STAGE.to_owned(),
            stage_span: None,
            progress: node.name.is_first().then(|| Step::spinner(FIRST_STAGE)),
        };
        shell.open_span();
        shell.await_report(&Report::Ready)?;
        Ok(shell)
    }

    /// Tells the user and the log what the boot does next.
    pub(super) fn enter_stage(&mut self, stage: impl Into<String>) {
        self.stage = stage.into();
        if let Some(progress) = &self.progress {
            progress.say(&self.stage);
        }
        self.open_span();
    }

    fn open_span(&mut self) {
        // The last stage's span must close first, or it would be the parent of this one.
        self.stage_span = None;
        self.stage_span = Some(debug_span!("stage", name = self.stage).entered());
        debug!("{:.2} s into the boot", self.start.elapsed().as_secs_f64());
    }

    /// Runs a command that may fail.
    pub(super) fn try_run(&mut self, command: Vec<OsString>) -> Result<Finished> {
        tracing::trace!("in the guest: {}", shell::display(command.iter().map(OsString::as_os_str)));
        self.channel.send(&Request::Run(command))?;
        let mut output = Vec::new();
        loop {
            match self.next_event()? {
                Event::Report(Report::Done(code)) => return Ok(Finished { code, output }),
                Event::Output(line) if output.len() < MAX_OUTPUT_LINES => output.push(line),
                Event::Report(_) | Event::Output(_) | Event::Quiet | Event::QemuEnded => {}
            }
        }
    }

    /// Runs a command and returns its output. If it fails, so does the boot, in the command's own words.
    pub(super) fn run(&mut self, command: Vec<OsString>) -> Result<Vec<String>> {
        let program = command.first().cloned().unwrap_or_default();
        let Finished { code, output } = self.try_run(command)?;
        match code {
            0 => Ok(output),
            _ if output.is_empty() => {
                Err(Error::Boot(format!("{} ended with code {code}", program.display())))
            }
            _ => Err(Error::Boot(output.join(" "))),
        }
    }

    /// The lines of a file in the guest, which must have at least one.
    pub(super) fn read(&mut self, file: impl AsRef<OsStr>) -> Result<Vec<String>> {
        // Busybox's cat would use sendfile, which not every special file and kernel supports towards a virtio port.
        self.run(words!["grep", ".", file])
    }

    /// Asks `is_met` again and again. Returns whether it was met before `limit` had passed for the guest.
    pub(super) fn poll(
        &mut self,
        limit: Duration,
        mut is_met: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<bool> {
        let start = self.clock.timer();
        let mut slept = Duration::ZERO;
        while !is_met(self)? {
            match self.time {
                Timebase::Wall if start.elapsed() < limit => std::thread::sleep(RETRY_PAUSE),
                // The clock stands still between commands.
                Timebase::Virtual { .. } if slept < limit => {
                    self.run(words!["sleep", VIRTUAL_RETRY_PAUSE.as_secs_f64().to_string()])?;
                    slept += VIRTUAL_RETRY_PAUSE;
                }
                Timebase::Wall | Timebase::Virtual { .. } => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Ends the boot. The arguments are those of `run-job.sh`.
    pub(super) fn start_job(mut self, arguments: Vec<OsString>) -> Result<()> {
        self.channel.send(&Request::StartJob(arguments))?;
        self.await_report(&Report::Started)?;
        debug!("the job has started, {:.2} s into the boot", self.start.elapsed().as_secs_f64());
        Ok(())
    }

    fn await_report(&mut self, awaited: &Report) -> Result<()> {
        while !matches!(self.next_event()?, Event::Report(report) if report == *awaited) {}
        Ok(())
    }

    /// Waits briefly for the guest. The end of QEMU or of the time limit fails the boot.
    fn next_event(&mut self) -> Result<Event> {
        let Self { stage, limit, .. } = self;
        if self.start.elapsed() >= *limit {
            self.channel.ask_for_stacks();
            return Err(Error::Boot(format!("after {} s it was still at {stage:?}", limit.as_secs())));
        }
        match self.channel.next_event()? {
            Event::QemuEnded => Err(Error::Boot(format!("it stopped at {stage:?}"))),
            event => Ok(event),
        }
    }
}
