//! The lines that pass between the host and the guest's process 1 on the control port.

use hfi1_kernel::Taint;

use crate::terminal::Window;

/// From the guest, in the order in which they come.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Report {
    /// The boot has reached a step, given in words for the user.
    Stage(String),
    /// The driver is about to probe the HFIs.
    Probing,
    Probed,
    /// The boot cannot go on.
    Failed(String),
    /// The boot cannot go on, because a word matches none of these kernel events.
    UnknownEvent {
        word: String,
        known: Vec<String>,
    },
    /// The boot cannot go on, because the guest lacks the program of the script's `#!` line.
    NoInterpreter(String),
    /// A rebuilt module is loaded. This comes before the job, and again after it.
    Module {
        name: String,
        srcversion: Option<String>,
    },
    Started,
    /// The kernel's taint word after the job.
    Taint(Taint),
    Exited(u8),
    /// The job's output has ended, after this many bytes on standard output and standard error.
    Sent([u64; 2]),
}

impl Report {
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        match word {
            "stage" => Some(Self::Stage(rest.to_owned())),
            "probing" => Some(Self::Probing),
            "probed" => Some(Self::Probed),
            "failed" => Some(Self::Failed(rest.to_owned())),
            "unknown-event" => {
                let mut words = rest.split(' ').map(String::from);
                Some(Self::UnknownEvent { word: words.next()?, known: words.collect() })
            }
            "no-interpreter" => Some(Self::NoInterpreter(rest.to_owned())),
            "module" => {
                let mut words = rest.split_whitespace().map(String::from);
                Some(Self::Module { name: words.next()?, srcversion: words.next() })
            }
            "taint" => rest.parse().ok().map(Taint::from_bits_truncate).map(Self::Taint),
            "started" => Some(Self::Started),
            "exited" => rest.parse().ok().map(Self::Exited),
            "sent" => {
                let (stdout, stderr) = rest.split_once(' ')?;
                Some(Self::Sent([stdout.parse().ok()?, stderr.parse().ok()?]))
            }
            _ => None,
        }
    }
}

/// To the guest.
#[derive(Clone, Copy)]
pub(crate) enum Request {
    /// Nobody reads standard output any more, so the job's next write there should fail as on a broken pipe.
    CloseStdout,
    /// The same for standard error.
    CloseStderr,
    /// The job has ended, and so should the kernel's trace once it has been read.
    EndTrace,
    /// The job's time is up, so the kernel's trace ends now.
    CutTrace,
    /// The user's terminal has this size now.
    Resize(Window),
    /// All the output has arrived. Until then, some may be waiting in the guest's memory.
    PowerOff,
}

impl Request {
    pub(crate) fn line(self) -> String {
        match self {
            Self::CloseStdout => "close-stdout\n".to_owned(),
            Self::CloseStderr => "close-stderr\n".to_owned(),
            Self::EndTrace => "end-trace\n".to_owned(),
            Self::CutTrace => "cut-trace\n".to_owned(),
            Self::Resize(window) => format!("resize {window}\n"),
            Self::PowerOff => "power-off\n".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_carry_their_values() {
        assert_eq!(Report::parse("stage Loading hfi1"), Some(Report::Stage("Loading hfi1".to_owned())));
        assert_eq!(Report::parse("exited 141"), Some(Report::Exited(141)));
        assert_eq!(Report::parse("sent 5000000000 0"), Some(Report::Sent([5_000_000_000, 0])));
    }

    #[test]
    fn a_damaged_line_is_no_report() {
        for line in ["", "exited", "exited 256", "sent 1", "sent 1 x", "hello"] {
            assert_eq!(Report::parse(line), None, "{line}");
        }
    }
}
