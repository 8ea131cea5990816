//! A command that has ended, with what it printed.

use std::fs;
use std::path::Path;
use std::process::Command;

pub(crate) struct Ended {
    pub(crate) code: i32,
    pub(crate) output: String,
    pub(crate) messages: String,
}

impl Ended {
    pub(crate) fn of(command: &mut Command) -> Self {
        let ended = command.output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: ended.status.code().unwrap(),
            output: text(&ended.stdout),
            messages: text(&ended.stderr),
        }
    }

    /// Asserts the exit code, and that each of `texts` is in the output or the messages.
    #[track_caller]
    pub(crate) fn assert(self, code: i32, texts: &[&str]) -> Self {
        let all = format!("{}{}", self.messages, self.output);
        assert_eq!(self.code, code, "{all}");
        for text in texts {
            assert!(all.contains(text), "{text:?} is not in:\n{all}");
        }
        self
    }
}

pub(crate) fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}
