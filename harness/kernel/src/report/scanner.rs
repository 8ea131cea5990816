//! Dividing the kernel's messages into reports, and finding the first that counts.

use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use super::message::Message;
use super::signatures::{Role, Signature};
use super::stacks::Stacks;
use super::taint::Taint;

/// What `run-job.sh` logs once the job has ended.
const END_MARK: &str = "hfi1-sim: the job has ended";

/// The last line of an oops or a WARN, of a sanitizer's report, of an unhandled interrupt's, and of the OOM killer's.
static REPORT_END: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^---\[ end |^={66}$|^={80}$|^Disabling IRQ #|: Killed process [0-9]+ ")
        .expect("a valid expression")
});
static OOM_KILL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[Oo]ut of memory[^:]*: Killed process ([0-9]+ \(.*\)) total-vm").expect("a valid expression")
});
/// What `dump_stack` prints before the stack.
const DUMP_STACK_HEADERS: [&str; 5] = ["CPU: ", "Tainted: ", "Hardware name: ", "Workqueue: ", "Sched_ext: "];
/// What `parse_args` says of a value that a parameter does not take.
const PARAMETER_REFUSALS: [&str; 2] = ["invalid for parameter", "too large for parameter"];

/// The seconds of silence that end a report which has no last line of its own.
const PAUSE_AFTER_REPORT: f64 = 1.0;
const MAX_REPORT_LINES: usize = 1000;
/// How many warnings before a report count as part of it. The kernel often states the cause there, as with a corrupt
/// list.
const PREFACE_LINES: usize = 8;
/// How long before a report a warning may come and still be part of it.
const PREFACE_SECONDS: f64 = 0.25;
const MAX_OOM_KILLS: usize = 16;

/// A text that keeps any kernel report which contains it from counting.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct AllowedWarning(String);

impl AllowedWarning {
    /// What unmodified kernels report at every boot. Linux 7.3 checks the format strings of trace events as a module
    /// loads, and its own hfi1 fails that check.
    pub fn built_in() -> Vec<Self> {
        vec![Self("Event hfi1_txq_complete has double dereference".to_owned())]
    }
}

impl FromStr for AllowedWarning {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        if text.is_empty() || text.contains('\n') {
            return Err("give some words from one line of the report, such as the name of its function");
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for AllowedWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An oops, a warning, or another report of a bug. It is displayed whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct KernelReport {
    /// The line that says what kind of report it is.
    pub headline: String,
    /// All lines of the report, the headline among them.
    pub lines: Vec<String>,
}

impl KernelReport {
    /// Whether the report is the panic of a kernel that could not start process 1, or has lost it.
    pub fn is_about_init(&self) -> bool {
        let causes = ["Attempted to kill init", "No working init found", "Unable to mount root fs"];
        self.headline.starts_with("Kernel panic") && causes.iter().any(|cause| self.headline.contains(cause))
    }

    /// Whether the report is an oops at a breakpoint. The kernel patches its own text through a breakpoint, and an
    /// emulated CPU now and then meets one that has already been removed.
    pub fn is_stray_breakpoint(&self) -> bool {
        self.headline.trim_start_matches("Oops: ").starts_with("int3: ")
    }
}

impl fmt::Display for KernelReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines.join("\n"))
    }
}

/// What one kernel's messages showed.
#[derive(Debug, Default)]
pub struct Findings {
    /// The first report that was not allowed.
    pub report: Option<KernelReport>,
    /// Each text that kept a report from counting.
    pub allowed: Vec<AllowedWarning>,
    /// The taints that the allowed reports account for.
    allowed_taint: Taint,
    /// The processes that were killed for lack of memory, each as `PID (NAME)`.
    pub oom_kills: Vec<String>,
    /// The kernel's message about a value that a parameter of hfi1 does not take.
    pub refused_parameter: Option<String>,
    /// Why some messages may be missing.
    pub loss: Option<String>,
    /// Whether all that the kernel logged before the job ended has arrived.
    pub has_end_mark: bool,
    /// The stacks, if the host has asked for them.
    pub stacks: Option<Stacks>,
}

impl Findings {
    /// Counts a taint as a report, if no report in the messages accounts for it.
    pub fn add_taint(&mut self, taint: Taint) {
        let unexplained = taint - self.allowed_taint;
        if self.report.is_none() && !unexplained.is_empty() {
            let names: Vec<_> = unexplained.iter_names().map(|(name, _)| format!("TAINT_{name}")).collect();
            let headline = format!("{} is set, for a report that was not recognised", names.join(" and "));
            self.report = Some(KernelReport { lines: vec![headline.clone()], headline });
        }
    }
}

/// A report whose end has not come yet.
struct OpenReport {
    report: KernelReport,
    /// The role of the report's latest line that has a signature.
    role: Role,
    taint: Taint,
}

/// Takes the console's lines one by one, in bounded memory.
pub struct Scanner {
    allowed: Vec<AllowedWarning>,
    findings: Findings,
    open: Option<OpenReport>,
    /// The latest warnings outside any report, with their times.
    preface: VecDeque<(f64, String)>,
    now: f64,
}

