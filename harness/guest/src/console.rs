//! The guest kernel's console: its messages are judged as they arrive, and copied to a log.

use std::io::{ErrorKind, PipeReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use hfi1_kernel::{AllowedWarning, Findings, Scanner};

use crate::coverage::SharedTracker;
use crate::error::{IoContext, Result};
use crate::log_file::LogFile;

/// How far below its size a full pipe may be. It is full once all its pages are in use, and the first and the last may
/// hold a single byte.
const PIPE_SLACK_BYTES: usize = 2 * 4096;
/// The pause between reads. QEMU writes a byte at a time, and the pause saves waking up for each.
const READ_PAUSE: Duration = Duration::from_millis(5);
/// The longest line that is kept whole. Linux cuts a message at 2 KiB, so only a process makes a longer one.
const MAX_LINE_BYTES: usize = 16 << 10;
/// How much is kept of the end of a longer line.
const MAX_MESSAGE_BYTES: usize = 4 << 10;

/// The thread that reads one guest's console.
pub(crate) struct Console {
    progress: Arc<Progress>,
    thread: JoinHandle<(Findings, Result<()>)>,
}

/// What the thread and the session tell each other.
#[derive(Default)]
struct Progress {
    has_end_mark: AtomicBool,
    expects_stacks: AtomicBool,
    answers: AtomicUsize,
}

/// All that the console's messages go to.
struct Readers {
    scanner: Scanner,
    log: Option<LogFile>,
    tracker: Option<SharedTracker>,
    /// The line whose end has yet to come.
    line: Vec<u8>,
    logged: Result<()>,
}

impl Readers {
    fn new(scanner: Scanner, log: Option<LogFile>, tracker: Option<SharedTracker>) -> Self {
        Self { scanner, log, tracker, line: Vec::new(), logged: Ok(()) }
    }

    fn take(&mut self, bytes: &[u8]) {
        if let (Some(log), Ok(())) = (&self.log, &self.logged) {
            self.logged = log.append(bytes);
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            if self.line.ends_with(b"\n") {
                self.end_line();
            } else if self.line.len() > MAX_LINE_BYTES {
                // A kernel message may have begun near the end.
                self.line.drain(..self.line.len() - MAX_MESSAGE_BYTES);
            }
        }
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        self.scanner.scan(&line);
        self.tracker.iter().for_each(|tracker| tracker.lock().scan(&line));
        self.line.clear();
    }
}

impl Console {
    /// Starts the thread, which reads what the guest wrote `before` it was saved, and then the `pipe`.
    pub(crate) fn start(
        before: &[u8],
        pipe: PipeReader,
        log: Option<LogFile>,
        allowed: &[AllowedWarning],
        tracker: Option<SharedTracker>,
    ) -> Result<Self> {
        let capacity = rustix::pipe::fcntl_getpipe_size(&pipe).trying_to("read a pipe's size")?;
        let mut readers = Readers::new(Scanner::new(allowed), log, tracker);
        let before = before.to_vec();
        let progress = Arc::<Progress>::default();
        let shared = Arc::clone(&progress);
        let thread = thread::spawn(move || {
            readers.take(&before);
            read_to_end(pipe, capacity, readers, &shared)
        });
        Ok(Self { progress, thread })
    }

    /// Takes the kernel's answers to SysRq and NMIs from now on for stacks that were asked for.
    pub(crate) fn expect_stacks(&self) {
        self.progress.expects_stacks.store(true, Ordering::SeqCst);
    }

    /// How many SysRq keys and NMIs the kernel has begun to answer since then.
    pub(crate) fn answers(&self) -> usize {
        self.progress.answers.load(Ordering::Relaxed)
    }

    /// Whether all that the kernel logged before the job ended has arrived.
    pub(crate) fn has_end_mark(&self) -> bool {
        self.progress.has_end_mark.load(Ordering::Relaxed)
    }

    /// Waits until QEMU has gone. Returns what the messages showed, and whether the log is complete.
    pub(crate) fn finish(self) -> (Findings, Result<()>) {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn read_to_end(
    mut pipe: PipeReader,
    capacity: usize,
    mut readers: Readers,
    progress: &Progress,
) -> (Findings, Result<()>) {
    let mut buffer = vec![0; capacity];
    loop {
        let bytes = match pipe.read(&mut buffer) {
            Ok(0) => break,
            Ok(length) => &buffer[..length],
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => {
                readers.scanner.note_loss(format!("the console could not be read: {error}"));
                break;
            }
        };
        // QEMU's UART overruns while the pipe is full.
        if bytes.len() > capacity.saturating_sub(PIPE_SLACK_BYTES).max(capacity / 2) {
            readers.scanner.note_loss("the host fell too far behind the console".to_owned());
        }
        let expects_stacks = progress.expects_stacks.load(Ordering::SeqCst);
        if expects_stacks {
            readers.scanner.expect_stacks();
        }
        readers.take(bytes);
        progress.has_end_mark.store(readers.scanner.has_end_mark(), Ordering::Relaxed);
        if expects_stacks {
            progress.answers.store(readers.scanner.expect_stacks().answers, Ordering::Relaxed);
        }
        thread::sleep(READ_PAUSE);
    }
    readers.end_line();
    (readers.scanner.finish(), readers.logged)
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::io::{self, Write};

    use super::*;

    #[test]
    fn a_report_counts_behind_an_endless_line_and_with_a_full_log() {
        let full = LogFile::new("console.log".into(), File::create("/dev/full").unwrap());
        let (reader, mut pipe) = crate::process::large_pipe().unwrap();
        let console = Console::start(b"", reader, Some(full), &[], None).unwrap();
        write!(pipe, "{}<1>[ 1.0] BUG: cut short", "x".repeat(100_000)).unwrap();
        drop(pipe);
        let (found, logged) = console.finish();
        assert_eq!(found.report.unwrap().headline, "BUG: cut short");
        assert!(logged.unwrap_err().to_string().contains("No space left"));
    }

    #[test]
    fn a_report_counts_although_the_guest_was_saved_in_the_middle_of_it() {
        let (reader, mut pipe) = io::pipe().unwrap();
        let console = Console::start(b"<1>[ 1.0] BU", reader, None, &[], None).unwrap();
        writeln!(pipe, "G: early").unwrap();
        drop(pipe);
        assert_eq!(console.finish().0.report.unwrap().headline, "BUG: early");
    }

    #[test]
    fn a_pipe_that_was_full_may_have_lost_messages() {
        for (bytes, is_lossy) in [(1 << 10, false), (1 << 16, true)] {
            let (reader, mut writer) = io::pipe().unwrap();
            writer.write_all(&vec![b'\n'; bytes]).unwrap();
            drop(writer);
            let readers = Readers::new(Scanner::new(&[]), None, None);
            let (found, _) = read_to_end(reader, 1 << 16, readers, &Progress::default());
            assert_eq!(found.loss.is_some(), is_lossy);
        }
    }
}
