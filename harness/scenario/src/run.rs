//! Running one script to its verdict.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use hfi1_report::Results;

use crate::explain::{explain, located};
use crate::language::Language;
use crate::limits::{Stop, Watchdog};
use crate::script::Script;
use crate::session::{Ending, Session};
use crate::settings::Settings;

/// The most output that is kept for a script's report.
const KEPT_OUTPUT_BYTES: usize = 64 << 10;

/// How a script ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The script passed, with this many assertions.
    Passed(u64),
    /// The script skipped itself, or cannot run on this back end.
    Skipped(String),
    /// An assertion failed, the script has an error, or it met a limit.
    Failed(String),
    /// The script met a limit and did not stop. Its thread still runs, so the process should end.
    Stuck(String),
    /// The back end failed.
    Broken(String),
}

/// The result of one script.
#[derive(Clone, Debug)]
pub struct Report {
    /// The script's name.
    pub name: String,
    /// How the script ended.
    pub verdict: Verdict,
    /// The start of what the script printed.
    pub output: String,
    /// A line for each injected fault that never fired.
    pub idle_faults: Vec<String>,
    /// The wall time that the script took.
    pub elapsed: Duration,
}

/// The part of a [`Report`] that the script's thread returns.
struct Finished {
    verdict: Verdict,
    output: String,
    idle_faults: Vec<String>,
}

/// Runs `script`, which prints to standard output, and leaves its trace and counters in `results`.
pub fn run(script: &Script, settings: &Settings, results: Results) -> Report {
    let watchdog = Watchdog::start(settings.limits);
    let (sender, receiver) = mpsc::channel();
    let inputs = (script.clone(), settings.clone(), watchdog.stop.clone());
    let spawned = thread::Builder::new().stack_size(settings.limits.stack_bytes()).spawn(move || {
        let (script, settings, stop) = inputs;
        sender.send(interpret(&script, settings, stop, results)).ok();
    });

    let Finished { verdict, output, idle_faults } = loop {
        let verdict = match (receiver.recv_timeout(Watchdog::INTERVAL), &spawned) {
            (Ok(ended), _) => break ended,
            (_, Err(cause)) => {
                Verdict::Broken(format!("no room for a script's stack: {cause}; lower --depth-limit"))
            }
            (Err(RecvTimeoutError::Disconnected), _) => {
                Verdict::Broken(format!("{}: the twin crashed; please report the message above", script.file))
            }
            (Err(RecvTimeoutError::Timeout), _) => match watchdog.inspect() {
                Some(reason) => Verdict::Stuck(format!("{}: {reason}", script.file)),
                None => continue,
            },
        };
        break Finished { verdict, output: String::new(), idle_faults: Vec::new() };
    };
    Report { name: script.name.clone(), verdict, output, idle_faults, elapsed: watchdog.elapsed() }
}

fn interpret(script: &Script, settings: Settings, stop: Stop, results: Results) -> Finished {
    let session = Rc::new(Session::new(settings, stop, results));
    let output = Rc::new(RefCell::new(String::new()));
    let kept = output.clone();
    let language = Language::new(&session, move |line| {
        // A reader that has gone away is no failure of the script.
        writeln!(io::stdout(), "{line}").ok();
        let mut kept = kept.borrow_mut();
        if kept.len() + line.len() < KEPT_OUTPUT_BYTES {
            kept.extend([line, "\n"]);
        }
    });

    let outcome = language.run(&script.text);
    let verdict = match (session.ending.take(), outcome) {
        (Some(Ending::Failed(position, cause)), _) => Verdict::Failed(located(script, position, &cause)),
        (Some(Ending::Skipped(reason)), _) => Verdict::Skipped(reason),
        (Some(Ending::Broken(cause)), _) => Verdict::Broken(match session.stop.get() {
            Some(reason) => format!("{cause} ({reason})"),
            None => cause,
        }),
        (None, Err(error)) => Verdict::Failed(explain(script, &error, &session, &language.names)),
        (Some(Ending::Passed), _) | (None, Ok(())) => Verdict::Passed(session.checks.get()),
    };
    // Release the devices before reporting, because the next script needs them.
    let lab = session.lab.take();
    let simulation = lab.as_ref().and_then(|lab| lab.backend().simulation());
    let idle_faults = simulation.into_iter().flat_map(hfi1_report::idle_faults).collect();
    let verdict = match (verdict, simulation.and_then(hfi1_report::strict_objection)) {
        (Verdict::Passed(_), Some(cause)) if session.settings.strict => {
            Verdict::Failed(format!("{}: {cause}", script.file))
        }
        (verdict, _) => verdict,
    };
    let saved = simulation.map_or(Ok(()), |simulation| session.results.save(simulation));
    let verdict = saved.map_or_else(|error| Verdict::Broken(error.to_string()), |()| verdict);
    Finished { verdict, output: output.take(), idle_faults }
}
