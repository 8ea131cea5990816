//! A running QEMU, and the host's end of its guest's control port.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;

use hfi1_kernel::Taint;
use rustix::process::Pid;

use crate::control::{Report, Request};
use crate::error::{Error, IoContext, Result};
use crate::process::{self, Child, Interrupt, POLL_INTERVAL};

/// A bound on the modules that a guest can make the host remember.
const MAX_MODULES: usize = 4096;

/// What the guest said of its kernel.
#[derive(Default)]
pub(crate) struct KernelState {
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
    qemu: Child,
    port: UnixStream,
    lines: Receiver<String>,
    /// A report that was taken, and is to be the next event again.
    put_back: Option<Report>,
    kernel: &'a mut KernelState,
    interrupt: &'a Interrupt,
}

impl<'a> Channel<'a> {
    /// What the guest reports of its kernel is gathered in `kernel`.
    pub(crate) fn new(
        qemu: Child,
        port: UnixStream,
        kernel: &'a mut KernelState,
        interrupt: &'a Interrupt,
    ) -> Result<Self> {
        let lines = process::lines_of(port.try_clone().trying_to("duplicate a socket")?);
        Ok(Self { qemu, port, lines, put_back: None, kernel, interrupt })
    }

    pub(crate) fn qemu_pid(&self) -> Pid {
        self.qemu.pid()
    }

    pub(crate) fn send(&mut self, request: &Request) -> Result<()> {
        // The write fails only if QEMU has ended, which the next event tells.
        let _ = self.port.write_all(&request.encode()?);
        Ok(())
    }

    /// Makes `report` the next event.
    pub(crate) fn put_back(&mut self, report: Report) {
        self.put_back = Some(report);
    }

    /// Waits for at most [`POLL_INTERVAL`]. An interrupt or a failure of QEMU itself is an error.
    pub(crate) fn next_event(&mut self) -> Result<Event> {
        if let Some(report) = self.put_back.take() {
            return Ok(Event::Report(report));
        }
        let line = self.lines.recv_timeout(POLL_INTERVAL);
        self.interrupt.check()?;
        match line {
            Ok(line) => Ok(self.interpret(line)),
            Err(RecvTimeoutError::Timeout) => Ok(Event::Quiet),
            Err(RecvTimeoutError::Disconnected) => match self.qemu.try_wait()? {
                Some(status) if status.success() => Ok(Event::QemuEnded),
                Some(status) => Err(Error::Qemu(self.qemu.failure_message(status)?)),
                None => {
                    thread::sleep(POLL_INTERVAL);
                    Ok(Event::Quiet)
                }
            },
        }
    }

    /// Keeps what a line says of the kernel, and passes any other line on.
    fn interpret(&mut self, line: String) -> Event {
        match Report::parse(&line) {
            Some(Report::Taint(taint)) => self.kernel.taint |= taint,
            Some(Report::Module { name, srcversion }) if self.kernel.modules.len() < MAX_MODULES => {
                self.kernel.modules.entry(name).or_insert(srcversion);
            }
            Some(report) => return Event::Report(report),
            None if line.is_empty() => {}
            None => return Event::Output(line),
        }
        Event::Quiet
    }
}
