//! The messages that pass between the host and the guest's `init.sh` on the control port.

use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;

use hfi1_kernel::Taint;
use hfi1_ring::{Attendant, AttendedLine};

use crate::error::Result;
use crate::process::{MAX_LINE_BYTES, POLL_INTERVAL};
use crate::shell;
use crate::terminal::Window;

/// The host's end of the port. The virtual clock runs only while [`Self::receive`] waits.
pub(crate) struct ControlPort {
    socket: BufReader<AttendedLine>,
    unfinished: Vec<u8>,
}

/// What a short wait on the port brought.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Received {
    Line(String),
    Nothing,
    Closed,
}

impl ControlPort {
    pub(crate) fn new(socket: UnixStream, attendant: &Attendant) -> Self {
        Self { socket: BufReader::new(attendant.attend(socket, Some(POLL_INTERVAL))), unfinished: Vec::new() }
    }

    pub(crate) fn send(&mut self, request: &Request) -> Result<()> {
        // The write fails only if QEMU has ended, which the next wait tells.
        let _ = self.socket.get_mut().write_all(&request.encode()?);
        Ok(())
    }

    /// Waits for at most [`POLL_INTERVAL`]. A very long line is cut into several.
    pub(crate) fn receive(&mut self) -> Received {
        let arrived = match self.socket.fill_buf() {
            Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                return Received::Nothing;
            }
            Ok([]) | Err(_) => return Received::Closed,
            Ok(arrived) => arrived,
        };
        let room = MAX_LINE_BYTES - self.unfinished.len() as u64;
        let taken = arrived.take(room).read_until(b'\n', &mut self.unfinished).unwrap_or_default();
        self.socket.consume(taken);
        if self.unfinished.pop_if(|last| *last == b'\n').is_none() && taken as u64 != room {
            return Received::Nothing;
        }
        Received::Line(String::from_utf8_lossy(&std::mem::take(&mut self.unfinished)).into_owned())
    }
}

/// A line from the guest. The variants are in the order in which they come.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Report {
    /// Process 1 takes requests.
    Ready,
    /// The command of a [`Request::Run`] has ended with this code. Its output came before.
    Done(u8),
    /// A rebuilt module is loaded. This comes before the job, and again after it.
    Module { name: String, srcversion: Option<String> },
    /// The job is starting.
    Started,
    /// The agent of `exec` has ended, which it does only if something is wrong.
    AgentEnded,
    /// The kernel's taint word after the job.
    Taint(Taint),
    /// The job has ended with this code.
    Exited(u8),
    /// The job's output has ended, after this many bytes on standard output and standard error.
    Sent([u64; 2]),
}

impl Report {
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        match word {
            "ready" => Some(Self::Ready),
            "done" => rest.parse().ok().map(Self::Done),
            "module" => {
                let mut words = rest.split_whitespace().map(String::from);
                Some(Self::Module { name: words.next()?, srcversion: words.next() })
            }
            "started" => Some(Self::Started),
            "agent-ended" => Some(Self::AgentEnded),
            "taint" => rest.parse().ok().map(Taint::from_bits_truncate).map(Self::Taint),
            "exited" => rest.parse().ok().map(Self::Exited),
            "sent" => {
                let (stdout, stderr) = rest.split_once(' ')?;
                Some(Self::Sent([stdout.parse().ok()?, stderr.parse().ok()?]))
            }
            _ => None,
        }
    }
}

/// A message to the guest. `init.sh` takes the first two, and from then on `serve-requests.sh` takes the others.
pub(crate) enum Request {
    /// Runs a program with its arguments, as a step of the boot.
    Run(Vec<OsString>),
    /// Ends the boot, and runs `run-job.sh` with these arguments.
    StartJob(Vec<OsString>),
    /// Nobody reads standard output any more, so the job's next write there should fail as on a broken pipe.
    CloseStdout,
    /// Nobody reads standard error any more, so the job's next write there should fail as on a broken pipe.
    CloseStderr,
    /// The job has ended, and so should the kernel's trace once it has been read.
    EndTrace,
    /// The job's time is up, so the kernel's trace ends now.
    CutTrace,
    /// The user's terminal has this size now.
    Resize(Window),
    /// The first client of `exec` has come.
    StartAgent,
    /// Shuts the devices down and powers off. Output that has not arrived yet is lost.
    PowerOff,
    /// Ends the guest without shutting its devices down.
    Reset,
}

impl Request {
    /// Words quoted for the shell, and a NUL: unlike a line end, that cannot be part of a path.
    pub(crate) fn encode(&self) -> Result<Vec<u8>> {
        let size;
        let (name, arguments): (_, &[OsString]) = match self {
            Self::Run(command) => ("run", command),
            Self::StartJob(arguments) => ("start-job", arguments),
            Self::CloseStdout => ("close-stdout", &[]),
            Self::CloseStderr => ("close-stderr", &[]),
            Self::EndTrace => ("end-trace", &[]),
            Self::CutTrace => ("cut-trace", &[]),
            Self::Resize(window) => {
                size = [window.rows, window.columns].map(|number| number.to_string().into());
                ("resize", &size)
            }
            Self::StartAgent => ("start-agent", &[]),
            Self::PowerOff => ("power-off", &[]),
            Self::Reset => ("reset", &[]),
        };
        let words = [OsStr::new(name)].into_iter().chain(arguments.iter().map(OsString::as_os_str));
        let mut message = shell::join(words)?;
        message.push(0);
        Ok(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_may_come_in_pieces_and_an_endless_one_is_cut() {
        let (mut guest, host) = UnixStream::pair().unwrap();
        let mut port = ControlPort::new(host, &Attendant::default());
        guest.write_all(b"do").unwrap();
        assert_eq!([port.receive(), port.receive()], [Received::Nothing, Received::Nothing]);
        write!(guest, "ne 0\n{}\n", "x".repeat(MAX_LINE_BYTES as usize + 1)).unwrap();
        drop(guest);
        let lines = std::iter::repeat_with(|| port.receive()).take_while(|next| *next != Received::Closed);
        let lines: Vec<_> = lines.filter(|next| *next != Received::Nothing).collect();
        assert_eq!(
            lines,
            ["done 0".into(), "x".repeat(MAX_LINE_BYTES as usize), "x".into()].map(Received::Line)
        );
    }

    #[test]
    fn reports_carry_their_values() {
        assert_eq!(Report::parse("done 127"), Some(Report::Done(127)));
        assert_eq!(Report::parse("exited 141"), Some(Report::Exited(141)));
        assert_eq!(Report::parse("sent 5000000000 0"), Some(Report::Sent([5_000_000_000, 0])));
    }

    #[test]
    fn a_damaged_line_is_no_report() {
        for line in ["", "exited", "exited 256", "sent 1", "sent 1 x", "hello"] {
            assert_eq!(Report::parse(line), None, "{line}");
        }
    }

    #[test]
    fn no_argument_can_end_a_request() {
        let run = |argument: &str| Request::Run(vec!["mkdir".into(), argument.into()]).encode();
        assert_eq!(run("a\n$(b)").unwrap(), b"run mkdir 'a\n$(b)'\0");
        assert!(run("a\0b").is_err());
    }
}
