//! The guest kernel's trace events: which to collect, and their way to a file.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, JoinHandle};

use wildmatch::WildMatch;

use crate::error::{Error, IoContext, Result};
use crate::log_file::LogFile;
use crate::node_name::NodeName;

/// How the line ends that `ftrace.sh` puts after the last event.
const END_MARK: &[u8] = b": hfi1-sim: end of trace\n";

/// Kernel events to collect, from before the driver meets its HFIs until the job has ended.
#[derive(Clone, Debug)]
pub struct Ftrace {
    /// The events to enable. Each glob must match at least one.
    pub events: Vec<EventGlob>,
    /// Where the events go: a file for each guest, by its number.
    pub files: BTreeMap<usize, LogFile>,
}

impl Ftrace {
    /// Starts the file of a guest that has `hfis` HFIs and has the `enabled` events on.
    pub(crate) fn write_header(&self, node: NodeName, hfis: usize, enabled: &[String]) -> Result<()> {
        let Some(log) = self.files.get(&node.index()) else { return Ok(()) };
        log.append(header(node, hfis, enabled).as_bytes())
    }
}

/// The line that tells `trace diff` which events and HFIs a trace has, so that it knows the uncollected from the
/// missing. Its capitals keep it out of a search for an event.
fn header(node: NodeName, hfis: usize, enabled: &[String]) -> String {
    let is_mirrored =
        |subsystem: &str| subsystem.starts_with("hfi1_") || ["ib_mad", "rpcrdma"].contains(&subsystem);
    let events = enabled.iter().filter_map(|name| name.split_once(':'));
    let events =
        events.filter(|(subsystem, _)| is_mirrored(subsystem)).map(|(_, event)| event.to_uppercase());
    let first_hfi = node.index() * hfis;
    let items: Vec<_> = events.chain((first_hfi..first_hfi + hfis).map(|hfi| format!("HFI={hfi}"))).collect();
    format!("# hfi1-sim collects {}\n", items.join(","))
}

/// `EVENT` or `SUBSYSTEM:EVENT`, either part with `*` and `?`, or the name of a subsystem.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventGlob(String);

impl EventGlob {
    /// Whether the glob covers `name`, a line of `available_events` in the form `SUBSYSTEM:EVENT`.
    pub(crate) fn matches(&self, name: &str) -> bool {
        let Some((subsystem, event)) = name.split_once(':') else { return false };
        let covers = |glob: &str, part: &str| WildMatch::new_case_insensitive(glob).matches(part);
        match self.0.split_once(':') {
            Some((subsystems, events)) => covers(subsystems, subsystem) && covers(events, event),
            None => covers(&self.0, event) || self.0.eq_ignore_ascii_case(subsystem),
        }
    }

    /// The modules that may have the glob's events. Modules tend to give their name to their subsystem, and to the
    /// first word of their events.
    pub(crate) fn likely_modules(&self) -> impl Iterator<Item = &str> {
        let (subsystem, event) = self.0.split_once(':').unwrap_or((&self.0, &self.0));
        let first_word = event.split(['_', '*', '?']).next().unwrap_or_default();
        [subsystem, first_word].into_iter().filter(|name| {
            name.starts_with(|c: char| c.is_ascii_alphanumeric()) && !name.contains(['*', '?'])
        })
    }
}

impl FromStr for EventGlob {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        let word = word.trim();
        let is_glob = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_-*?".contains(c))
        };
        let valid = word.splitn(2, ':').all(is_glob);
        if valid { Ok(Self(word.to_owned())) } else { Err(Error::EventSyntax(word.to_owned())) }
    }
}

impl fmt::Display for EventGlob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Refuses `word`, which matches none of the `known` events. Those are written `SUBSYSTEM:EVENT`.
pub(crate) fn unknown_event(word: String, known: &[String]) -> Error {
    // No event has a longer name, and the comparison takes quadratic time.
    let wanted: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness = |name: &str| {
        let comparable = if wanted.contains(':') { name } else { name.rsplit(':').next().unwrap_or(name) };
        let comparable = comparable.to_lowercase();
        strsim::sorensen_dice(&wanted, &comparable)
            + strsim::normalized_damerau_levenshtein(&wanted, &comparable)
    };
    let mut ranked: Vec<_> = known.iter().map(|name| (likeness(name), name.as_str())).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest: Vec<_> = ranked.iter().take(3).map(|&(_, name)| name).collect();
    Error::UnknownEvent { nearest: nearest.join(", "), word }
}

/// The thread that writes one guest's events to their file.
pub(crate) struct Collector {
    path: PathBuf,
    lines: Arc<AtomicU64>,
    thread: JoinHandle<io::Result<()>>,
}

