//! Device-side events, as scenarios provoke them and as the trace files show them.

mod files;
mod kinds;
mod narrowing;
mod subscriber;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// One run of `hfi1-sim scenario`, with its `--out`.
struct Run {
    folder: TempDir,
    code: Option<i32>,
    messages: String,
}

impl Run {
    /// `scenario` is a script, or the name of one that ships.
    fn within(folder: TempDir, scenario: &str, events: &str) -> Self {
        Self::through(Command::new(env!("CARGO_BIN_EXE_hfi1-sim")), folder, scenario, events)
    }

    /// Runs `scenario` with a limit of `bytes` on the size of each file.
    fn with_file_limit(bytes: usize, scenario: &str, events: &str) -> Self {
        let mut shell = Command::new("sh");
        let limit = format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" \"$@\"", bytes / 512);
        shell.args(["-c", &limit, env!("CARGO_BIN_EXE_hfi1-sim")]);
        Self::through(shell, tempfile::tempdir().unwrap(), scenario, events)
    }

    fn through(mut program: Command, folder: TempDir, scenario: &str, events: &str) -> Self {
        fs::write(folder.path().join("test.rhai"), scenario).unwrap();
        let file = if scenario.contains(';') { "test.rhai" } else { scenario };
        let ran = program
            .current_dir(folder.path())
            .args(["scenario", file, "--out", ".", "--jsonl", "--trace", events])
            .output()
            .unwrap();
        Self { folder, code: ran.status.code(), messages: String::from_utf8(ran.stderr).unwrap() }
    }

    fn of(scenario: &str, events: &str) -> Self {
        let run = Self::within(tempfile::tempdir().unwrap(), scenario, events);
        assert_eq!((run.code, run.messages.as_str()), (Some(0), ""));
        run
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The lines of `device.trace`, without their times.
    fn lines(&self) -> Vec<String> {
        self.read("device.trace").lines().map(|line| line.split_once(": ").unwrap().1.to_owned()).collect()
    }

    fn json(&self) -> Vec<Value> {
        self.read("device.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One field of each event of one kind.
    fn column(&self, event: &str, field: &str) -> Vec<Value> {
        self.json()
            .iter()
            .filter(|line| line["event"] == event)
            .map(|line| line["fields"][field].clone())
            .collect()
    }

    fn counters(&self) -> Value {
        serde_json::from_str(&self.read("counters.json")).unwrap()
    }
}
