//! A running QEMU, and the host's end of its guest's control port.

use std::collections::BTreeMap;
use std::io::Write;
use std::thread;
use std::time::{Duration, Instant};

use hfi1_kernel::Taint;

use crate::console::Console;
use crate::control::{Received, Report, Request};
use crate::error::{Error, Result};
use crate::process::{Interrupt, POLL_INTERVAL};
use crate::qemu::Running;

/// A bound on the modules that a guest can make the host remember.
const MAX_MODULES: usize = 4096;
/// The SysRq keys for the stacks of the running CPUs and of the blocked tasks. The last only prints a line, which shows
/// that the others are done.
const STACK_KEYS: [u8; 3] = *b"lwh";
/// How long the kernel may take over a key or an NMI.
const ANSWER_LIMIT: Duration = Duration::from_secs(5);

/// What the guest said of its kernel.
#[derive(Default)]
pub(crate) struct KernelState {
    /// Whether the kernel has got as far as process 1.
    pub(crate) has_booted: bool,
    pub(crate) taint: Taint,
    /// The rebuilt modules that were loaded, each with its `srcversion`.
    pub(crate) modules: BTreeMap<String, Option<String>>,
}

/// What a short wait on the control port brought.
pub(crate) enum Event {
    Report(Report),
    /// A line that is no report, such as the output of a [`Request::Run`].
    Output(String),
    /// Nothing that the caller need act on.
    Quiet,
    /// QEMU has ended without an error.
    QemuEnded,
}

/// The way to a guest's process 1. Dropping it kills QEMU.
pub(crate) struct Channel<'a> {
    running: Running,
    pub(crate) console: &'a Console,
    /// A report that was taken, and is to be the next event again.
    put_back: Option<Report>,
    kernel: &'a mut KernelState,
    interrupt: &'a Interrupt,
}

impl<'a> Channel<'a> {
    /// What the guest reports of its kernel is gathered in `kernel`.
    pub(crate) fn new(
        running: Running,
        console: &'a Console,
        kernel: &'a mut KernelState,
        interrupt: &'a Interrupt,
    ) -> Self {
        Self { running, console, put_back: None, kernel, interrupt }
    }

    /// Stops the guest, and writes its state to the file that QEMU was started with.
    pub(crate) fn save(&mut self) -> Result<()> {
        self.running.save()
    }

    pub(crate) fn send(&mut self, request: &Request) -> Result<()> {
        self.running.control.send(request)
    }

    /// Makes `report` the next event.
    pub(crate) fn put_back(&mut self, report: Report) {
        self.put_back = Some(report);
    }

    /// Waits for at most [`POLL_INTERVAL`]. An interrupt or a failure of QEMU itself is an error.
    pub(crate) fn next_event(&mut self) -> Result<Event> {
        if let Some(report) = self.put_back.take() {
            self.kernel.has_booted |= report == Report::Ready;
            return Ok(Event::Report(report));
        }
        let line = self.running.control.receive();
        self.interrupt.check()?;
        match line {
            Received::Line(line) => Ok(self.interpret(line)),
            Received::Nothing => Ok(Event::Quiet),
            Received::Closed => match self.running.qemu.try_wait()? {
                Some(status) if status.success() => Ok(Event::QemuEnded),
                Some(status) => Err(Error::Qemu(self.running.qemu.failure_message(status)?)),
                None => {
                    thread::sleep(POLL_INTERVAL);
                    Ok(Event::Quiet)
                }
            },
        }
    }

    /// Has a stuck kernel print its stacks to the console. The guest may be dead afterwards.
    ///
    /// SysRq over the serial line needs no process to run, only the console's interrupt. If even that is blocked, an
    /// NMI makes the kernel panic, which prints one CPU's stack.
    pub(crate) fn ask_for_stacks(&mut self) {
        self.console.expect_stacks();
        for (earlier_answers, key) in STACK_KEYS.into_iter().enumerate() {
            self.running.monitor.send_break();
            // The write fails only if QEMU has ended.
            let _ = self.running.keyboard.write_all(&[key]);
            if !self.await_console(|console| console.answers() > earlier_answers) {
                break;
            }
        }
        if self.console.answers() == 0 {
            self.running.monitor.inject_nmi();
            // The panic ends QEMU.
            self.await_console(|_| false);
        }
    }

    /// Returns whether `is_met` came true before the limit, an interrupt or QEMU's end.
    fn await_console(&mut self, is_met: impl Fn(&Console) -> bool) -> bool {
        let start = Instant::now();
        while !is_met(self.console) {
            if start.elapsed() > ANSWER_LIMIT || matches!(self.next_event(), Err(_) | Ok(Event::QemuEnded)) {
                return false;
            }
        }
        true
    }

    /// Keeps what a line says of the kernel, and passes any other line on.
    fn interpret(&mut self, line: String) -> Event {
        match Report::parse(&line) {
            Some(Report::Taint(taint)) => self.kernel.taint |= taint,
            Some(Report::Module { name, srcversion }) if self.kernel.modules.len() < MAX_MODULES => {
                self.kernel.modules.entry(name).or_insert(srcversion);
            }
            Some(Report::Ready) => {
                self.kernel.has_booted = true;
                return Event::Report(Report::Ready);
            }
            Some(report) => return Event::Report(report),
            None if line.is_empty() => {}
            None => return Event::Output(line),
        }
        Event::Quiet
    }
}