impl Collector {
    pub(crate) fn start(port: impl Read + Send + 'static, LogFile { path, writer }: LogFile) -> Self {
        let lines = Arc::<AtomicU64>::default();
        let counter = Arc::clone(&lines);
        Self { path, lines, thread: thread::spawn(move || collect(port, writer, &counter)) }
    }

    /// How many lines have come so far.
    pub(crate) fn lines(&self) -> u64 {
        self.lines.load(Relaxed)
    }

    /// Whether the last event has come, or QEMU has gone.
    pub(crate) fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    /// Waits until QEMU has gone, and tells whether the file was written whole.
    pub(crate) fn finish(self) -> Result<()> {
        self.thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            .on_file("write", self.path)
    }
}

/// Copies whole lines up to the end mark. It reads on after a failed write, so that the guest can finish.
fn collect(port: impl Read, file: impl Write, lines: &AtomicU64) -> io::Result<()> {
    let mut port = BufReader::with_capacity(1 << 16, port);
    let mut file = BufWriter::with_capacity(1 << 16, file);
    let mut line = Vec::new();
    let mut written = Ok(());
    while port.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") && !line.ends_with(END_MARK) {
        written = written.and_then(|()| file.write_all(&line));
        if port.buffer().is_empty() {
            written = written.and_then(|()| file.flush());
        }
        lines.fetch_add(1, Relaxed);
        line.clear();
    }
    written.and_then(|()| file.flush())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KNOWN: [&str; 4] = [
        "hfi1_ibhdrs:input_ibhdr",
        "hfi1_tx:hfi1_piofree",
        "rpcrdma:svcrdma_send_pullup",
        "rpcrdma:xprtrdma_reply",
    ];

    fn matches(word: &str) -> Vec<&'static str> {
        let glob: EventGlob = word.parse().unwrap();
        KNOWN.into_iter().filter(|name| glob.matches(name)).collect()
    }

    #[test]
    fn the_header_names_the_mirrored_events_and_the_guests_hfis() {
        let enabled = [KNOWN[0], "sched:sched_switch", KNOWN[3]].map(String::from);
        assert_eq!(
            header(NodeName(1), 2, &enabled),
            "# hfi1-sim collects INPUT_IBHDR,XPRTRDMA_REPLY,HFI=2,HFI=3\n"
        );
    }

    #[test]
    fn a_glob_may_name_its_subsystem_or_not() {
        assert_eq!(matches("*_ibhdr"), KNOWN[..1]);
        assert_eq!(matches(" hfi1_*"), KNOWN[1..2]);
        assert_eq!(matches("hfi1_*:*"), KNOWN[..2]);
        assert_eq!(matches("rpcrdma:svc?dma_*"), KNOWN[2..3]);
        assert_eq!(matches("rpcrdma"), KNOWN[2..]);
        assert_eq!(matches("Input_IBHDR"), KNOWN[..1]);
        assert_eq!(matches("input"), [""; 0]);
    }

    #[test]
    fn nothing_but_a_glob_reaches_the_guest() {
        for word in ["", "a b", "$(id)", "a;b", "../x", "a:b:c", ":", "a|b", "!a"] {
            assert_eq!(word.parse::<EventGlob>().unwrap_err().exit_code(), 2, "{word}");
        }
        assert_eq!("--all:*".parse::<EventGlob>().unwrap().likely_modules().count(), 0);
    }

    #[test]
    fn an_unknown_event_is_answered_with_near_ones() {
        let error = unknown_event("svcrdma_send_pulup".to_owned(), &KNOWN.map(String::from));
        assert_eq!(error.exit_code(), 2);
        assert!(error.to_string().contains("nearest are rpcrdma:svcrdma_send_pullup, "), "{error}");
    }

    #[test]
    fn the_file_gets_whole_events_and_no_mark() {
        for port in ["a\nb\nsh-1 [000] 9.0: tracing_mark_write: hfi1-sim: end of trace\nc\n", "a\nb\ncut sho"]
        {
            let mut file = Vec::new();
            collect(port.as_bytes(), &mut file, &AtomicU64::default()).unwrap();
            assert_eq!(file, b"a\nb\n");
        }
    }

    #[test]
    fn a_full_disk_is_reported_and_the_guest_still_drained() {
        let port = "event\n".repeat(50_000);
        let lines = AtomicU64::default();
        assert!(collect(port.as_bytes(), &mut [0; 100][..], &lines).is_err());
        assert_eq!(lines.into_inner(), 50_000);
    }
}
