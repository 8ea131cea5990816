//! Child processes that stop when asked to, and never outlive this one.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::process::{Pid, Signal};

use crate::error::{Error, IoContext, Result};
use crate::shell;

/// How long any wait may go without looking at the [`Interrupt`].
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The most that [`lines_of`] delivers as one line. A longer line is cut into several.
pub(crate) const MAX_LINE_BYTES: u64 = 16 << 10;

/// The most that Linux lets any user ask for by default.
pub(crate) const LARGE_PIPE_BYTES: usize = 1 << 20;

/// A pipe whose writer seldom has to wait.
pub(crate) fn large_pipe() -> Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe().trying_to("create a pipe")?;
    // A user over the limit on pipe memory keeps the default size.
    let _ = rustix::pipe::fcntl_setpipe_size(&reader, LARGE_PIPE_BYTES);
    Ok((reader, writer))
}

/// The caller's request to stop.
#[derive(Clone, Debug, Default)]
pub(crate) struct Interrupt(pub(crate) Arc<AtomicBool>);

impl Interrupt {
    pub(crate) fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// A running program, killed along with its own children when dropped.
pub(crate) struct Child {
    process: std::process::Child,
    stderr: File,
}

impl Child {
    /// Starts `command`. The kernel kills the child when the calling thread ends.
    pub(crate) fn spawn(command: Command) -> Result<Self> {
        Self::spawn_reading(command, Stdio::null())
    }

    fn spawn_reading(mut command: Command, input: Stdio) -> Result<Self> {
        let stderr = tempfile::tempfile().on_file("create a file in", std::env::temp_dir())?;
        // In a group of its own the child does not see the terminal's Ctrl-C, and so cannot die of it before
        // the caller knows why.
        command.process_group(0).stdin(input).env("LC_ALL", "C");
        command.stderr(stderr.try_clone().trying_to("duplicate a file descriptor")?);
        use_plain_umask(&mut command);
        Ok(Self { process: spawn_tied(command, Signal::KILL)?, stderr })
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.process)
    }

    pub(crate) fn try_wait(&mut self) -> Result<Option<ExitStatus>> {
        self.process.try_wait().trying_to("wait for a child process")
    }

    /// Waits for the end of `program`, and returns what it wrote to standard error. A failure is an [`Error::Tool`].
    pub(crate) fn finish(mut self, program: String) -> Result<String> {
        let status = self.process.wait().trying_to("wait for a child process")?;
        if status.success() {
            self.messages()
        } else {
            Err(Error::Tool { program, details: self.failure_message(status)? })
        }
    }

    /// The child's own account of a failure, or else its exit status.
    pub(crate) fn failure_message(&mut self, status: ExitStatus) -> Result<String> {
        self.messages().map(|text| if text.is_empty() { status.to_string() } else { text })
    }

    /// What the child has written to standard error so far.
    pub(crate) fn messages(&mut self) -> Result<String> {
        let mut text = Vec::new();
        self.stderr
            .rewind()
            .and_then(|()| self.stderr.read_to_end(&mut text))
            .trying_to("read a child's errors")?;
        Ok(String::from_utf8_lossy(text.trim_ascii()).into_owned())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            // Both calls fail only if the child is gone already.
            let _ = rustix::process::kill_process_group(self.pid(), Signal::KILL);
            let _ = self.process.wait();
        }
    }
}

