//! `trace diff`, on excerpts of a run's two traces, and the arguments of `--ftrace`.

mod absent;
mod bad_input;
mod findings;
mod formats;
mod limits;

use std::fs;
use std::process::{Command, Output};

const DEVICE: &str = include_str!("device.trace");
const GUEST: &str = include_str!("guest.trace");

/// The exit code, and all that was printed.
struct Outcome(i32, String);

impl Outcome {
    #[track_caller]
    fn assert(&self, code: i32, texts: &[&str]) {
        assert_eq!(self.0, code, "{}", self.1);
        for text in texts {
            assert!(self.1.contains(text), "{text:?} is not in:\n{}", self.1);
        }
    }
}

/// Runs the program in a folder that has these files.
fn hfi1_sim(arguments: &str, files: &[(&str, &[u8])]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_hfi1-sim"));
    command.current_dir(&folder).env("XDG_CACHE_HOME", folder.path()).args(arguments.split_whitespace());
    outcome(command.output().unwrap())
}

fn outcome(output: Output) -> Outcome {
    Outcome(
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn diff_with(options: &str, device: impl AsRef<[u8]>, guest: impl AsRef<[u8]>) -> Outcome {
    let files = [("device.trace", device.as_ref()), ("guest.trace", guest.as_ref())];
    hfi1_sim(&format!("trace diff {options} device.trace guest.trace"), &files)
}

fn diff(device: impl AsRef<[u8]>, guest: impl AsRef<[u8]>) -> Outcome {
    diff_with("", device, guest)
}

/// The lines of `trace` that `keep` accepts.
fn only(trace: &str, mut keep: impl FnMut(&str) -> bool) -> String {
    trace.split_inclusive('\n').filter(|line| keep(line)).collect()
}

/// A trace of one event, whose texts start with `start`.
fn trace(event: &str, start: &str, texts: &[&str]) -> String {
    texts.iter().map(|text| format!("1.0: {event}: {start}{text}\n")).collect()
}
