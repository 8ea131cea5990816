//! `hfi1-sim scenario`, and the driver under it.

mod bad_input;
#[path = "../common/mod.rs"]
mod common;
mod endings;
mod lab;
mod language;
mod results;
mod shipped;
mod socket;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// A folder to run in.
struct Folder(TempDir);

#[derive(Debug)]
struct Ran {
    code: i32,
    output: String,
    messages: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hfi1-sim"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    fn scenario(&self, arguments: &str) -> Ran {
        let ran = self.command(&format!("scenario {arguments}")).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            code: ran.status.code().expect("no signal"),
            output: text(ran.stdout),
            messages: text(ran.stderr),
        }
    }

    fn script(&self, text: impl AsRef<[u8]>, arguments: &str) -> Ran {
        self.write("test.rhai", text);
        self.scenario(&format!("test.rhai {arguments}"))
    }
}

impl Ran {
    #[track_caller]
    fn passed(self) -> String {
        assert_eq!((self.code, self.messages.as_str()), (0, ""), "{}", self.output);
        self.output
    }

    /// With one line that has all of `parts` in it.
    #[track_caller]
    fn failed(&self, code: i32, parts: &[&str]) {
        assert_eq!((self.code, self.messages.lines().count()), (code, 1), "{parts:?}: {self:?}");
        assert!(parts.iter().all(|part| self.messages.contains(part)), "{parts:?}: {self:?}");
    }
}