/// Starts a child that gets `signal` when the calling thread ends.
#[expect(unsafe_code, reason = "the parent-death signal can only be set between fork and exec")]
pub(crate) fn spawn_tied(mut command: Command, signal: Signal) -> Result<std::process::Child> {
    tracing::debug!("running {}", command_line(&command));
    let parent = rustix::process::getpid();
    let prepare = move || {
        rustix::process::set_parent_process_death_signal(Some(signal))?;
        let orphaned_already = rustix::process::getppid() != Some(parent);
        if orphaned_already { Err(io::Error::from(Errno::SRCH)) } else { Ok(()) }
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
    command.spawn().map_err(|cause| Error::Spawn { program: name_of(&command), cause })
}

/// Keeps the user's umask out of the guest's files.
#[expect(unsafe_code, reason = "a umask for the child alone can only be set between fork and exec")]
fn use_plain_umask(command: &mut Command) {
    let set_umask = || {
        rustix::process::umask(Mode::WGRP | Mode::WOTH);
        Ok(())
    };
    // SAFETY: the closure only makes a system call.
    unsafe { command.pre_exec(set_umask) };
}

/// The command with its folder and the variables that it sets, as a line that can be pasted into a shell.
fn command_line(command: &Command) -> String {
    let folder =
        command.get_current_dir().map(|folder| format!("cd {} && ", shell::display([folder.as_os_str()])));
    let assignment = |(name, value): (&OsStr, Option<&OsStr>)| {
        Some(format!("{}={} ", name.display(), shell::display([value?])))
    };
    let assignments: String = command.get_envs().filter_map(assignment).collect();
    let words = shell::display([command.get_program()].into_iter().chain(command.get_args()));
    format!("{}{assignments}{words}", folder.unwrap_or_default())
}

pub(crate) fn name_of(command: &Command) -> String {
    let program = Path::new(command.get_program());
    program.file_name().unwrap_or(program.as_os_str()).to_string_lossy().into_owned()
}

/// Delivers the lines of `source` through a channel, which can be waited on with a time limit.
pub(crate) fn lines_of(source: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::sync_channel(64);
    thread::spawn(move || {
        let mut source = BufReader::new(source);
        let mut line = Vec::new();
        while (&mut source).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
            let text = String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line));
            if sender.send(text.into_owned()).is_err() {
                break;
            }
            line.clear();
        }
    });
    receiver
}

/// Runs a program to its end, passing on each line of its output. A failure is an [`Error::Tool`].
pub(crate) fn run_with(command: Command, interrupt: &Interrupt, on_line: impl FnMut(String)) -> Result<()> {
    run_reading(command, Stdio::null(), interrupt, on_line).map(drop)
}

/// Like [`run_with`], with `input` as standard input. Returns what the program wrote to standard error.
pub(crate) fn run_reading(
    mut command: Command,
    input: Stdio,
    interrupt: &Interrupt,
    mut on_line: impl FnMut(String),
) -> Result<String> {
    let program = name_of(&command);
    let (reader, writer) = io::pipe().trying_to("create a pipe")?;
    command.stdout(writer);
    let child = Child::spawn_reading(command, input)?;
    let lines = lines_of(reader);
    loop {
        interrupt.check()?;
        match lines.recv_timeout(POLL_INTERVAL) {
            Ok(line) => on_line(line),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    child.finish(program)
}

/// Runs a program to its end and returns the lines of its output.
pub(crate) fn run(command: Command, interrupt: &Interrupt) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    run_with(command, interrupt, |line| lines.push(line))?;
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_logged_command_does_the_same_when_pasted() {
        let mut command = shell(r#"printf '%s|' "$PWD" "$WORD" "$0""#);
        command.arg("{\"it's\": 1}").env("WORD", "a b").current_dir("/dev");
        let pasted = shell(&command_line(&command)).output().unwrap();
        assert_eq!(pasted.stdout, b"/dev|a b|{\"it's\": 1}|");
    }

    #[test]
    fn a_failure_carries_the_programs_words() {
        let error = run(shell("echo no room >&2; exit 1"), &Interrupt::default()).unwrap_err();
        assert!(matches!(error, Error::Tool { program, details } if program == "sh" && details == "no room"));
    }

    #[test]
    fn an_interrupt_stops_a_silent_program() {
        let interrupt = Interrupt::default();
        let start = Instant::now();
        let result = run_with(shell("echo started; sleep 60"), &interrupt, |_| {
            interrupt.0.store(true, Ordering::Relaxed)
        });
        assert!(matches!(result, Err(Error::Interrupted)));
        assert!(start.elapsed() < Duration::from_secs(30));
    }
}