impl Scanner {
    /// A scanner for which reports that contain one of the `allowed` texts do not count.
    pub fn new(allowed: &[AllowedWarning]) -> Self {
        Self {
            allowed: allowed.to_vec(),
            findings: Findings::default(),
            open: None,
            preface: VecDeque::new(),
            now: 0.0,
        }
    }

    /// Whether all that the kernel logged before the job ended has been scanned.
    pub fn has_end_mark(&self) -> bool {
        self.findings.has_end_mark
    }

    /// Takes the kernel's next answer to SysRq or to an NMI, and all after it, for the stacks that the host has asked for.
    pub fn expect_stacks(&mut self) -> &Stacks {
        self.findings.stacks.get_or_insert_default()
    }

    /// Records that messages may be missing, and why.
    pub fn note_loss(&mut self, cause: String) {
        self.findings.loss.get_or_insert(cause);
    }

    /// Takes the next line of the console.
    pub fn scan(&mut self, line: &str) {
        match Message::parse(line) {
            Some(message) if message.is_from_kernel() => self.scan_kernel_message(&message),
            Some(message) => self.findings.has_end_mark |= message.text == END_MARK,
            None if line.contains(" printk messages dropped **") => {
                self.note_loss(format!("the kernel said {:?}", line.trim()));
            }
            None => {}
        }
    }

    /// Ends the last report, and returns what the messages showed.
    pub fn finish(mut self) -> Findings {
        self.close_report();
        self.findings
    }

    fn scan_kernel_message(&mut self, message: &Message) {
        if self.findings.stacks.as_mut().is_some_and(|stacks| stacks.take(message)) {
            return;
        }
        let time = message.time.unwrap_or(self.now);
        if time - self.now > PAUSE_AFTER_REPORT {
            self.close_report();
        }
        self.now = time;
        self.note_causes(message);

        let signature = Signature::of(message).filter(|signature| self.is_significant(signature.role));
        if let Some(signature) = signature {
            self.begin_or_continue_report(signature, message.text);
        }
        match &mut self.open {
            Some(open) => {
                open.report.lines.push(message.text.to_owned());
                let is_last = open.role == Role::Line || REPORT_END.is_match(message.text);
                if is_last || open.report.lines.len() >= MAX_REPORT_LINES {
                    self.close_report();
                }
            }
            None if message.is_warning() => {
                if self.preface.len() == PREFACE_LINES {
                    self.preface.pop_front();
                }
                self.preface.push_back((time, message.text.to_owned()));
            }
            None => {}
        }
    }

    /// Keeps what explains a failed boot or a failed job.
    fn note_causes(&mut self, message: &Message) {
        let text = message.text;
        if text.starts_with("hfi1: ") && PARAMETER_REFUSALS.iter().any(|refusal| text.contains(refusal)) {
            self.findings.refused_parameter.get_or_insert_with(|| text.to_owned());
        }
        if let Some(kill) = OOM_KILL.captures(text).filter(|_| self.findings.oom_kills.len() < MAX_OOM_KILLS)
        {
            self.findings.oom_kills.push(kill[1].to_owned());
        }
    }

    /// Whether a line of this role can start a report. Within an open one, a stack dump does not.
    fn is_significant(&self, role: Role) -> bool {
        self.open.is_none() || !matches!(role, Role::StackDump | Role::Harmless)
    }

    fn begin_or_continue_report(&mut self, signature: &Signature, text: &str) {
        let continued = self.open.as_mut().filter(|open| match (open.role, signature.role) {
            (Role::CutHere, Role::Headline | Role::Die) => true,
            (Role::Headline, Role::Die) => !open.report.lines.iter().any(|line| line == "Call Trace:"),
            _ => false,
        });
        if let Some(open) = continued {
            if open.role == Role::CutHere {
                open.report.headline = text.to_owned();
            }
            open.role = signature.role;
            open.taint |= signature.taint;
            return;
        }

        self.close_report();
        let recent = self.preface.drain(..).filter(|(time, _)| self.now - time <= PREFACE_SECONDS);
        let lines: Vec<_> = recent.map(|(_, line)| line).collect();
        let is_complaint = |line: &&String| !DUMP_STACK_HEADERS.iter().any(|header| line.starts_with(header));
        let complaint = lines.iter().rfind(is_complaint).filter(|_| signature.role == Role::StackDump);
        let headline = complaint.map_or(text, String::as_str).to_owned();
        let report = KernelReport { headline, lines };
        self.open = Some(OpenReport { report, role: signature.role, taint: signature.taint });
    }

    fn close_report(&mut self) {
        let Some(open) = self.open.take().filter(|open| open.role != Role::Harmless) else { return };
        let is_in_report =
            |text: &&AllowedWarning| open.report.lines.iter().any(|line| line.contains(&text.0));
        let Some(allowed) = self.allowed.iter().find(is_in_report) else {
            self.findings.report.get_or_insert(open.report);
            return;
        };
        self.findings.allowed_taint |= open.taint;
        if !self.findings.allowed.contains(allowed) {
            self.findings.allowed.push(allowed.clone());
        }
    }
}
